"""Registration and odometry on a real harbour, seabed and wrecks, and on simulated runs, beside SIFT and Fourier."""

import argparse
import csv
import time
import tracemalloc
from dataclasses import replace
from functools import partial
from itertools import pairwise

import cv2
import numpy as np
from common import data, header, row
from scipy.stats import chi2
from sonar_peers import fourier, sift

from fathomer.sonar import Motion, Odometry, as_fan, open_recording, register
from fathomer.sonar.data.simulation.recordings import Seabed, SonarPose, loop_poses
from fathomer.sonar.data.simulation.sensor import GEOMETRY, SimulatedSonar, with_grid
from fathomer.sonar.mapping.registration.features import FrameFeatures
from fathomer.sonar.mapping.registration.raster import fan_from_axes
from fathomer.sonar.mapping.rigid import moved
from fathomer.sonar.patches import resize_fan

HARBOUR_RANGE_M, HARBOUR_RIGHT_M = 48.29, 3.0
PEER_SHRINKING = 4  # of the harbour's fans, which leaves them about the size that `register` works at
OCULUS_FOV_DEG = 130
GEMINI = {"fov_deg": 120, "range_direction": "right"}
INSIDE_95 = chi2.ppf(0.95, 3)


def as_motion(peer):
    """A peer that gives B's pose in A's axes, or None."""

    def method(a, b):
        matrix = peer(a, b)
        if matrix is None:
            return None
        return Motion.from_matrix(np.linalg.inv(matrix @ fan_from_axes(a)) @ fan_from_axes(b))

    return method


METHODS = {
    "SIFT with RANSAC": as_motion(sift),
    "Fourier": as_motion(fourier),
    "register": lambda a, b: register(a, b).motion,
}


def gap(points, one, other):
    return np.linalg.norm(moved(one.matrix, points) - moved(other.matrix, points), axis=1).mean()


def true_motion(a, b):
    offset = complex(b.y_m - a.y_m, b.x_m - a.x_m) * np.exp(-1j * a.heading_rad)
    return Motion(offset.real, offset.imag, np.degrees(b.heading_rad - a.heading_rad))


def shrunk_fan(fan, times):
    width, height = fan.image.shape[1] // times, fan.image.shape[0] // times
    image = resize_fan(fan.image[: height * times, : width * times], (width, height))
    apex_px = tuple((np.add(fan.apex_px, 0.5) / times - 0.5).tolist())
    return replace(fan, image=image, apex_px=apex_px, unit_per_px=fan.unit_per_px * times)


def harbour():
    """Bare pairs. An error is the mean over the part that both frames show by DGPS, or over B if there is none."""
    with data("sonar/harbour/pairs.csv").open() as file:
        pairs = list(csv.DictReader(file))
    fans = {path.name: as_fan(path, far_m=HARBOUR_RANGE_M) for path in data("sonar/harbour/frames").glob("*.png")}
    small = {name: shrunk_fan(fan, PEER_SHRINKING) for name, fan in fans.items()}
    features = {name: FrameFeatures(fan) for name, fan in fans.items()}
    methods = METHODS | {"Fourier": as_motion(partial(fourier, most_turn_deg=180))}
    header("harbour", "shared pairs right, of 23", "other pairs right", "wrong but accepted, of 153", "CPU s a pair")
    notes = []
    for name, method in methods.items():
        shown = fans if name == "register" else small
        counts, begun = {"shared": 0, "other": 0, "wrong": 0}, time.process_time()
        for pair in pairs:
            motion = method(shown[pair["a"]], shown[pair["b"]])
            if motion is None:
                continue
            truth = Motion(float(pair["forward_m"]), float(pair["starboard_m"]), float(pair["turn_deg"]))
            points = features[pair["b"]].outline
            shared = features[pair["a"]].shows(moved(truth.matrix, points))
            error_m = gap(points[shared] if shared.any() else points, motion, truth)
            if error_m > HARBOUR_RIGHT_M:
                counts["wrong"] += 1
                if name == "register":
                    notes.append(f"{pair['a']} and {pair['b']}: {error_m:.1f} m off; {motion}, by DGPS {truth}")
            else:
                counts["shared" if pair["kind"] == "shared" else "other"] += 1
        row(name, *counts.values(), (time.process_time() - begun) / len(pairs))
    print("", *notes, sep="\n")


