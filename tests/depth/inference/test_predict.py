import csv
import json
import shutil
import signal
import time
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import fathomer
from fathomer import InputError
from fathomer.depth.inference.outputs import frame_files, writing
from fathomer.io.images import write_image
from fathomer.io.sources import open_frames
from tests.depth.inference.support import read_ply, relative_error
from tests.support import TINY_DEPTH, eyes_of, write_video

predict = fathomer.depth.predict


def visible(folder):
    return sorted(file.name for file in Path(folder).iterdir() if file.name != ".fathomer-results")


def rows_of(folder):
    with Path(folder, "frames.csv").open() as file:
        return list(csv.DictReader(file))


def summary_of(folder):
    return json.loads(Path(folder, "prediction.json").read_text())


@pytest.fixture(scope="module")
def video(footage, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "left.mp4", [left for left, _ in eyes_of(footage)[6:]])


def test_every_output_holds_the_same_depth(model, footage):
    summary = predict(model, footage, "out", writing.OUTPUTS, frames="8:10")
    depth = np.load("out/00008_depth.npy")
    np.testing.assert_array_equal(depth, model.predict(footage / "left/00008.png").depth)
    with Image.open("out/00008_depth.png") as png:
        assert float(png.info["steps_per_mm"]) == summary.png_steps_per_unit
        assert np.abs(np.array(png) - depth * summary.png_steps_per_unit).max() <= 0.51
    for name in ("00008.ply", "00008_mesh.ply"):
        vertices, _ = read_ply(Path("out", name))
        assert np.median(vertices["position"][:, 2]) == pytest.approx(np.median(depth), rel=0.05)
    assert float(rows_of("out")[0]["median_depth_mm"]) == pytest.approx(np.median(depth), rel=0.02)
    assert len(open_frames("out/preview.mp4")) == 2 and summary_of("out")["unit"] == "mm"
    low, high = summary.colour_range
    assert low < np.median(depth) < high and np.ptp(np.percentile(depth, [2, 98])) > 0.4 * (high - low)


def test_one_image_at_a_time_into_one_folder(model, frame, footage):
    write_image(Path("-strange.png"), np.full_like(frame, (15, 250, 250)))
    for image in ("-strange.png", footage / "left/00008.png", footage / "left/00001.png", "-strange.png"):
        assert predict(model, image, "out", ["png"]).frames == 1
    assert [(row["name"], row["unfamiliar"]) for row in rows_of("out")][-2:] == [("00001", "0"), ("'-strange", "1")]
    summary = summary_of("out")
    assert (summary["frames"], summary["unfamiliar_frames"], summary["colour_range"]) == (3, 1, None)
    for file in Path("out").glob("*.png"):
        assert float(Image.open(file).info["steps_per_mm"]) == summary["png_steps_per_unit"]


def test_a_frame_predicted_again_leaves_nothing_stale_and_others_keep_theirs(model, footage, video):
    predict(model, footage / "left/00008.png", "out", ["npy", "uncertainty", "page"])
    predict(model, footage / "left/00001.png", "out", ["npy"])
    assert {"00008_uncertainty.npy", "report.html"} < set(visible("out"))
    predict(model, shutil.copy(footage / "left/00002.png", "00008.png"), "out", ["npy"])
    assert visible("out") == ["00001_depth.npy", "00008_depth.npy", "frames.csv", "prediction.json"]

    Path("out/.fathomer-results").unlink()  # as in a folder that was copied without its hidden files
    predict(model, "00008.png", "out", ["png"], overwrite=True)
    assert visible("out")[:3] == ["00001_depth.npy", "00008_depth.png", "frames.csv"]

    predict(model, shutil.copy(video, "recording.mp4"), "films", ["npy"])
    other = write_video(Path("recording.mp4"), [left for left, _ in eyes_of(footage)[:3]])
    with pytest.raises(InputError, match="another recording"):
        predict(model, other, "films", ["npy"], frames=":2")
    predict(model, other, "films", ["npy"], frames=":2", overwrite=True)
    assert [row["time_s"] for row in rows_of("films")] == ["0", "0.04"] and len(visible("films")) == 4


def test_inputs_and_other_peoples_files_are_never_replaced(model, video, footage):
    predict(model, video, "out", ["video"], frames=":2")
    Path("mine").mkdir()
    Path("mine/frames.csv").write_text("my notes")
    before = Path("out/preview.mp4").read_bytes(), (model.folder.path / "report.html").read_bytes()
    for source, out in (("out/preview.mp4", "out"), (video, model.folder.path), (footage, footage / "left")):
        with pytest.raises(InputError, match="input"):
            predict(model, source, out, overwrite=True, focal_px=216, baseline_mm=5)
    with pytest.raises(InputError, match="did not write"):
        predict(model, video, "mine")
    assert visible("mine") == ["frames.csv"] and Path("mine/frames.csv").read_text() == "my notes"
    assert before == (Path("out/preview.mp4").read_bytes(), (model.folder.path / "report.html").read_bytes())


