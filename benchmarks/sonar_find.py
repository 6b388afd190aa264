"""`find` on the tank's frames and on an Oculus run: average precision, targets, and whether it says "found".

The tank's development classes are searched in the frames that show no test class. With --test, the three test classes
are searched in all frames, and "found" is counted for all ten classes.
"""

import argparse

import cv2
import numpy as np
from common import data, header, row, scratch

import fathomer
from fathomer.io.frames import spread
from fathomer.sonar.data.boxes import Box
from fathomer.sonar.data.labelled import Labelled
from fathomer.sonar.patches import PATCH, cut

TEST_CLASSES = ["valve", "shampoo-bottle", "standing-bottle"]
DEVELOPMENT_CLASSES = ["can", "hook", "bottle", "chain", "drink-carton", "propeller", "tire"]
SHORT_RUN, FRAMES_SHOWING = 110, 20  # frames, for "found"
OCULUS_FOV_DEG = 130
PARTS = ["tank", "found", "oculus"]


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


def folder_of(files, folder):
    """Some image files as one recording, in their order."""
    folder.mkdir()
    for number, file in enumerate(files):
        (folder / f"{number:05d}{file.suffix}").symlink_to(file)
    return folder


def find_in(query, files, **options):
    with scratch() as root:
        return fathomer.sonar.find(query, folder_of(files, root / "frames"), **options)


def tank_frames(with_test_classes):
    """Each file's boxes."""
    frames = Labelled.find(data("sonar/watertank")).frames
    return {
        file: boxes
        for file, boxes in frames.items()
        if with_test_classes or not any(box.name in TEST_CLASSES for box in boxes)
    }


def tank_queries(name, frames, count):
    """The boxes of a class in each frame, and some of them as a frame's number and a patch."""
    files, boxes = list(frames), [[box for box in of_frame if box.name == name] for of_frame in frames.values()]
    instances = [(frame, box) for frame, of_frame in enumerate(boxes) for box in of_frame]
    chosen = [instances[position] for position in spread(range(len(instances)), count)]
    return boxes, [(frame, cut(cv2.imread(files[frame], cv2.IMREAD_GRAYSCALE), *box.centre)) for frame, box in chosen]


def tank_precision(matcher, frames, classes, queries):
    images, means = [cv2.imread(file, cv2.IMREAD_GRAYSCALE) for file in frames], []
    header("class", "find", "template matching", "hits of 0.5 or more", "right among those, %", "found, %")
    for name in classes:
        boxes, examples = tank_queries(name, frames, queries)
        figures = []
        for frame, query in examples:
            search = find_in(query, frames, matcher=matcher, top=10 * len(frames))
            sure = [is_right(hit, boxes) for hit in search.hits if hit.probability >= 0.5]
            rankings = places(search), template_hits(query, images)
            precisions = [average_precision(hits, boxes, frame) for hits in rankings]
            figures.append([*precisions, len(sure), sum(sure), search.found])
        means.append(np.mean(figures, axis=0))
        precision_row(name, *means[-1])
    precision_row("mean", *np.mean(means, axis=0))


def precision_row(name, precision, template_precision, sure, right, found):
    row(name, precision, template_precision, sure, 100 * right / sure if sure else None, 100 * found)


def tank_found(matcher, frames, classes, queries):
    """A short run of frames without the class, and the same with a few of them replaced by frames that show it."""
    files, rng, total = list(frames), np.random.default_rng(0), np.zeros((2, queries), int)
    header("class", "probability of found, present", "absent")
    for name in classes:
        boxes, examples = tank_queries(name, frames, queries)
        probabilities = []
        for own_frame, query in examples:
            order = [frame for frame in rng.permutation(len(files)) if frame != own_frame]
            lacking = [files[frame] for frame in order if not boxes[frame]][:SHORT_RUN]
            showing = [files[frame] for frame in order if boxes[frame]][:FRAMES_SHOWING]
            probabilities.append(
                [
                    find_in(query, run, matcher=matcher).probability
                    for run in (lacking[len(showing) :] + showing, lacking)
                ]
            )
        total += np.transpose(probabilities) >= 0.5
        row(name, *(", ".join(f"{value:.2f}" for value in values) for values in np.transpose(probabilities)))
    row(f"found, of {len(classes)}, by each query", *(", ".join(map(str, counts)) for counts in total))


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


def oculus(matcher):
    recording, fans, boxes = oculus_boxes()
    header("query's frame", "find", "template matching", "right and false hits of 0.5 or more", "the object's targets")
    for frame in (11, 2, 30, 48, 70):
        box = boxes[frame][0]
        rectangle = [round(value) for value in (box.x, box.y, box.width, box.height)]
        search = fathomer.sonar.find(frame, recording, matcher=matcher, box=rectangle, top=1000)
        sure = [is_right(hit, boxes) for hit in search.hits if hit.probability >= 0.5]
        targets = {hit.target for hit in search.hits if hit.probability >= 0.5 and is_right(hit, boxes)}
        templates = template_hits(cut(fans[frame].image, *box.centre), [fan.image for fan in fans])
        precisions = [average_precision(hits, boxes, frame) for hits in (places(search), templates)]
        row(frame, *precisions, f"{sum(sure)} and {len(sure) - sum(sure)}", len(targets))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--test", action="store_true", help="the tank's test classes, for a finished design")
    parser.add_argument("--classes", nargs="*")
    parser.add_argument("--queries", type=int, default=2, help="of each class")
    parser.add_argument("--every", type=int, default=1, help="use every so many of the tank's frames")
    parser.add_argument("--model", default="bundled")
    chosen = parser.parse_args()
    matcher = fathomer.load_matcher(chosen.model)
    frames = dict(list(tank_frames(chosen.test).items())[:: chosen.every])
    if "tank" in chosen.only:
        tank_precision(
            matcher, frames, chosen.classes or (TEST_CLASSES if chosen.test else DEVELOPMENT_CLASSES), chosen.queries
        )
    if "found" in chosen.only:
        tank_found(
            matcher,
            frames,
            chosen.classes or DEVELOPMENT_CLASSES + (TEST_CLASSES if chosen.test else []),
            chosen.queries,
        )
    if "oculus" in chosen.only:
        oculus(matcher)
