"""Two eyes beside plain and tuned SGBM. Name some of `opencas`, `others` and `speed` to run only those parts."""

import sys

import cv2
import numpy as np
from common import data, header, row, scratch, side_by_side
from depth_stereo_peers import PEERS, opencv_sgbm

import fathomer
from fathomer.depth.data.truth import read_fixed_point, read_pfm
from fathomer.io.images import as_image

OPENCAS_FOCAL_TIMES_BASELINE = 2040.236  # px x mm
LENGTHS_MM = (18, 22)
OPENCAS_RANGE_PX = (16, 64)  # the peers must be told a range, and are given that of the truth
SIMULATED_SEED = 900  # no design was chosen on these scenes, and the error bars were not fitted to them
STEREO = fathomer.load_stereo()


def pairs_in(folder):
    for file in sorted(folder.glob("left/*.png")):
        yield as_image(file), as_image(folder / "right" / file.name), np.load(folder / "depth" / f"{file.stem}.npy")


def length_errors(depth, truth, rays, rng):
    """Of the distances between random pairs of points that are about 20 mm apart on the CT surface."""
    ends = rng.choice(np.flatnonzero(truth > 0), (2, 20_000))

    def lengths(depths):
        points = rays.reshape(-1, 3)[ends] * depths.flat[ends][..., None]
        return np.linalg.norm(points[0] - points[1], axis=1)

    true_lengths = lengths(truth)
    wanted = (true_lengths > LENGTHS_MM[0]) & (true_lengths < LENGTHS_MM[1])
    return np.abs(lengths(depth) - true_lengths)[wanted][:500]


def opencas():
    folder = data("stereo/opencas")
    errors = {name: [] for name in ("Fathomer", *PEERS)}
    lengths = {name: [] for name in errors}
    covered, widths = [], []
    for left, right, truth in pairs_in(folder):
        result = STEREO.predict(left, right, calibration=folder / "calibration.json")
        known = truth > 0
        depths = {
            name: OPENCAS_FOCAL_TIMES_BASELINE / peer(left, right, *OPENCAS_RANGE_PX) for name, peer in PEERS.items()
        }
        rays = np.nan_to_num(result.points() / result.depth[..., None])
        for name, depth in ({"Fathomer": result.depth} | depths).items():
            errors[name].append(np.abs(depth - truth)[known])  # a pixel without depth makes the mean NaN
            lengths[name].append(length_errors(depth, truth, rays, np.random.default_rng(0)))
        covered.append(np.mean(errors["Fathomer"][-1] <= 1.96 * result.uncertainty[known]))
        widths.append(np.median(result.uncertainty[known]))

    header("opencas, mm", "MAE", "First 12 pairs", "Last 12", "Worst pair", "Median", "20 mm lengths, median error")
    for name, each_pair in errors.items():
        means = np.array([pair.mean() for pair in each_pair])
        medians = np.median(np.concatenate(each_pair)), np.median(np.concatenate(lengths[name]))
        row(name, means.mean(), means[:12].mean(), means[12:].mean(), means.max(), *medians)
    header("Truth inside the 95% interval, %", "In the worst pair", "Median standard deviation, mm")
    row(100 * np.mean(covered), 100 * min(covered), np.median(widths))


def other_sets(folder):
    """Each set's name, and its pairs with their true disparity."""
    for scene in sorted(data("stereo/middlebury").iterdir()):
        pair = as_image(scene / "im0.png"), as_image(scene / "im1.png"), read_pfm(scene / "disp0GT.pfm")
        yield f"Middlebury {scene.name}", [pair]
    kitti, frame = data("stereo/kitti-2015"), "000046_10.png"
    truth = read_fixed_point(kitti / "disp_occ_0" / frame)
    yield "KITTI", [(as_image(kitti / "image_2" / frame), as_image(kitti / "image_3" / frame), truth)]
    for name, hard in (("simulated", False), ("simulated, hard", True)):
        footage = fathomer.depth.simulate_stereo(folder / name, 20, 1, (640, 512), 500, 4, SIMULATED_SEED, hard)
        yield name, [(left, right, 500 * 4 / depth) for left, right, depth in pairs_in(footage)]


def others():
    header("Mean error in px (% over 2 px)", "Fathomer", *PEERS, "Inside the 95% interval, %", "Refused")
    with scratch() as folder:
        for name, pairs in other_sets(folder):
            scores, covered, refused = [], [], 0
            for left, right, truth in pairs:
                try:
                    result = STEREO.predict(left, right)
                except fathomer.InputError:
                    refused += 1
                    continue
                known = np.isfinite(truth) & (truth > 0)
                true_range = max(truth[known].min() - 2, 0), truth[known].max() + 2
                maps = [result.disparity, *(peer(left, right, *true_range) for peer in PEERS.values())]
                errors = [np.abs(disparity - truth)[known] for disparity in maps]
                scores.append([(error.mean(), 100 * np.mean(error > 2)) for error in errors])
                bars = result.uncertainty[known]
                covered.append(np.mean((errors[0] <= 1.96 * bars)[np.isfinite(bars)]))
            cells = [f"{mean:.2f} ({bad:.1f})" for mean, bad in np.mean(scores, axis=0)]
            row(name, *cells, 100 * np.mean(covered), f"{refused} of {len(pairs)}")


def speed():
    files = [data(f"stereo/hamlyn-6/{eye}/551.png") for eye in ("left", "right")]
    left, right = (cv2.resize(as_image(file), (1280, 1024), interpolation=cv2.INTER_CUBIC) for file in files)
    opencv = opencv_sgbm(minDisparity=0, numDisparities=160, P1=600, P2=2400)
    seconds = side_by_side(
        {
            "Fathomer, the whole `predict` call": lambda: STEREO.predict(left, right, focal_px=770, baseline_mm=5),
            "tuned SGBM": lambda: PEERS["tuned SGBM"](left, right, 0, 160),
            "OpenCV's SGBM": lambda: opencv.compute(left, right),
        }
    )
    header("1280x1024, 160 disparities", "ms", "Times as fast as SGBM")
    for name, taken in seconds.items():
        row(name, 1000 * taken, seconds["OpenCV's SGBM"] / taken)


if __name__ == "__main__":
    for part in (opencas, others, speed):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