def test_an_unusable_folder_is_refused_before_anything_is_read():
    Path("file").touch()
    with pytest.raises(InputError, match="nothing can be written"):
        predict("no such model", "no such video", "file/out")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_table_a_playable_video_and_the_partial_mark(model, video, monkeypatch, number):
    add = writing._Writer.add

    def add_then_signal(self, result):
        add(self, result)
        if result.name == "000002":
            signal.raise_signal(number)

    earlier_handler = signal.signal(number, signal.default_int_handler)
    try:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(writing._Writer, "add", add_then_signal)
            predict(model, video, "out")
    finally:
        signal.signal(number, earlier_handler)
    assert len(rows_of("out")) == len(open_frames("out/preview.mp4")) == 3 and summary_of("out")["partial"]
    assert "This run is partial" in Path("out/report.html").read_text()
    assert visible("out")[3:] == ["PARTIAL-depth.txt", "frames.csv", "prediction.json", "preview.mp4", "report.html"]
    predict(model, video, "out", ["npy"])
    assert not summary_of("out")["partial"] and visible("out")[6:] == ["frames.csv", "prediction.json"]


def test_a_camera_runs_until_it_is_stopped_and_that_is_no_partial_result(model, footage, monkeypatch):
    class Camera:
        def __init__(self, number):
            self.frames = enumerate(cycle(np.hstack(pair)[..., ::-1] for pair in eyes_of(footage)[6:]))

        def read(self):
            number, frame = next(self.frames)
            if number == 2:
                signal.raise_signal(signal.SIGINT)
            return True, frame

        def isOpened(self):
            return True

        def release(self):
            pass

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    for out, written in (("one", predict(model, 0, "one")), ("two", fathomer.depth.stereo("0", "two"))):
        assert (written.frames, written.partial) == (3, False)
        assert visible(out)[3:] == ["frames.csv", "prediction.json", "preview.mp4", "report.html"]
        assert float(rows_of(out)[0]["time_s"]) == pytest.approx(time.time(), abs=600)


def test_a_disk_that_fills_leaves_whole_files_only(model, video, monkeypatch):
    save = np.save

    def save_until_full(path, values):
        if "000002" in path.name:
            path.write_bytes(b"cut")
            raise OSError(28, "No space left on device")
        save(path, values)

    monkeypatch.setattr(np, "save", save_until_full)
    with pytest.raises(OSError, match="No space"):
        predict(model, video, "out", ["npy"])
    assert visible("out")[:3] == ["000000_depth.npy", "000001_depth.npy", "PARTIAL-depth.txt"]
    assert len(visible("out")) == 5 and len(rows_of("out")) == 2


def test_the_size_is_said_before_starting(model, video, monkeypatch, caplog):
    monkeypatch.setattr(frame_files, "_HUGE_BYTES", 1e6)
    predict(model, video, "out")
    assert "about 1.1 MB" in caplog.text and "--save png" in caplog.text
    assert sum(file.stat().st_size for file in Path("out").glob("*.npy")) == pytest.approx(1.1e6, rel=0.01)
    usage = shutil.disk_usage(".")._replace(free=500_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match=r"need 1\.1 MB, and 500\.0 kB is free"):
        predict(model, video, "other")
    assert not Path("other").exists()
    assert predict(model, video, "out", ["npy"]).frames == 6  # it takes the place of the first run


@pytest.mark.slow
def test_a_packed_video_without_calibration_gives_disparity(footage, tmp_path):
    video = write_video(tmp_path / "a.mp4", map(np.hstack, eyes_of(footage)))
    out = fathomer.depth.train(video, tmp_path / "model", config=TINY_DEPTH, steps=40).path
    assert fathomer.depth.predict(out, video, tmp_path / "out").frames == 12
    assert (
        relative_error(
            np.load(tmp_path / "out" / "000008_disparity.npy"), 1080 / np.load(footage / "depth" / "00008.npy")
        )
        < 0.2
    )
    assert fathomer.load_depth(out).predict(np.full((50, 333, 3), 99, np.uint8)).depth is None
    with pytest.raises(InputError, match="cannot mix"):
        fathomer.depth.train([video, footage], tmp_path / "mixed", steps=1)
