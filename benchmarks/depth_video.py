"""Both eyes at 1280x1024: the whole call on raw and rectified pairs beside SGBM, and a video's speed and memory."""

import argparse
import time
from functools import partial

import cv2
import numpy as np
from common import command, data, header, row, scratch, side_by_side

import fathomer
from fathomer.io.images import as_image
from fathomer.io.sources import open_stream
from fathomer.io.video import video_writer

SIZE = (1280, 1024)
RIG = {"focal_px": 829, "baseline_mm": 4.376}  # of opencas, at this size


def enlarged_pair(folder):
    return [cv2.resize(as_image(data(folder) / eye / "01.png"), SIZE) for eye in ("left", "right")]


def whole_calls():
    """Milliseconds of a call on rectified eyes."""
    stereo = fathomer.load_stereo()
    rectified, raw = enlarged_pair("stereo/opencas"), enlarged_pair("stereo/opencas-raw/raw")
    cameras = {"calibration": data("stereo/opencas-raw/raw-cameras.json"), "calibration_size": "720x576"}
    sgbm = cv2.StereoSGBM_create(
        minDisparity=0, numDisparities=160, blockSize=5, P1=600, P2=2400, mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY
    )
    seconds = side_by_side(
        {
            "SGBM, 160 disparities": partial(sgbm.compute, *rectified),
            "predict, rectified": partial(stereo.predict, *rectified, **RIG),
            "predict, raw": partial(stereo.predict, *raw, **cameras),
        }
    )
    header("call", "ms", "times as fast as SGBM")
    for name, value in seconds.items():
        row(name, 1000 * value, seconds["SGBM, 160 disparities"] / value)
    return 1000 * seconds["predict, rectified"]


def ms_each(items):
    """From the first item on, so that opening and checking the footage do not count."""
    next(items)
    begun = time.perf_counter()
    count = sum(1 for _ in items)
    return 1000 * (time.perf_counter() - begun) / count


def long_video(folder, frames, predicting_ms):
    video, eyes = folder / "long.mp4", enlarged_pair("stereo/opencas")
    with video_writer(video, 25) as append:
        for number in range(frames):
            append(np.hstack([np.roll(eye, number % 40, axis=1) for eye in eyes]))
    decoding_ms = ms_each(open_stream(video).frames)
    streaming_ms = ms_each(fathomer.load_stereo().stream(video, **RIG))
    options = "--focal-px", RIG["focal_px"], "--baseline-mm", RIG["baseline_mm"], "--save", "video,page"
    seconds, peak_mb, _ = command("depth", "stereo", video, "--out", folder / "out", *options)
    header(f"{frames} frames side by side", "ms a frame", "peak MB")
    row("decoding, plus the predict call", decoding_ms + predicting_ms, None)
    row("stream", streaming_ms, None)
    row("depth stereo --save video,page, with its start-up", 1000 * seconds / frames, peak_mb)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--frames", type=int, default=1500, help="the video's length")
arguments = parser.parse_args()
with scratch() as folder:
    long_video(folder, arguments.frames, whole_calls())
