"""Mosaics of a real harbour, a real seabed and real wrecks, drift on a simulated loop, and the cost of a long run."""

import argparse
import csv
from pathlib import Path

import cv2
import numpy as np
from common import data, header, row, run_python, scratch

import fathomer
from fathomer.sonar import mosaic, open_recording
from fathomer.sonar.data.simulation.sensor import with_grid
from fathomer.sonar.mapping.poses import between, make_poses, map_from_pixels, on_map
from fathomer.sonar.mapping.rigid import moved

HARBOUR_RANGE_M = 48.29
OCULUS_FOV_DEG = 130
GEMINI = {"fov_deg": 120, "range_direction": "right"}

LONG_RUN = """
import sys, time, fathomer
fans = list(fathomer.sonar.open_recording(sys.argv[1]))[:-1]
begun = time.process_time()
result = fathomer.sonar.mosaic((fans[n % len(fans)] for n in range(int(sys.argv[2]))), sys.argv[3])
print(time.process_time() - begun, len(result.segments), result.revisits)
"""


def pictures(name):
    return options.pictures and options.pictures / name


def poses_of(result):
    """As the pose graph has them: x, y, heading and log scale."""
    return np.array([(pose.x, pose.y, np.radians(pose.heading_deg), np.log(pose.scale)) for pose in result.trajectory])


def stated_poses(path):
    with path.open() as file:
        rows = [
            (float(one["east_m"]), float(one["north_m"]), float(one["heading_deg"])) for one in csv.DictReader(file)
        ]
    east, north, heading_deg = np.transpose(rows)
    return make_poses(east + 1j * north, np.radians(heading_deg))


def plain_mean(fans, poses, segment):
    """The blend that a user would write, on the mosaic's own pixels."""
    step, (left, top) = segment.unit_per_px, segment.corner
    from_map = np.linalg.inv([[step, 0, left], [0, -step, top], [0, 0, 1]])
    sums = np.zeros((*segment.image.shape, 2), np.float32)
    for fan, pose in zip(fans, poses, strict=True):
        layers = np.dstack([fan.image, fan.image > 0]).astype(np.float32)
        sums += cv2.warpAffine(layers, (from_map @ map_from_pixels(pose, fan.shape))[:2], segment.image.shape[::-1])
    return np.rint(sums[..., 0] / np.maximum(sums[..., 1], 1)).astype(np.uint8)


def sharpness_and_noise(image, covered):
    """The strongest edges, as the mean of the top 2% of one fan's area, and the median pixel-to-pixel grain."""
    inside = cv2.erode(np.sign(image), np.ones((25, 25), np.uint8), borderValue=0) > 0
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 2)
    edges = np.sort(np.hypot(*np.gradient(smooth))[inside])
    return edges[-round(0.02 * covered) :].mean(), np.median(np.abs(image - smooth)[inside])


def blending(name, recording, result):
    fans, segment = list(recording), result.segments[0]
    covered = np.count_nonzero(fans[0].image)
    best_frame = max(sharpness_and_noise(fan.image, covered) for fan in fans)
    mean = sharpness_and_noise(plain_mean(fans, poses_of(result), segment), covered)
    blend = sharpness_and_noise(segment.image, covered)
    row(name, f"{segment.frames} of {len(fans)}", blend[0], mean[0], best_frame[0], blend[1], mean[1], best_frame[1])


def blending_header():
    sharpness = "sharpness: mosaic", "plain mean", "sharpest frame"
    header("run", "frames in the mosaic", *sharpness, "noise: mosaic", "plain mean", "that frame")


def harbour():
    recording = open_recording(data("sonar/harbour/frames"), far_m=HARBOUR_RANGE_M)
    navigation = data("sonar/harbour/navigation.csv")
    result = mosaic(recording, pictures("harbour"), navigation=navigation)
    gaps = between(stated_poses(navigation), poses_of(result))
    header("harbour", "frames", "links", "dropped", "largest gap to navigation, m", "degrees")
    largest_m, largest_deg = np.hypot(gaps[:, 0], gaps[:, 1]).max(), np.degrees(np.abs(gaps[:, 2])).max()
    row("with DGPS", result.segments[0].frames, result.links, result.dropped_links, largest_m, largest_deg)
    blending_header()
    blending("harbour", recording, result)