def oculus_pings():
    return [cv2.imread(path, cv2.IMREAD_GRAYSCALE) for path in sorted(data("sonar/oculus-seabed/images").iterdir())]


def followed(pings, **options):
    odometry = Odometry(**options)
    return [odometry.update(ping) for ping in pings]


def seabed():
    steps = followed(oculus_pings(), fov_deg=OCULUS_FOV_DEG)
    segments = np.bincount([step.segment for step in steps])
    changes = [f"{step.index}: {step.motion.scale:.2f}" for step in steps if step.ok and step.motion.scale != 1]
    header("oculus-seabed", "pings joined, of 88", "pings in each segment", "scales found")
    row("Odometry", sum(step.ok for step in steps), ", ".join(map(str, segments)), ", ".join(changes))


def speed():
    """From polar arrays, in wall time."""
    pings = oculus_pings()
    fans = [as_fan(ping, fov_deg=OCULUS_FOV_DEG) for ping in pings[60:72]]
    runs = {"Odometry": (len(pings), lambda: followed(pings, fov_deg=OCULUS_FOV_DEG))}
    for name, method in METHODS.items():
        runs[f"{name}, on 11 pairs"] = (len(fans) - 1, lambda method=method: [method(*two) for two in pairwise(fans)])
    header("oculus-seabed", "pings a second")
    for name, (count, run) in runs.items():
        seconds = []
        for _ in range(3):
            begun = time.perf_counter()
            run()
            seconds.append(time.perf_counter() - begun)
        row(name, count / np.median(seconds))


def memory():
    """The run is played forward and backward."""
    pings, odometry = oculus_pings(), Odometry(fov_deg=OCULUS_FOV_DEG)
    header("Odometry after so many pings", "MB held")
    tracemalloc.start()
    for lap in range(1, 7):
        for ping in pings if lap % 2 else reversed(pings):
            odometry.update(ping)
        if lap % 2 == 0:
            row(lap * len(pings), tracemalloc.get_traced_memory()[0] / 1e6)
    tracemalloc.stop()


def wrecks():
    runs = {
        name: list(open_recording(data(f"sonar/gemini-wrecks/{name}"), **GEMINI)) for name in ("ferry.0", "jequitaia.4")
    }
    grids = {
        "1 px lines": partial(with_grid, text=False),
        "and text": with_grid,
        "3 px lines and text": partial(with_grid, thickness_px=2),
    }
    header("Gemini run", "grid", "clean run's turn, degrees", "gap at the end, degrees", "px")
    for name, fans in runs.items():
        clean = followed(fans)[-1].pose
        for grid_name, draw in grids.items():
            error = clean.inverse().then(followed(map(draw, fans))[-1].pose)
            gap_px = np.hypot(error.forward, error.starboard) / fans[0].unit_per_px
            row(name, grid_name, clean.turn_deg, abs(error.turn_deg), gap_px)

    header("two different wrecks under one grid", "pairs", *(f"accepted by {name}" for name in METHODS))
    pairs = []
    for ferry, other in zip(runs["ferry.0"][::3], runs["jequitaia.4"][::7], strict=True):
        pairs.append((other, replace(other, image=resize_fan(ferry.image, other.shape.size))))
    for grid_name, draw in grids.items():
        accepted = [sum(method(draw(a), draw(b)) is not None for a, b in pairs) for method in METHODS.values()]
        row(grid_name, len(pairs), *accepted)


def loop():
    """Errors are of the fan's pixels: between neighbouring frames, and against the first frame."""
    header("simulated loop", "method", "failures", "median error, mm", "mean drift, mm")
    poses = loop_poses(80)
    for seed in options.seeds:
        bed = Seabed(seed)
        fans = [bed.fan(pose, np.random.default_rng([seed, number])) for number, pose in enumerate(poses)]
        points = FrameFeatures(fans[0]).outline
        for name, method in METHODS.items():
            motions = [method(a, b) for a, b in pairwise(fans)]
            errors, drifts, chained = [], [], Motion()
            for motion, (start, end) in zip(motions, pairwise(poses), strict=True):
                chained = chained.then(motion or Motion())
                errors.append(gap(points, motion or Motion(), true_motion(start, end)))
                drifts.append(gap(points, chained, true_motion(poses[0], end)))
            row(f"seed {seed}", name, motions.count(None), 1000 * np.median(errors), 1000 * np.mean(drifts))


