"""A calibration file's keys and values, whatever kind of file holds them."""

import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cv2
import numpy as np

from fathomer.core import limits
from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.io.documents import parse_document
from fathomer.io.files import existing_file, read_text

Entries = dict[str, Array | str]
"""Numbers or text by key. The keys of nested values are joined with dots, as in `cam0.intrinsics`."""

_NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|\.?nan|\.?inf)"
_BETWEEN_NUMBERS = r"[\s,;\[\]()\"']+"
_COMMENT = r"#|//|^\s*[;%]"
_MOST_KEYS = 10_000  # MATLAB's toolbox writes about a dozen for each view of the board
_MOST_NUMBERS = 1000  # larger arrays are rectification maps or the board's corners, and are left unread


def read_entries(path: Path) -> Entries:
    """All that a file holds. Nothing in it is unpickled or run."""
    suffix = path.suffix.lower()
    if suffix in (".pkl", ".pickle", ".p"):
        cause = "a pickle can run any code, so it is not opened"
        raise InputError(path, cause, "Save the matrices with numpy.savez, or pass Calibration.from_matrices")
    try:
        entries = entries_of(_LOADERS.get(suffix, _load_text)(path))
    except RecursionError:
        raise _too_deep(path) from None
    if len(entries) > _MOST_KEYS:
        raise InputError(path, f"it has more than the limit of {_MOST_KEYS:,} keys", "Check that it is the right file")
    return entries


def entries_of(document: Any) -> Entries:
    """Nested mappings, lists and arrays as entries.

    >>> entries_of({"left": {"size": [640, 480], "model": "radtan"}})
    {'left.size': array([640., 480.]), 'left.model': 'radtan'}
    """
    return _join_numbered(dict(_flatten(document, "")))


def _flatten(value: Any, key: str) -> Iterator[tuple[str, Array | str]]:
    if isinstance(value, Mapping):
        children = {str(name).lower(): child for name, child in value.items()}
        is_matrix = "data" in children and not isinstance(children["data"], Mapping)  # as OpenCV and ROS write one
        if is_matrix:
            yield from _flatten(children["data"], key)
        else:
            for name, child in value.items():
                yield from _flatten(child, f"{key}.{name}" if key else str(name))
    elif isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
        yield from _flatten(dict(enumerate(value)), key)
    elif value is not None:
        yield from _leaf(value, key)


def _leaf(value: Any, key: str) -> Iterator[tuple[str, Array | str]]:
    text = str(value.tolist() if isinstance(value, np.ndarray) else value).strip()
    length = re.fullmatch(r"(.*\d) ?(mm|cm|m)", text)
    if length and _numbers(length[1]) is not None:
        key, text = f"{key} {length[2]}", length[1]
    numbers = _numbers(text)
    yield key, text if numbers is None else numbers


def _numbers(text: str) -> Array | None:
    """The numbers in text that holds nothing else. Lines of equal length make a matrix."""
    lines = text.replace("\N{MINUS SIGN}", "-").lower().splitlines()
    rows = [re.sub(_BETWEEN_NUMBERS, " ", line).split() for line in lines]
    rows = [row for row in rows if row]
    words = [word for row in rows for word in row]
    if not all(re.fullmatch(_NUMBER, word) for word in words):
        return None
    numbers = np.array([float(re.sub(r"\.(?=nan|inf)", "", word)) for word in words])
    is_matrix = len(rows) > 1 and len(set(map(len, rows))) == 1
    return numbers.reshape(len(rows), -1) if is_matrix else numbers


def _join_numbered(entries: Entries) -> Entries:
    """Single numbers under keys such as `T_0`, `T_1` and `T_2`, as one vector `T`."""
    joined = dict(entries)
    for stem in [key.removesuffix("_0") for key in entries if key.endswith("_0")]:
        keys: list[str] = []
        while _is_one_number(entries.get(f"{stem}_{len(keys)}")):
            keys.append(f"{stem}_{len(keys)}")
        if len(keys) > 2:  # two are one value for each camera
            joined[stem] = np.concatenate([joined.pop(key) for key in keys])
    return joined


def _is_one_number(value: Array | str | None) -> bool:
    return isinstance(value, np.ndarray) and value.size == 1


def _too_deep(path: Path) -> InputError:
    return InputError(path, f"nested deeper than {limits.NESTING} levels", "Check that it is the right file")


def _twice(path: Path, key: str) -> InputError:
    return InputError(path, f"{key} is given twice", "Keep one of them")


def _load_markup(path: Path) -> Any:
    """YAML, JSON, TOML or XML. OpenCV writes dialects of these that only it reads in full."""
    text = read_text(path)
    if re.search(r"opencv[-_](?:storage|matrix|nd-matrix)|%YAML:", text):
        return _load_opencv(text, path)
    if path.suffix.lower() != ".xml":
        return parse_document(text, path)
    try:
        return _xml_value(ElementTree.fromstring(text.strip()))
    except ElementTree.ParseError as error:
        raise InputError(path, f"cannot be parsed ({error})", "Correct the file") from None