def box_in_bins(image_file):
    """The middle of a frame's box, as starboard + i forward, and its width. None if the frame has no box."""
    label = image_file.parent.with_name("labels") / image_file.with_suffix(".txt").name
    if not label.exists() or not label.read_text().split():
        return None
    x, y, width, _ = map(float, label.read_text().split()[1:5])
    sines = np.sin(np.radians(OCULUS_FOV_DEG / 2)) * (2 * np.array([x - width / 2, x, x + width / 2]) - 1)
    left, middle, right = y * len(cv2.imread(image_file)) * (sines + 1j * np.sqrt(1 - sines**2))
    return middle, abs(right - left)


def seabed():
    """All the boxes mark one object, so they should fall on one spot."""
    folder = data("sonar/oculus-seabed/images")
    result = mosaic(folder, pictures("oculus-seabed"), fov_deg=OCULUS_FOV_DEG)
    main, places, widths = result.segments[0], [], []
    for pose, values, file in zip(result.trajectory, poses_of(result), sorted(folder.iterdir()), strict=True):
        if pose.segment == main.number and (box := box_in_bins(file)):
            places.append(on_map(values, box[0]))
            widths.append(pose.scale * box[1])
    gaps = np.abs(np.subtract.outer(places, places)) / np.median(widths)
    from_middle = np.abs(places - (np.median(np.real(places)) + 1j * np.median(np.imag(places)))) / np.median(widths)
    close = "pairs of boxes within its width", "boxes within half its width of their median"
    header("oculus-seabed", "frames in one segment", "loop closures", "boxes", *close)
    shares = (gaps[np.triu_indices(len(gaps), 1)] <= 1).mean(), (from_middle <= 0.5).mean()
    row("no navigation", f"{main.frames} of {len(result.trajectory)}", result.revisits, len(places), *shares)


def wrecks():
    runs = {name: open_recording(data(f"sonar/gemini-wrecks/{name}"), **GEMINI) for name in ("ferry.0", "jequitaia.4")}
    clean = {name: mosaic(recording, pictures(name)) for name, recording in runs.items()}
    header("Gemini run under a grid", "segments", "turn of the clean run, degrees", "gap at the end, degrees", "px")
    for name, recording in runs.items():
        gridded = mosaic(map(with_grid, recording), pictures(f"{name}-grid"))
        gap = between(poses_of(clean[name])[-1], poses_of(gridded)[-1])
        gap_px = np.hypot(gap[0], gap[1]) / recording.frame(0).unit_per_px
        row(name, len(gridded.segments), clean[name].trajectory[-1].heading_deg, abs(np.degrees(gap[2])), gap_px)
    blending_header()
    for name, recording in runs.items():
        blending(name, recording, clean[name])


def mean_drift_m(recording, result, truth):
    """The mean error of the fans' pixels, against the first frame."""
    fan = recording.frame(0)
    pixels = np.argwhere(fan.image[::20, ::20])[:, ::-1] * 20.0
    gaps = [
        moved(map_from_pixels(pose, fan.shape), pixels) - moved(map_from_pixels(true, fan.shape), pixels)
        for pose, true in zip(poses_of(result), between(truth[0], truth), strict=True)
    ]
    return np.linalg.norm(gaps, axis=2).mean()


def loop():
    header("simulated loop", "segments", "loop closures", "mean drift, mm")
    for seed in options.seeds:
        with scratch() as folder:
            recording = open_recording(fathomer.sonar.simulate_survey(folder, 80, seed))
            result = mosaic(recording, pictures(f"loop-{seed}"))
            drift_m = mean_drift_m(recording, result, stated_poses(folder / "poses.csv"))
        row(f"seed {seed}", len(result.segments), result.revisits, 1000 * drift_m)


def long_run():
    """Laps of a simulated loop, from a generator. The peak includes one lap's fans, which the generator holds."""
    header("simulated laps: frames", "CPU seconds", "ms a frame", "peak MB", "segments", "loop closures")
    with scratch() as folder:
        lap = fathomer.sonar.simulate_survey(folder / "lap", 161, seed=100)
        for frames in (240, 2400):
            _, megabytes, printed = run_python("-c", LONG_RUN, lap, frames, folder / f"mosaic-{frames}")
            seconds, segments, closures = printed.split()
            row(frames, float(seconds), 1000 * float(seconds) / frames, megabytes, segments, closures)


PARTS = {"harbour": harbour, "seabed": seabed, "wrecks": wrecks, "loop": loop, "long-run": long_run}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument(
        "--seeds",
        type=int,
        nargs="+",
        default=range(100, 105),
        help="of the simulated seabed; 0 to 9 shaped the design",
    )
    parser.add_argument("--pictures", type=Path, help="keep the mosaics here")
    options = parser.parse_args()
    for part in options.only:
        PARTS[part]()
