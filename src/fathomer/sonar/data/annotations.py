"""Finding a folder's annotation files, and the image that each is about."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import ExifTags, Image

from fathomer.core.arrays import Size
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.documents import read_mapping
from fathomer.io.files import IMAGE_SUFFIXES, natural_order, read_text
from fathomer.io.images import image_size
from fathomer.sonar.data.boxes import Annotation, Box, read_json, read_xml, read_yolo

_NOT_OBJECTS = {"wall", "background"}
_CLASS_LISTS = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml")
_DEEPEST = 3  # folders below the one that was named
_MASK_FOLDERS = ("mask", "segmentation")  # hold images that have the frames' names
# The EXIF orientations that exchange an image's axes, and whether x and y are then reversed.
_REVERSED_AFTER_EXCHANGE = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


def read_annotated(path: Path) -> dict[Path, list[Box]]:
    """Each annotated frame under a folder, or named in one JSON file, with its objects. Empty if there is none.

    Where a data set comes in several formats, XML is read before JSON, and JSON before YOLO's text.
    """
    files = _files_under(path if path.is_dir() else path.parent)
    images = _Images(files)
    candidates = files if path.is_dir() else [path]
    for suffix in (".xml", ".json", ".txt"):
        of_format = [file for file in candidates if file.suffix.lower() == suffix]
        found = list(_yolo_annotations(of_format, images, files) if suffix == ".txt" else _annotations(of_format))
        if found:
            return _by_image(found, images, path)
    return {}


def _files_under(root: Path) -> list[Path]:
    files = []
    for folder, subfolders, names in os.walk(root, followlinks=True):
        is_deepest = len(Path(folder).relative_to(root).parts) >= _DEEPEST
        subfolders[:] = [] if is_deepest else [name for name in subfolders if _may_hold_frames(name)]
        files += [Path(folder, name) for name in names if not name.startswith(".")]
    return natural_order(files)


def _may_hold_frames(folder_name: str) -> bool:
    return not folder_name.startswith(".") and not any(word in folder_name.lower() for word in _MASK_FOLDERS)


class _Images:
    """The images under a folder, by the stems with which annotations name them."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._by_stem = defaultdict(list)
        for file in files:
            if file.suffix.lower() in IMAGE_SUFFIXES:
                self._by_stem[file.stem.lower()].append(file)

    def find(self, name: str, annotation_file: Path) -> Path | None:
        """Of the images with this name's stem, the one that shares most folder names with its annotation."""
        named = Path(name.replace("\\", "/"))
        hints = {*annotation_file.parts, *named.parts}
        shared = {image: len(hints & set(image.parts)) for image in self._by_stem.get(named.stem.lower(), [])}
        best = [image for image, count in shared.items() if count == max(shared.values())]
        if len(best) > 1:
            raise InputError(annotation_file, f"{name} could be {best[0]} or {best[1]}", "Keep one of the two")
        return best[0] if best else None


def _annotations(files: Sequence[Path]) -> Iterator[tuple[Path, Annotation]]:
    for file in files:
        read = read_xml if file.suffix.lower() == ".xml" else read_json
        for annotation in read(file):
            yield file, annotation


def _yolo_annotations(
    text_files: Sequence[Path], images: _Images, all_files: Sequence[Path]
) -> Iterator[tuple[Path, Annotation]]:
    """A text file holds YOLO boxes if an image has its stem."""
    class_names = _class_names(all_files)
    for file in text_files:
        image = images.find(file.name, file)
        if image is not None:
            for annotation in read_yolo(file, image_size(image), class_names):
                yield file, annotation


def _class_names(files: Sequence[Path]) -> dict[int, str]:
    """YOLO's classes by number."""
    file = next((file for file in files if file.name.lower() in _CLASS_LISTS), None)
    if file is None:
        return {}
    if file.suffix.lower() == ".yaml":
        names = read_mapping(file).get("names", [])
    else:
        names = read_text(file).strip().splitlines()
    numbered = names.items() if isinstance(names, dict) else enumerate(names)
    return {number: str(name) for number, name in numbered if name not in (None, "")}


def _by_image(found: Sequence[tuple[Path, Annotation]], images: _Images, origin: Path) -> dict[Path, list[Box]]:
    frames, missing = {}, []
    for file, annotation in found:
        image = images.find(annotation.image_name, file)
        if image is None:
            missing.append(annotation.image_name)
        else:
            frames[image] = [box for box in _as_shown(annotation, image, file) if box.name not in _NOT_OBJECTS]
    if not frames:
        cause = f"no annotated image is here, such as that of {missing[0]}"
        raise InputError(origin, cause, "Name the folder that holds both")
    if missing:
        log.warning("Skipped %d annotations whose images are missing, such as %s.", len(missing), missing[0])
    return {image: frames[image] for image in natural_order(frames)}


def _as_shown(annotation: Annotation, image: Path, file: Path) -> list[Box]:
    """The boxes in the pixels of the image as it is read, which is turned as its EXIF tag says.

    Some labelling tools ignore that tag. The size that they state gives them away.
    """
    stated = annotation.image_size
    if stated is None:
        return annotation.boxes
    shown = image_size(image)
    if stated == shown:
        return annotation.boxes
    with Image.open(image) as opened:
        orientation = opened.getexif().get(ExifTags.Base.Orientation)
    if stated != shown[::-1] or orientation not in _REVERSED_AFTER_EXCHANGE:
        cause = f"its boxes were drawn on {stated[0]}x{stated[1]} pixels, but {image} has {shown[0]}x{shown[1]}"
        raise InputError(file, cause, "Use the image that was labelled, or correct the stated size")
    return [_exchanged(box, shown, *_REVERSED_AFTER_EXCHANGE[orientation]) for box in annotation.boxes]


def _exchanged(box: Box, size: Size, reverse_x: bool, reverse_y: bool) -> Box:
    """A box after its image's axes were exchanged, which gave it this size."""
    width, height = box.height, box.width
    x = size[0] - box.y - width if reverse_x else box.y
    y = size[1] - box.x - height if reverse_y else box.x
    return Box(box.name, x, y, width, height)
