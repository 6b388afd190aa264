"""Mean average precision of `find` over the tank's frames, beside template matching by correlation."""

import argparse

import cv2
import numpy as np
from common import data, header, row

import fathomer
from fathomer.io.frames import spread
from fathomer.sonar.data.annotations import read_annotated
from fathomer.sonar.patches import PATCH, cut

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--queries", type=int, default=2, help="of each class")
parser.add_argument("--classes", nargs="*", default=["valve", "shampoo-bottle", "standing-bottle"])
options = parser.parse_args()

annotated = read_annotated(data("sonar/watertank"))
boxes, recording = list(annotated.values()), fathomer.sonar.open_recording(data("sonar/watertank/Images"))
assert recording.source.files == list(annotated)
images = [fan.image for fan in recording]


def average_precision(hits, name, own_frame):
    """A hit is a centre inside a box of the class, once a box. The query's own frame is left out."""
    wanted = {(n, box) for n, frame in enumerate(boxes) for box in frame if box.name == name and n != own_frame}
    total, outcomes = len(wanted), []
    for _, frame, x, y in sorted((hit for hit in hits if hit[1] != own_frame), reverse=True):
        found = next(((frame, box) for box in boxes[frame] if (frame, box) in wanted and box.contains(x, y)), None)
        wanted.discard(found)
        outcomes.append(found is not None)
    return float((np.cumsum(outcomes) / np.arange(1, len(outcomes) + 1))[outcomes].sum() / total)


def template_hits(query):
    for frame, image in enumerate(images):
        heat = cv2.matchTemplate(np.pad(image, PATCH // 2), query, cv2.TM_CCOEFF_NORMED)[:-1, :-1] * (image > 0)
        for _ in range(5):
            _, score, _, (x, y) = cv2.minMaxLoc(heat)
            yield score, frame, x, y
            heat[max(y - 40, 0) : y + 41, max(x - 40, 0) : x + 41] = -1


header("class", "find", "template matching", "hits of probability 0.5 or more", "right among those, %")
means = []
for name in options.classes:
    instances, rows = [(n, box) for n, frame in enumerate(boxes) for box in frame if box.name == name], []
    for frame, box in (instances[i] for i in spread(range(len(instances)), options.queries)):
        query = cut(images[frame], *box.centre)
        hits = fathomer.sonar.find(query, recording, top=10 * len(images)).hits
        ours = [(hit.probability, hit.frame, hit.x_px, hit.y_px) for hit in hits]
        sure = [any(b.name == name and b.contains(x, y) for b in boxes[n]) for p, n, x, y in ours if p >= 0.5]
        rows.append(
            (
                average_precision(ours, name, frame),
                average_precision(template_hits(query), name, frame),
                len(sure),
                sum(sure),
            )
        )
    means.append(np.mean(rows, axis=0))
    row(name, *means[-1][:3], 100 * means[-1][3] / max(means[-1][2], 1e-9))
row("mean", *np.mean(means, axis=0)[:2], None, None)