def _xml_value(element: ElementTree.Element) -> Any:
    return {child.tag: _xml_value(child) for child in element} if len(element) else element.text


def _load_opencv(text: str, path: Path) -> Any:
    # OpenCV's parser has no limit of its own, and overflows the stack.
    marks = re.findall(r"</|[\[\]{}]|<\w", text)
    depths = accumulate(-1 if mark in ("</", "]", "}") else 1 for mark in marks)
    if max(depths, default=0) > limits.NESTING or re.search(rf"(?:\b\w+: +|- +){{{limits.NESTING}}}", text):
        raise _too_deep(path)
    text = text.strip().expandtabs(4) + "\n"
    if not text.startswith(("<", "{")):  # OpenCV knows YAML by its first line, which people move or delete
        text = "%YAML:1.0\n" + re.sub(r"(?m)^ *%YAML.*$", "", text)
    try:
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        return _opencv_value(storage.root(), path)
    except (cv2.error, SystemError, UnicodeError) as error:
        reason = re.search(r"\(\d+\): ([^'\n]+)", str(error.__cause__ or error))
        cause = f"OpenCV cannot parse it ({reason[1] if reason else 'it is not in its format'})"
        raise InputError(path, cause, "Correct the file, with points for decimals") from None


def _opencv_value(node: Any, path: Path) -> Any:
    if node.isMap():
        counts = Counter(node.keys())
        for key, count in counts.items():
            if count > 1:
                raise _twice(path, key)
        return {key: _opencv_value(node.getNode(key), path) for key in counts}
    if node.isSeq():
        if node.size() > _MOST_NUMBERS:
            return None
        return [_opencv_value(node.at(index), path) for index in range(node.size())]
    if node.isString():
        return node.string()
    return None if node.isNone() else node.real()


def _load_text(path: Path) -> dict[str, str]:
    """INI and its looser kin: `key = value` or `key: value`, or a name with rows of numbers below it."""
    document: dict[str, str] = {}
    for key, lines in _text_records(read_text(path)):
        value = "\n".join(lines).strip()
        if value and document.setdefault(key, value).split() != value.split():
            raise _twice(path, key)
    return document


def _text_records(text: str) -> list[tuple[str, list[str]]]:
    """Each key, with the lines of its value. Rows of numbers that follow no key have their section's name alone."""
    records: list[tuple[str, list[str]]] = []
    section = ""
    takes_rows = False
    for full_line in text.splitlines():
        line = re.split(_COMMENT, full_line)[0].strip()
        if not line:
            continue
        if _numbers(line) is not None:
            if not takes_rows:
                records.append((section, []))
            records[-1][1].append(line)
            takes_rows = True
        elif line.startswith("[") and line.endswith("]"):
            section, takes_rows = line[1:-1] + ".", False
        else:
            key, _, value = re.sub("[:=]", "=", line, count=1).partition("=")
            records.append((section + key.strip(), [value]))
            takes_rows = _numbers(value) is not None
    return records


def _load_numpy(path: Path) -> dict[str, Array]:
    """An archive of named arrays, or one array that its file names."""
    try:
        if path.suffix.lower() == ".npy":
            array = np.lib.format.open_memmap(existing_file(path), "r")
            return {path.stem: array} if array.size <= _MOST_NUMBERS else {}
        with zipfile.ZipFile(existing_file(path)) as archive:
            members = [member for member in archive.infolist() if member.file_size <= 8 * _MOST_NUMBERS]
            arrays = {Path(member.filename).stem: _plain_array(archive, member) for member in members}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error):
        cause = "not a whole NumPy file of plain numbers"
        raise InputError(path, cause, "Save each matrix under its own name with numpy.savez") from None
    return {name: array for name, array in arrays.items() if array is not None}


def _plain_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array | None:
    """None for an array of Python objects, which only a pickle can hold."""
    with archive.open(member) as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except ValueError:
            return None


def _load_matlab(path: Path) -> dict[str, Any]:
    from scipy.io import matlab

    try:
        variables = matlab.whosmat(existing_file(path))
        names = [name for name, shape, _ in variables if np.prod(shape) <= _MOST_NUMBERS]
        document = matlab.loadmat(path, variable_names=names, simplify_cells=True)
    except (matlab.MatReadError, NotImplementedError, ValueError, TypeError, IndexError, OSError, zlib.error):
        cause = "not a MATLAB file of plain matrices in version 7 or earlier"
        raise InputError(path, cause, "In MATLAB, convert objects with toStruct, and save with -v7") from None
    return {name: value for name, value in document.items() if not name.startswith("__")}


_LOADERS: dict[str, Callable[[Path], Any]] = {
    **dict.fromkeys((".yaml", ".yml", ".json", ".toml", ".xml"), _load_markup),
    **dict.fromkeys((".txt", ".ini", ".conf", ".4x4"), _load_text),
    **dict.fromkeys((".npz", ".npy"), _load_numpy),
    ".mat": _load_matlab,
}
SUFFIXES = frozenset(_LOADERS)
"""Of the files in a folder that may be calibrations. A file that is named outright may have any, and is then text."""
