"""Boxes around objects: Marine Debris XML and JSON, Pascal VOC, COCO and YOLO."""

import math
import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from fathomer.core import limits
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.documents import parse_document, read_mapping
from fathomer.io.files import IMAGE_SUFFIXES, natural_order, read_text
from fathomer.io.images import image_size

_NOT_OBJECTS = {"wall", "background"}
_NAME_FILES = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml")
_DEEPEST = 3  # folders below the one that was named


@dataclass(frozen=True)
class Box:
    """An object's class and its rectangle, in pixels."""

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


def class_key(name: str) -> str:
    """One spelling for "Shampoo bottle" and "shampoo_bottle"."""
    return "-".join(name.lower().replace("_", " ").split())


def _box(origin: Path, name: Any, *numbers: Any) -> Box:
    try:
        x, y, width, height = (float(str(number).replace(",", ".")) for number in numbers)
    except ValueError:
        x = y = width = height = math.nan
    if not (
        name is not None
        and str(name).strip()
        and all(abs(n) < 1e6 for n in (x, y))
        and 0 < width < 1e6
        and 0 < height < 1e6
    ):
        raise InputError(origin, f"the box {name!r} {list(numbers)} lacks a class, a position or a size", "Correct it")
    return Box(class_key(str(name)), x, y, width, height)


def read_xml(path: Path) -> list[Box] | None:
    """Pascal VOC corners, or Marine Debris's x, y, w and h. None for other XML."""
    text = read_text(path)
    try:
        if "<!ENTITY" in text:
            raise ElementTree.ParseError("entities are not supported")
        root = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise InputError(path, f"cannot be parsed ({error})", "Correct the file") from None
    for element in root.iter():
        element.tag = element.tag.lower()
    boxes = []
    for item in root.findall("object"):
        values = {part.tag: part.text for part in item.findall("bndbox/*")}
        if "xmin" in values:
            box = _box(path, item.findtext("name"), *(values.get(key) for key in ("xmin", "ymin", "xmax", "ymax")))
            boxes.append(_box(path, box.name, box.x, box.y, box.width - box.x, box.height - box.y))
        else:
            boxes.append(_box(path, item.findtext("name"), *(values.get(key) for key in "xywh")))
    return boxes if root.tag == "annotation" else None


def read_json(path: Path) -> dict[str, list[Box]]:
    """COCO or Marine Debris JSON, by image file name. Empty for other JSON."""
    document = parse_document(read_text(path, limits.TABLE_BYTES), path)
    if not isinstance(document, dict):
        return {}
    try:
        if "annotations" in document and "images" in document:
            names = {category["id"]: category["name"] for category in document["categories"]}
            files = {image["id"]: str(image["file_name"]) for image in document["images"]}
            boxes: dict[str, list[Box]] = {file: [] for file in files.values()}
            for item in document["annotations"]:
                boxes[files[item["image_id"]]].append(_box(path, names[item["category_id"]], *item["bbox"]))
            return boxes
        keys = "class", "top-left-x", "top-left-y", "width", "height"
        return {
            file: [_box(path, *(item[key] for key in keys)) for item in entry["bounding-boxes"]]
            for file, entry in document.items()
            if isinstance(entry, dict) and "bounding-boxes" in entry
        }
    except (KeyError, TypeError) as error:
        raise InputError(path, f"an entry is incomplete or refers to nothing ({error})", "Correct the file") from None


def read_yolo(path: Path, image: Path, names: dict[int, str]) -> list[Box]:
    """Lines of class, centre and size, as shares of the image."""
    lines = read_text(path).splitlines() if path.stat().st_size else []
    (width, height), boxes = image_size(image), []
    for cells in (line.split() for line in lines if line.strip() and not line.startswith("#")):
        share = _box(path, cells[0], *cells[1:5])
        if len(cells) > 6 or not cells[0].isdecimal() or max(share.x, share.y, share.width, share.height) > 1.5:
            raise InputError(
                path, f"{' '.join(cells[:7])!r} is not a YOLO box", "Write class, x, y, width and height from 0 to 1"
            )
        left, top = share.x - share.width / 2, share.y - share.height / 2
        name = class_key(names.get(int(cells[0]), cells[0]))
        boxes.append(Box(name, left * width, top * height, share.width * width, share.height * height))
    return boxes


def _class_names(files: list[Path]) -> dict[int, str]:
    file = next((file for file in files if file.name.lower() in _NAME_FILES), None)
    if file is None:
        return {}
    listed = read_mapping(file).get("names", []) if file.suffix == ".yaml" else read_text(file).strip().splitlines()
    return {number: str(name) for number, name in (listed.items() if isinstance(listed, dict) else enumerate(listed))}


def _files_under(root: Path) -> list[Path]:
    files = []
    for folder, subfolders, names in os.walk(root, followlinks=True):
        deep = len(Path(folder).relative_to(root).parts) >= _DEEPEST
        subfolders[:] = [
            n
            for n in subfolders
            if not (deep or n.startswith(".") or "mask" in n.lower() or "segmentation" in n.lower())
        ]
        files += [Path(folder, name) for name in names if not name.startswith(".")]
    return natural_order(files)


def read_annotated(path: Path) -> dict[Path, list[Box]]:
    """Each annotated frame under a folder, or named in one JSON file, with its objects. Empty if there is none."""
    files = _files_under(path if path.is_dir() else path.parent)
    images = defaultdict(list)
    for file in files:
        if file.suffix.lower() in IMAGE_SUFFIXES:
            images[file.stem.lower()].append(file)

    def image_for(name: str, source: Path) -> Path | None:
        """Of images with this stem, the one that shares most folder names with its annotation."""
        named = Path(name.replace("\\", "/"))
        hints = {*source.parts, *named.parts}
        ranked = sorted(
            ((len(hints & set(image.parts)), image) for image in images.get(named.stem.lower(), [])), reverse=True
        )
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            raise InputError(source, f"{name} could be {ranked[0][1]} or {ranked[1][1]}", "Keep one of the two")
        return ranked[0][1] if ranked else None

    for suffix in (".xml", ".json", ".txt"):
        found: list[tuple[str, Path | None, list[Box]]] = []
        names = _class_names(files) if suffix == ".txt" else {}
        for file in (file for file in (files if path.is_dir() else [path]) if file.suffix.lower() == suffix):
            if suffix == ".json":
                found += [(name, image_for(name, file), boxes) for name, boxes in read_json(file).items()]
            elif suffix == ".xml" and (own := read_xml(file)) is not None:
                found.append((file.name, image_for(file.name, file), own))
            elif suffix == ".txt" and (image := image_for(file.name, file)):
                found.append((file.name, image, read_yolo(file, image, names)))
        if missing := [name for name, image, _ in found if image is None]:
            if len(missing) == len(found):
                raise InputError(
                    path, f"no annotated image is here, such as that of {missing[0]}", "Name the folder that holds both"
                )
            log.warning("Skipped %d annotations whose images are missing, such as %s.", len(missing), missing[0])
        if found:
            frames = {
                image: [box for box in boxes if box.name not in _NOT_OBJECTS] for _, image, boxes in found if image
            }
            return {image: frames[image] for image in natural_order(frames)}
    return {}
