"""Every command and its Python call, on a small input and one ten times as large, beside the floor for that work.

With --against, each command is timed beside the same command of another source tree instead.
"""

import argparse
import compileall
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from common import command, header, row, run_python, scratch

import fathomer
from fathomer.io.images import as_image, write_image
from fathomer.io.video import video_writer

FLOORS = Path(__file__).with_name("floors.py")


@dataclass(frozen=True)
class Case:
    """A command's arguments and its Python call, with {data}, {model}, {patch}, {out} and {steps} to fill in."""

    name: str
    data: str
    arguments: str
    call: str
    scales: tuple[int, ...] = (1, 10)


DENSENET = "densenet-two-channel"
CASES = [
    Case("info", "stereo", "{model}", "info('{model}')", (1,)),
    Case("export", "stereo", "{model} --out {out}.onnx", "export('{model}', '{out}.onnx')", (1,)),
    Case(
        "depth calibrate",
        "board",
        "{data} --board 7x4:5 --out {out}.yaml",
        "depth.calibrate('{data}', '7x4:5', '{out}.yaml')",
    ),
    Case("depth check", "stereo", "{data} --out {out}", "depth.check('{data}', '{out}')"),
    Case(
        "depth train", "stereo", "{data} --out {out} --steps {steps}", "depth.train('{data}', '{out}', steps={steps})"
    ),
    Case(
        "depth prune",
        "stereo",
        "{model} {data} --out {out} --steps {steps}",
        "depth.prune('{model}', '{data}', '{out}', steps={steps})",
    ),
    Case(
        "depth tune",
        "stereo",
        "{data} --out {out} --trials 1 --steps {steps}",
        "depth.tune('{data}', '{out}', trials=1, steps={steps})",
    ),
    Case("depth stereo", "both-eyes.mp4", "{data} --out {out}", "depth.stereo('{data}', '{out}')"),
    Case("depth predict", "video.mp4", "{model} {data} --out {out}", "depth.predict('{model}', '{data}', '{out}')"),
    Case("depth evaluate", "stereo", "{model} {data} --out {out}", "depth.evaluate('{model}', '{data}', '{out}')"),
    Case("sonar pairs", "labelled", "{data} --out {out}.h5", "sonar.make_pairs('{data}', '{out}.h5')"),
    Case(
        "sonar train",
        "pairs.h5",
        "{data} --out {out} --steps {steps} --preset " + DENSENET,
        "sonar.train('{data}', '{out}', steps={steps}, preset='" + DENSENET + "')",
    ),
    Case(
        "sonar tune",
        "pairs.h5",
        "{data} --out {out} --trials 1 --steps {steps} --preset " + DENSENET,
        "sonar.tune('{data}', '{out}', trials=1, steps={steps}, preset='" + DENSENET + "')",
    ),
    Case("sonar evaluate", "pairs.h5", "{data} --out {out}", "sonar.evaluate('{data}', out='{out}')"),
    Case("sonar match", "patch.png", "{data} {data}", "load_matcher().score(['{data}'], ['{data}'])", (1,)),
    Case("sonar convert", "survey", "{data} --out {out}", "sonar.convert('{data}', '{out}')"),
    Case("sonar find", "survey", "{patch} {data} --out {out}", "sonar.find('{patch}', '{data}', '{out}')"),
    Case(
        "sonar register",
        "two",
        "{data}/00000.png {data}/00001.png --out {out}",
        "sonar.register('{data}/00000.png', '{data}/00001.png', '{out}')",
        (1,),
    ),
    Case("sonar mosaic", "survey", "{data} --out {out}", "sonar.mosaic('{data}', '{out}')"),
]


def film_board(folder, views):
    """A checkerboard of 5 mm squares at random tilts, seen by a rig with a baseline of 4 mm."""
    squares = np.indices((5, 8)).sum(0) % 2
    sheet = np.pad(np.kron(squares, np.full((60, 60), 255)).astype(np.uint8), 30, constant_values=255)
    camera, rng = np.array([[500, 0, 240], [0, 500, 180], [0, 0, 1]]), np.random.default_rng(0)
    for number in range(views):
        axes = cv2.Rodrigues(rng.uniform(-0.4, 0.4, 3))[0][:, :2] / 12  # millimetres for each pixel of the sheet
        for side, x_mm in (("left", 0), ("right", 4)):
            (folder / side).mkdir(parents=True, exist_ok=True)
            view = camera @ np.c_[axes, (2 - x_mm, 0, 65) - axes @ (270, 180)]
            write_image(folder / side / f"{number}.png", cv2.warpPerspective(sheet, view, (480, 360), borderValue=128))


