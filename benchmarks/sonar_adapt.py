"""Adapting to a recording without labels: what the run decides, and how search then does on other frames of that sonar.

The labels are used only to score the search. Average precision is as in sonar_find.py.
"""

import argparse

import cv2
import numpy as np
from common import header, row, scratch
from sonar_find import (
    OCULUS_FOV_DEG,
    average_precision,
    folder_of,
    is_right,
    oculus_boxes,
    places,
    tank_frames,
)

import fathomer
from fathomer.io.frames import spread
from fathomer.sonar.data.labelled import Labelled
from fathomer.sonar.patches import cut


def oculus(folder):
    """The run's first 59 frames, and then its last 30."""
    recording, _, boxes = oculus_boxes()
    files = recording.source.files
    options = {"fov_deg": OCULUS_FOV_DEG}
    return folder_of(files[:59], folder / "first"), folder_of(files[59:], folder / "second"), boxes[59:], options


def tank(folder):
    """The tank's frames are shuffled. Going to the most similar frame each time restores pieces of its video."""
    frames = tank_frames(with_test_classes=False)
    files = list(frames)
    small = np.array([cv2.resize(cv2.imread(file, 0), (40, 60), interpolation=cv2.INTER_AREA) for file in files], float)
    small = (small - small.mean(axis=0)).reshape(len(files), -1)
    small /= np.linalg.norm(small, axis=1, keepdims=True)
    likeness, order = small @ small.T, [0]
    while len(order) < len(files):
        likeness[:, order[-1]] = -np.inf
        order.append(int(likeness[order[-1]].argmax()))
    first, second = [files[n] for n in order[:600]], [files[n] for n in sorted(order[600:])[::6]]
    return folder_of(first, folder / "first"), folder_of(second, folder / "second"), [frames[f] for f in second], {}


def simulated(folder):
    """A simulated survey, and then separate frames of another simulated seabed."""
    survey = fathomer.sonar.simulate_survey(folder / "first", 60, share_of_loop=0.5)
    frames = Labelled.find(fathomer.sonar.simulate_labelled(folder / "labelled", 25, seed=5)).frames
    return survey, folder_of(frames, folder / "second"), list(frames.values()), {}


def searched(model, recording, boxes, queries):
    """Mean average precision, and the right and false hits of 0.5 or more, over queries from all classes."""
    matcher, precisions, sure = fathomer.load_matcher(model), [], []
    instances = sorted(((box.name, frame, box) for frame, own in enumerate(boxes) for box in own), key=lambda i: i[:2])
    for position in spread(range(len(instances)), queries):
        name, frame, box = instances[position]
        wanted = [[box for box in own if box.name == name] for own in boxes]
        search = fathomer.sonar.find(cut(recording.frame(frame).image, *box.centre), recording, None, matcher, top=1000)
        precisions.append(average_precision(places(search), wanted, frame))
        sure += [is_right(hit, wanted) for hit in search.hits if hit.probability >= 0.5 and hit.frame != frame]
    return np.mean(precisions), f"{sum(sure)} and {len(sure) - sum(sure)}"


CASES = {"oculus": (oculus, 3), "tank": (tank, 10), "simulated": (simulated, 10)}  # with how many queries

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=CASES, default=list(CASES))
    parser.add_argument("--steps", type=int, default=300)
    chosen = parser.parse_args()
    header("recording", "AP before", "right and false hits", "AP after", "right and false hits", "what the run said")
    for case in chosen.only:
        with scratch() as root:
            prepare, queries = CASES[case]
            first, second, boxes, options = prepare(root)
            model = fathomer.sonar.train(first, root / "model", start_from="bundled", steps=chosen.steps, **options)
            recording = fathomer.sonar.open_recording(second, **options)
            before, after = (searched(one, recording, boxes, queries) for one in ("bundled", model.path))
            row(case, *before, *after, model.manifest.training["verdict"])
