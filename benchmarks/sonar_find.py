"""`find` on the tank's frames and on an Oculus run: average precision, targets, and whether it says "found".

The tank's development classes are searched in the frames that show no test class. With --test, the three test classes
are searched in all frames.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
from common import data, header, row

import fathomer
from fathomer.io.frames import spread
from fathomer.sonar.data.boxes import Box
from fathomer.sonar.data.labelled import Labelled
from fathomer.sonar.patches import PATCH, cut

TEST_CLASSES = ["valve", "shampoo-bottle", "standing-bottle"]
DEVELOPMENT_CLASSES = ["can", "hook", "bottle", "chain", "drink-carton", "propeller", "tire"]
SHORT_RUN = 110  # frames, for "found"
OCULUS_FOV_DEG = 130


def average_precision(hits, boxes, own_frame):
    """Of (score, frame, x, y). A hit is a centre inside a box, once a box. The query's own frame is left out."""
    wanted = {(frame, box) for frame, of_frame in enumerate(boxes) for box in of_frame if frame != own_frame}
    total, outcomes = len(wanted), []
    for _, frame, x, y in sorted((hit for hit in hits if hit[1] != own_frame), key=lambda hit: -hit[0]):
        found = next(((frame, box) for box in boxes[frame] if (frame, box) in wanted and box.contains(x, y)), None)
        wanted.discard(found)
        outcomes.append(found is not None)
    precisions = np.cumsum(outcomes) / np.arange(1, len(outcomes) + 1)
    return float(precisions[outcomes].sum() / total)


def places(search):
    return [(hit.probability, hit.frame, hit.x_px, hit.y_px) for hit in search.hits]


def is_right(hit, boxes):
    return any(box.contains(hit.x_px, hit.y_px) for box in boxes[hit.frame])


def template_hits(query, images):
    for frame, image in enumerate(images):
        heat = cv2.matchTemplate(np.pad(image, PATCH // 2), query, cv2.TM_CCOEFF_NORMED)[:-1, :-1] * (image > 0)
        for _ in range(5):
            _, score, _, (x, y) = cv2.minMaxLoc(heat)
            yield score, frame, x, y
            heat[max(y - 40, 0) : y + 41, max(x - 40, 0) : x + 41] = -1


def find_in(query, files, **options):
    """Search some image files as one recording, in their order."""
    with tempfile.TemporaryDirectory() as folder:
        for number, file in enumerate(files):
            Path(folder, f"{number:05d}.png").symlink_to(file)
        return fathomer.sonar.find(query, folder, **options)


def tank(options):
    frames = Labelled.find(data("sonar/watertank")).frames
    files = [file for file in frames if options.test or not any(box.name in TEST_CLASSES for box in frames[file])]
    files = files[:: options.every]
    images = [cv2.imread(file, cv2.IMREAD_GRAYSCALE) for file in files]
    rng, means = np.random.default_rng(0), []
    header(
        "class", "find", "template matching", "right among hits of 0.5 or more, %", "found, present", "found, absent"
    )
    for name in options.classes or (TEST_CLASSES if options.test else DEVELOPMENT_CLASSES):
        boxes = [[box for box in frames[file] if box.name == name] for file in files]
        instances = [(frame, box) for frame, of_frame in enumerate(boxes) for box in of_frame]
        figures = []
        for position in spread(range(len(instances)), options.queries):
            frame, box = instances[position]
            query = cut(images[frame], *box.centre)
            search = find_in(query, files, top=10 * len(files))
            sure = [is_right(hit, boxes) for hit in search.hits if hit.probability >= 0.5]
            lacking = rng.permutation([file for file, of_frame in zip(files, boxes, strict=True) if not of_frame])
            figures.append(
                (
                    average_precision(places(search), boxes, frame),
                    average_precision(template_hits(query, images), boxes, frame),
                    100 * np.mean(sure),
                    search.found,
                    find_in(query, lacking[:SHORT_RUN]).found,
                )
            )
        means.append(np.mean(figures, axis=0))
        row(name, *means[-1])
    row("mean", *np.mean(means, axis=0))


def oculus_box(fan, labels, ranges):
    """A YOLO box of a polar image, as the rectangle around it in the fan. The beams are even in their sine."""
    _, beam, sample, beams, samples = map(float, labels.read_text().split())
    sines = np.sin(np.radians(OCULUS_FOV_DEG / 2)) * (2 * (beam + np.linspace(-beams, beams, 9) / 2) - 1)
    radii_px = ranges * (sample + np.array([[-samples], [samples]]) / 2) / fan.unit_per_px
    x, y = fan.apex_px[0] + radii_px * sines, fan.apex_px[1] - radii_px * np.sqrt(1 - sines**2)
    return Box("object", x.min(), y.min(), np.ptp(x), np.ptp(y))


def oculus_boxes():
    """The run, its fans, and the boxes of each."""
    folder = data("sonar/oculus-seabed")
    recording = fathomer.sonar.open_recording(folder / "images", fov_deg=OCULUS_FOV_DEG)
    fans, boxes = list(recording), []
    for fan, file in zip(fans, recording.source.files, strict=True):
        boxes.append([oculus_box(fan, folder / "labels" / f"{file.stem}.txt", len(cv2.imread(file)))])
    return recording, fans, boxes


def oculus():
    recording, fans, boxes = oculus_boxes()
    header("query's frame", "find", "template matching", "right and false hits of 0.5 or more", "the object's targets")
    for frame in (11, 2, 30, 48, 70):
        box = boxes[frame][0]
        rectangle = [round(value) for value in (box.x, box.y, box.width, box.height)]
        search = fathomer.sonar.find(frame, recording, box=rectangle, top=1000)
        sure = [is_right(hit, boxes) for hit in search.hits if hit.probability >= 0.5]
        targets = {hit.target for hit in search.hits if hit.probability >= 0.5 and is_right(hit, boxes)}
        templates = template_hits(cut(fans[frame].image, *box.centre), [fan.image for fan in fans])
        precisions = [average_precision(hits, boxes, frame) for hits in (places(search), templates)]
        row(frame, *precisions, f"{sum(sure)} and {len(sure) - sum(sure)}", len(targets))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["tank", "oculus"])
    parser.add_argument("--test", action="store_true", help="the tank's test classes, for a finished design")
    parser.add_argument("--classes", nargs="*")
    parser.add_argument("--queries", type=int, default=2, help="of each class")
    parser.add_argument("--every", type=int, default=1, help="use every so many of the tank's frames")
    chosen = parser.parse_args()
    if chosen.only != "oculus":
        tank(chosen)
    if chosen.only != "tank":
        oculus()
