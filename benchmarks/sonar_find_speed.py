"""The command `sonar find`, from start to end, beside the same command of another source tree."""

import argparse
import os
from unittest.mock import patch

import cv2
from commands import in_turns
from common import command, data, header, row, scratch
from sonar_find import OCULUS_FOV_DEG, folder_of, tank_frames

import fathomer


def time_find(name, arguments, out, options):
    def ours():
        return command("sonar", "find", *arguments, "--out", out)

    def theirs():
        with patch.dict(os.environ, PYTHONPATH=options.against):
            return ours()

    (seconds, _), (their_seconds, _) = in_turns([ours, theirs], options.rounds, out)
    row(name, round(seconds, 2), round(their_seconds, 2), round(seconds / their_seconds, 2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("against", help="the src folder of another version")
    parser.add_argument("--rounds", type=int, default=2)
    chosen = parser.parse_args()
    with scratch() as root:
        survey = fathomer.sonar.simulate_survey(root / "survey", 120)
        query = root / "query.png"
        cv2.imwrite(query, fathomer.sonar.open_recording(survey).frame(0).image[150:246, 240:336])
        tank = folder_of(list(tank_frames(with_test_classes=False))[:150], root / "tank")
        cases = {
            "simulated survey, 12 frames": [survey, "--frames", ":12"],
            "simulated survey, 120 frames": [survey],
            "oculus-seabed, 89 frames": [data("sonar/oculus-seabed/images"), "--fov", OCULUS_FOV_DEG],
            "the tank, 150 frames": [tank],
        }
        header("recording", "this version, s", "the other, s", "ratio")
        for case, words in cases.items():
            time_find(case, [query, *words], root / "out", chosen)
