"""Registration error and drift beside SIFT with RANSAC and Fourier registration, and the Gemini mosaics."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from common import data, header, row, scratch

import fathomer
from fathomer.sonar.mapping.navigation import read_navigation
from fathomer.sonar.mapping.rigid import consensus, fit_points, moved, rigid, turn_about
from fathomer.sonar.patches import band_pass

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=100, help="of the simulated seabed; the design was chosen on 0 to 9")
parser.add_argument("--pictures", type=Path, help="keep the mosaics here")
options = parser.parse_args()
matcher = fathomer.load_matcher()


def sift(a, b):
    found = []
    for fan in (a, b):
        smooth = cv2.convertScaleAbs(band_pass(fan.image, 1.2, 20), alpha=3, beta=128) * np.sign(fan.image)
        found.append(
            cv2.SIFT_create(1500).detectAndCompute(smooth, cv2.erode(np.sign(fan.image), np.ones((15, 15), np.uint8)))
        )
    matches = [
        best
        for best, second in cv2.BFMatcher().knnMatch(found[0][1], found[1][1], k=2)
        if best.distance < 0.85 * second.distance
    ]
    start, end = np.reshape(
        [(found[0][0][m.queryIdx].pt, found[1][0][m.trainIdx].pt) for m in matches], (-1, 2, 2)
    ).swapaxes(0, 1)
    inliers = consensus(start, end, 2.5)
    return fit_points(start[inliers], end[inliers]) if inliers.sum() >= 4 else None


def fourier(a, b):
    """Phase correlation of the tapered, band-passed fans, with the turn searched for the highest peak."""
    taper = cv2.blur(cv2.erode(np.sign(a.image), np.ones((21, 21), np.uint8)).astype(np.float32), (21, 21))
    first, second = (band_pass(fan.image, 1, 12) * taper for fan in (a, b))
    shape = [cv2.getOptimalDFTSize(side) for side in first.shape]
    target = np.fft.rfft2(second, shape)
    low_pass = np.exp(-(np.fft.fftfreq(shape[0])[:, None] ** 2 + np.fft.rfftfreq(shape[1]) ** 2) / 0.02).astype(
        np.float32
    )

    def attempt(angle):
        turn = turn_about(np.radians(angle), np.array(first.shape[::-1]) / 2)
        cross = target * np.fft.rfft2(cv2.warpAffine(first, turn[:2], first.shape[::-1]), shape).conj()
        surface = np.fft.fftshift(np.fft.irfft2(cross / (np.abs(cross) + 1e-6) * low_pass, shape))[1:-1, 1:-1]
        y, x = np.clip(np.unravel_index(surface.argmax(), surface.shape), 1, np.array(surface.shape) - 2)
        lines = surface[y, x - 1 : x + 2], surface[y - 1 : y + 2, x]
        fractions = [(v[0] - v[2]) / (2 * (v[0] - 2 * v[1] + v[2])) for v in lines]
        return (surface[y, x], angle, rigid(0, *(np.array([x, y]) + 1 + fractions - np.array(shape[::-1]) // 2)) @ turn)

    best = max(map(attempt, np.arange(-12, 13, 1.5)), key=lambda one: one[0])
    for step in (0.75, 0.375, 0.19, 0.09):
        best = max([best, attempt(best[1] - step), attempt(best[1] + step)], key=lambda one: one[0])
    return best[2]


def ours(a, b):
    result = fathomer.sonar.register(a, b, matcher=matcher)
    return result.motion if result.ok else None


def compare(name, recording, truth):
    """`truth` is east, north and heading in radians. Errors are of the fan's pixels, in metres."""
    fans = list(recording)
    per_px, points = fans[0].unit_per_px, np.argwhere(fans[0].image[::20, ::20])[:, ::-1] * 20.0

    def placed(x, y, heading):
        return rigid(heading, x / per_px, -y / per_px) @ rigid(0, *-np.array(fans[0].apex_px))

    def gap(one, other):
        return per_px * np.linalg.norm(moved(one, points) - moved(other, points), axis=1).mean()

    def drift(poses):
        return np.mean(
            [
                gap(np.linalg.inv(poses[0]) @ pose, np.linalg.inv(true[0]) @ exact)
                for pose, exact in zip(poses, true, strict=True)
            ]
        )

    true = [placed(*pose) for pose in truth]
    for label, method in {"SIFT with RANSAC": sift, "Fourier": fourier, "register": ours}.items():
        motions = [method(fans[n + 1], fans[n]) for n in range(len(fans) - 1)]
        chained, errors = [np.eye(3)], []
        for n, motion in enumerate(motions):
            step = np.eye(3) if motion is None else motion
            errors.append(gap(step, np.linalg.inv(true[n]) @ true[n + 1]))
            chained.append(chained[-1] @ step)
        row(name, label, sum(motion is None for motion in motions), np.median(errors), np.mean(errors), drift(chained))
    result = fathomer.sonar.mosaic(recording, options.pictures and options.pictures / name, matcher)
    breaks = len({pose.segment for pose in result.trajectory}) - 1
    poses = [placed(pose.x, pose.y, np.radians(pose.heading_deg)) for pose in result.trajectory]
    row(name, f"mosaic ({result.revisits} revisits)", breaks, None, None, None if breaks else drift(poses))


header("data (simulated)", "method", "failures", "median error, m", "mean error, m", "mean drift, m")
with scratch() as folder:
    loop = fathomer.sonar.open_recording(fathomer.sonar.simulate_survey(folder, 80, options.seed))
    compare(
        "loop",
        loop,
        [(x, y, np.pi / 2 - direction) for x, y, direction in read_navigation(folder / "poses.csv", loop).values()],
    )
survey = fathomer.sonar.open_recording(
    data("sonar/simulated-survey/fls"),
    fov_deg=130,
    near_m=0.5,
    far_m=100,
    range_direction="up",
    altitude_m=13,
    metres_per_px=0.25,
)
fixes = read_navigation(data("sonar/simulated-survey/sequence.csv"), survey).values()
compare("simulated-survey", survey, [(east, north, heading) for north, east, heading in fixes])


def sharpness_and_noise(image):
    """The strongest half percent of the edges at the wreck's scale, and the median pixel-to-pixel grain."""
    inside = cv2.erode(np.sign(image), np.ones((25, 25), np.uint8), borderValue=0) > 0
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 2)
    edges = np.hypot(*np.gradient(smooth))
    return np.percentile(edges[inside], 99.5), np.median(np.abs(image - smooth)[inside])


header("Gemini run", "frames in the mosaic", "sharpness", "of the unregistered mean", "noise", "of one frame")
for run in ("ferry.0", "jequitaia.4"):
    recording = fathomer.sonar.open_recording(data(f"sonar/gemini-wrecks/{run}"), fov_deg=120, range_direction="right")
    segment = fathomer.sonar.mosaic(recording, options.pictures and options.pictures / run, matcher).segments[0]
    fans = list(recording)
    size = fans[0].image.shape[::-1]
    aligned = [
        cv2.warpAffine(
            fan.image, rigid(0, *np.subtract(fans[0].apex_px, fan.apex_px))[:2], size, flags=cv2.INTER_NEAREST
        )
        for fan in fans
    ]
    mean = np.rint(np.mean(aligned, axis=0) * np.all(aligned, axis=0)).astype(np.uint8)
    sharpness, noise = sharpness_and_noise(segment.image)
    row(
        run,
        f"{segment.frames} of {len(fans)}",
        sharpness,
        sharpness_and_noise(mean)[0],
        noise,
        sharpness_and_noise(fans[len(fans) // 2].image)[1],
    )