def squared_error(result, truth):
    """In standard deviations. It is chi-squared with three degrees of freedom if the covariance is right."""
    error = np.subtract(result.motion, truth)[:3]
    return error @ np.linalg.solve(result.covariance, error)


def random_pairs(scene, count):
    """Pings of a sonar with artefacts, up to 3 m apart, with the true motion."""
    bed, rng, sonar = Seabed(options.seeds[0], scene), np.random.default_rng(0), SimulatedSonar(artefacts=True)
    for distance_m in np.linspace(0, 3, count):
        a = SonarPose(*rng.uniform(-7, 7, 2), rng.uniform(0, 2 * np.pi))
        step = distance_m * np.exp(1j * rng.uniform(0, 2 * np.pi))
        b = SonarPose(a.x_m + step.real, a.y_m + step.imag, a.heading_rad + rng.normal(0, 0.02 + 0.08 * distance_m))
        yield bed.ping(a, rng, sonar), bed.ping(b, rng, sonar), true_motion(a, b)


def covariance_row(name, count, squares):
    row(name, f"{len(squares)} of {count}", np.median(squares), np.mean(np.less(squares, INSIDE_95)), max(squares))


def covariance():
    """A right covariance has a median of 2.4, and 0.95 of the errors inside."""
    header("data", "accepted", "median squared error", "share inside the 95% ellipsoid", "largest")
    for scene in ("objects", "harbour"):
        pairs = list(random_pairs(scene, 40))
        for plane, geometry in {"on the bed": GEOMETRY, "slant": GEOMETRY.updated(altitude_m=None)}.items():
            results = [(register(a, b, **geometry.given()), truth) for a, b, truth in pairs]
            squares = [squared_error(result, truth) for result, truth in results if result.ok]
            covariance_row(f"simulated {scene}, {plane}", len(pairs), squares)

    # Real runs have no true motion, but two steps must add up to the registration of their ends.
    oculus = [as_fan(ping, fov_deg=OCULUS_FOV_DEG) for ping in oculus_pings()]
    wreck = list(open_recording(data("sonar/gemini-wrecks/jequitaia.4"), **GEMINI))
    for name, fans in {"oculus-seabed": oculus[27:], "jequitaia": wreck}.items():
        triples = [fans[n : n + 3] for n in range(0, len(fans) - 2, 2)]
        squares = []
        for a, b, c in triples:
            first, second, whole = register(a, b), register(b, c), register(a, c)
            if first.ok and second.ok and whole.ok and first.scale == second.scale == whole.scale == 1:
                summed = replace(whole, covariance=first.covariance + second.covariance + whole.covariance)
                squares.append(squared_error(summed, first.motion.then(second.motion)))
        covariance_row(f"{name}, two steps against one (a proxy)", len(triples), squares)


def hovering():
    """A sonar with artefacts under a grid. It travels first, so that it learns its pattern, and then stays put."""
    header("simulated scene", "travelling pings joined, of 19", "hovering pings joined, of 30", "largest gap, mm")
    sonar, rng, poses = SimulatedSonar(artefacts=True, grid=True), np.random.default_rng(0), loop_poses(160)[:20]
    for scene in ("objects", "harbour"):
        bed = Seabed(options.seeds[0], scene)
        steps = followed(bed.fan(pose, rng, sonar) for pose in poses + poses[-1:] * 30)
        travel, hover = steps[:20], steps[20:]
        gaps = [gap(step.features.outline, step.pose, travel[-1].pose) for step in hover]
        row(scene, sum(step.ok for step in travel), sum(step.ok for step in hover), 1000 * max(gaps))


PARTS = {part.__name__: part for part in (harbour, seabed, speed, memory, wrecks, loop, covariance, hovering)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument(
        "--seeds", type=int, nargs="+", default=[100], help="of simulated beds; 0 to 9 shaped the design"
    )
    options = parser.parse_args()
    for part in options.only:
        PARTS[part]()
