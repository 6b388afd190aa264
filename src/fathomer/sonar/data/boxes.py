"""Boxes around objects, and the files that hold them: Marine Debris XML and JSON, Pascal VOC, COCO and YOLO."""

import math
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from fathomer.core import limits
from fathomer.core.arrays import Size
from fathomer.core.errors import InputError
from fathomer.io.documents import parse_document
from fathomer.io.files import read_text

_LARGEST_PX = 1e6
_MARINE_DEBRIS_KEYS = ("class", "top-left-x", "top-left-y", "width", "height")
_MOST_YOLO_CELLS = 6  # a class, four numbers and a detector's confidence; more make a polygon
_LARGEST_YOLO_SHARE = 1.5  # a box may overhang its image a little, but a larger number is in pixels


@dataclass(frozen=True)
class Box:
    """An object's class and its rectangle, in pixels.

    >>> Box("tyre", x=10, y=20, width=30, height=10).centre
    (25, 25)
    """

    name: str
    x: float
    y: float
    width: float
    height: float

    @property
    def centre(self) -> tuple[int, int]:
        """The pixel in the middle."""
        return int(self.x + self.width / 2), int(self.y + self.height / 2)

    def contains(self, x: float, y: float, margin: float = 0.0) -> bool:
        """Whether a point is inside, or within a margin of it."""
        return -margin <= x - self.x <= self.width + margin and -margin <= y - self.y <= self.height + margin

    def scaled(self, across: float, down: float) -> "Box":
        """The box in an image that was resized by these factors."""
        return Box(self.name, self.x * across, self.y * down, self.width * across, self.height * down)


@dataclass(frozen=True)
class Annotation:
    """What a file says about one image."""

    image_name: str  # only its stem and its folders count
    boxes: list[Box]
    image_size: Size | None = None  # of the image that the boxes were drawn on, if the file states it


def class_key(name: str) -> str:
    """One spelling for a class's name.

    >>> class_key("Shampoo bottle"), class_key("shampoo_bottle")
    ('shampoo-bottle', 'shampoo-bottle')
    """
    return "-".join(unicodedata.normalize("NFKC", name).lower().replace("_", " ").rstrip(". ").split())


def _number(value: Any) -> float:
    """NaN for what is no number."""
    try:
        return float(str(value).replace(",", "."))
    except ValueError:
        return math.nan


def _box(origin: Path, name: Any, *values: Any) -> Box:
    """A box from a class and four values as a file has them: left, top, width and height."""
    numbers = [_number(value) for value in values]
    has_class = name is not None and str(name).strip() != ""
    has_place = len(numbers) == 4 and all(abs(number) < _LARGEST_PX for number in numbers)
    if not (has_class and has_place and min(numbers[2:]) > 0):
        raise InputError(origin, f"the box {name!r} {list(values)} lacks a class, a position or a size", "Correct it")
    return Box(class_key(str(name)), *numbers)


def _stated_size(width: Any, height: Any) -> Size | None:
    sides = _number(width), _number(height)
    return (round(sides[0]), round(sides[1])) if all(1 <= side < _LARGEST_PX for side in sides) else None


def read_xml(path: Path) -> list[Annotation]:
    """Pascal VOC corners, or Marine Debris's x, y, w and h. Nothing for other XML."""
    text = read_text(path)
    try:
        if "<!ENTITY" in text:  # they can expand a small file without bound
            raise ElementTree.ParseError("entities are not supported")
        root = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise InputError(path, f"cannot be parsed ({error})", "Correct the file") from None
    for element in root.iter():
        element.tag = element.tag.lower()
    if root.tag != "annotation":
        return []
    boxes = [_xml_box(path, element) for element in root.findall("object")]
    return [Annotation(path.name, boxes, _stated_size(root.findtext("size/width"), root.findtext("size/height")))]


def _xml_box(path: Path, element: ElementTree.Element) -> Box:
    name = element.findtext("name")
    values = {part.tag: part.text for part in element.findall("bndbox/*")}
    if "xmin" not in values:
        return _box(path, name, *(values.get(key) for key in ("x", "y", "w", "h")))
    left, top, right, bottom = (_number(values.get(key)) for key in ("xmin", "ymin", "xmax", "ymax"))
    return _box(path, name, left, top, right - left, bottom - top)


def read_json(path: Path) -> list[Annotation]:
    """COCO or Marine Debris JSON. Nothing for other JSON."""
    document = parse_document(read_text(path, limits.TABLE_BYTES), path)
    if not isinstance(document, dict):
        return []
    try:
        if "annotations" in document and "images" in document:
            return _coco(path, document)
        return _marine_debris(path, document)
    except (KeyError, TypeError) as error:
        raise InputError(path, f"an entry is incomplete or refers to nothing ({error})", "Correct the file") from None


def _coco(path: Path, document: dict[str, Any]) -> list[Annotation]:
    class_names = {category["id"]: category["name"] for category in document["categories"]}
    by_id = {
        image["id"]: Annotation(str(image["file_name"]), [], _stated_size(image.get("width"), image.get("height")))
        for image in document["images"]
    }
    for entry in document["annotations"]:
        by_id[entry["image_id"]].boxes.append(_box(path, class_names[entry["category_id"]], *entry["bbox"]))
    return list(by_id.values())


def _marine_debris(path: Path, document: dict[str, Any]) -> list[Annotation]:
    annotations = []
    for image_name, entry in document.items():
        if isinstance(entry, dict) and "bounding-boxes" in entry:
            boxes = [_box(path, *(box[key] for key in _MARINE_DEBRIS_KEYS)) for box in entry["bounding-boxes"]]
            annotations.append(Annotation(image_name, boxes))
    return annotations


def read_yolo(path: Path, image_size: Size, class_names: dict[int, str]) -> list[Annotation]:
    """Lines of a class's number, a centre and a size, as shares of the image as it is shown."""
    lines = read_text(path).splitlines() if path.stat().st_size else []
    boxes = []
    for line in lines:
        if line.strip() and not line.startswith("#"):
            boxes.append(_yolo_box(path, line.split(), class_names).scaled(*image_size))
    return [Annotation(path.name, boxes)]


def _yolo_box(path: Path, cells: list[str], class_names: dict[int, str]) -> Box:
    """A box in shares of its image."""
    centred = _box(path, *cells[:5])
    largest = max(centred.x, centred.y, centred.width, centred.height)
    if len(cells) > _MOST_YOLO_CELLS or not cells[0].isdecimal() or largest > _LARGEST_YOLO_SHARE:
        start = " ".join(cells[: _MOST_YOLO_CELLS + 1])
        raise InputError(path, f"{start!r} is not a YOLO box", "Write class, x, y, width and height from 0 to 1")
    name = class_key(class_names.get(int(cells[0]), cells[0]))
    return Box(name, centred.x - centred.width / 2, centred.y - centred.height / 2, centred.width, centred.height)
