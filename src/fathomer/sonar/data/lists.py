"""Pairs that someone else drew, as a CSV list of images."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.io.csv_files import Header, Row, read_table
from fathomer.io.files import child_named
from fathomer.io.image_files import ImageFiles
from fathomer.sonar.data.boxes import class_key
from fathomer.sonar.data.pairs import BACKGROUND, MATCH, OTHER_CLASS, UNKNOWN, PairSet
from fathomer.sonar.patches import as_patches, cut


def _side_columns(letter: str, number: int) -> dict[str, list[str]]:
    """The columns of one side of a pair, each with its other spellings."""
    words = {
        "frame": ("frame", "image", "img", "patch", "file", "path"),
        "x": ("x", "cx", "centre_x", "center_x"),
        "y": ("y", "cy", "centre_y", "center_y"),
    }
    columns = {
        f"{column}_{letter}": [
            spelling for word in spellings for spelling in (f"{word}_{letter}", f"{letter}_{word}", f"{word}{number}")
        ]
        for column, spellings in words.items()
    }
    columns[f"frame_{letter}"].append(letter)
    return columns


_COLUMNS = {**_side_columns("a", 1), **_side_columns("b", 2), "label": ["match", "is_match"], "kind": []}
_UNITS = {column: {"px": 1.0} for column in ("x_a", "y_a", "x_b", "y_b")}
# A word in a heading that says where in an image a patch lies, or how large it is. It may name a side too.
_PLACE_WORD = re.compile(
    r"(?:[cp]?[xy]|[uvwhj]|[xy](?:min|max|pos|c)|pos|position|coord|coordinates?|centre|center|col|column|left|top"
    r"|width|height|size|window|b?box|roi|loc|location|offset|pixel)[ab]?"
)
_LABELS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "yes"), True),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "no"), False),
}
_NEGATIVE_KINDS = {"other-class": OTHER_CLASS, "background": BACKGROUND}
_IMAGE_FOLDERS = ("images", "frames", "patches")


class _Window(NamedTuple):
    image_name: str
    centre: tuple[float, float] | None  # None for the whole image


def read_pair_list(path: Path) -> PairSet:
    """A CSV of two images and a label a row; with x and y columns, the patches are windows centred there.

    Images lie beside the list or in a folder named images. Patches are ordered by image.
    """
    rows = read_table(path, _COLUMNS, ("frame_a", "frame_b", "label"), units=_UNITS)
    _refuse_unread_places(rows[0].header)
    ends = [(_window(row, "a"), _window(row, "b")) for row in rows]
    kinds = np.array([_kind(row) for row in rows])

    by_image: dict[str, dict[_Window, Row]] = defaultdict(dict)  # each window with the first row that names it
    for row, windows in zip(rows, ends, strict=True):
        for window in windows:
            by_image[window.image_name].setdefault(window, row)
    in_order = [window for of_image in by_image.values() for window in of_image]
    numbers = {window: number for number, window in enumerate(in_order)}
    pairs = np.array([(numbers[a], numbers[b]) for a, b in ends])
    return PairSet.from_matches(_cut_windows(path.parent, by_image), pairs, kinds)


def _refuse_unread_places(header: Header) -> None:
    """Ignoring such a column would score other patches than those that the list means."""
    for heading in header.unread:
        words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", heading).lower())
        if any(_PLACE_WORD.fullmatch(word) for word in words):
            cause = f"the column {heading!r} seems to give a patch's place or size, and is not understood"
            remedy = "Give the centres of 96x96 windows as x_a, y_a, x_b and y_b, and remove that column"
            raise InputError(header.path, cause, remedy)


def _window(row: Row, side: str) -> _Window:
    x, y = f"x_{side}", f"y_{side}"
    has_centre = row.cells.get(x) or row.cells.get(y)
    return _Window(row.text(f"frame_{side}"), (row.number(x), row.number(y)) if has_centre else None)


def _kind(row: Row) -> int:
    label = row.text("label").lower()
    if label not in _LABELS:
        raise row.error(f"the label is {label!r}", "Write 1 for a match and 0 otherwise")
    if _LABELS[label]:
        return MATCH
    return _NEGATIVE_KINDS.get(class_key(row.cells.get("kind", "")), UNKNOWN)


def _cut_windows(folder: Path, by_image: dict[str, dict[_Window, Row]]) -> Array:
    folders = [folder, child_named(folder, *_IMAGE_FOLDERS) or folder]
    first_rows = [next(iter(windows.values())) for windows in by_image.values()]
    files = [_image_file(name, folders, row) for name, row in zip(by_image, first_rows, strict=True)]
    images = ImageFiles(files, grey=True).read(range(len(files)))
    patches = []
    for file, first_row, image, windows in zip(files, first_rows, images, by_image.values(), strict=True):
        if image is None:
            raise first_row.error(f"the image {file} cannot be read", "Replace it, or remove its pairs")
        patches.append(as_patches([_cut(image, window, row) for window, row in windows.items()]))
    return np.concatenate(patches)


def _image_file(name: str, folders: list[Path], row: Row) -> Path:
    for folder in folders:
        file = folder / name.replace("\\", "/")
        if file.is_file():
            return file
    raise row.error(f"there is no image {name}", "Put it beside the list, or in images/")


def _cut(image: Array, window: _Window, row: Row) -> Array:
    if window.centre is None:
        return image
    x, y = window.centre
    if not (0 <= x <= image.shape[1] and 0 <= y <= image.shape[0]):
        raise row.error(f"the centre {window.centre} is outside {window.image_name}")
    return cut(image, x, y)