def make_inputs(folder, scale):
    stereo = fathomer.depth.simulate_stereo(folder / "stereo", scale, 8)
    lefts, rights = (
        [cv2.resize(as_image(file), (1280, 1024)) for file in sorted(stereo.glob(f"{eye}/*.png"))[:8]]
        for eye in ("left", "right")
    )
    side_by_side = [np.hstack(pair) for pair in zip(lefts, rights, strict=True)]
    for name, frames in (("video.mp4", lefts), ("both-eyes.mp4", side_by_side)):
        with video_writer(folder / name, 25) as append:
            for number in range(30 * scale):
                append(frames[number % 8])
    film_board(folder / "board", 8 * scale)
    fathomer.sonar.make_pairs(fathomer.sonar.simulate_labelled(folder / "labelled", 20 * scale), folder / "pairs.h5")
    fathomer.sonar.simulate_survey(folder / "survey", 12 * scale, share_of_loop=0.1 * scale)
    two = fathomer.sonar.simulate_survey(folder / "two", 2, share_of_loop=0.02)
    write_image(folder / "patch.png", fathomer.sonar.open_recording(two).frame(0).image[150:246, 240:336].copy())


def in_turns(runs, rounds, out):
    """Each run's median seconds and peak megabytes. The runs take turns, so that all meet the same machine."""
    measured = []
    for run in rounds * runs:
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        measured.append(run()[:2])
    return np.median(np.reshape(measured, (rounds, len(runs), 2)), axis=0)


def time_case(case, scale, root, options):
    folder, out = root / str(scale), root / "out"
    values = {"data": folder / case.data, "model": root / "model", "out": out / "result", "steps": 4 * scale}
    words = [word.format(patch=folder / "patch.png", **values) for word in f"{case.name} {case.arguments}".split()]
    call = "import fathomer; fathomer." + case.call.format(patch=folder / "patch.png", **values)

    def other_trees_command():
        with patch.dict(os.environ, PYTHONPATH=options.against):
            return command(*words)

    if options.against:
        (ours, _), (theirs, _) = in_turns([lambda: command(*words), other_trees_command], options.rounds, out)
        row(case.name, f"x{scale}", round(ours, 2), round(theirs, 2), round(ours / theirs, 2))
        return
    runs = [
        lambda: command(*words),
        lambda: run_python("-c", call),
        lambda: run_python(FLOORS, case.name, *values.values()),
    ]
    (seconds, peak_mb), (python_s, _), (floor_s, _) = in_turns(runs, options.rounds, out)
    figures = [round(value, 2) for value in (seconds, python_s, floor_s, seconds / floor_s)]
    row(case.name, f"x{scale}", *figures, round(peak_mb))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", help="commands to time, such as 'depth predict'")
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of this many")
    parser.add_argument("--skip", nargs="*", default=[], help="commands to leave out")
    parser.add_argument("--against", help="the src folder of another version")
    options = parser.parse_args()
    for source in (Path(fathomer.__file__).parent, options.against):
        if source:  # as in an installed package; otherwise each start may compile the source again
            compileall.compile_dir(source, quiet=1)
    with scratch() as root:
        for scale in (1, 10):
            make_inputs(root / str(scale), scale)
        with patch.dict(os.environ, {"PYTHONPATH": options.against} if options.against else {}):
            command("depth", "train", root / "1" / "stereo", "--out", root / "model", "--steps", 40)  # both can open it
        if options.against:
            header("command", "input", "this version, s", "the other, s", "ratio")
        else:
            header("command", "input", "command, s", "Python, s", "floor, s", "command over floor", "peak, MB")
        for case in CASES:
            if case.name in (options.only or [case.name]) and case.name not in options.skip:
                for scale in case.scales:
                    time_case(case, scale, root, options)


if __name__ == "__main__":
    main()
