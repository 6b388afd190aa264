"""Each calibration file format, read into the same named parts.

The parts are OpenCV's: K1, D1, K2, D2, R and T for raw cameras; R1, R2, P1 and P2 for their rectification;
`size` and `rectified_size`. Lengths are in millimetres.
"""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.io.documents import parse_document
from fathomer.io.files import read_text

Parts = dict[str, Array]

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]?\b(?:nan|inf)\b", re.IGNORECASE)
_SHAPES = {"K": (3, 3), "R": (3, 3), "P": (3, 4), "T": (3,), "s": (2,), "r": (2,)}
_OPENCV_NAMES = {
    "K1": ("m1", "k1", "kl", "cameramatrix1", "cameramatrixl", "cameramatrixleft"),
    "K2": ("m2", "k2", "kr", "cameramatrix2", "cameramatrixr", "cameramatrixright"),
    "D1": ("d1", "dl", "distcoeffs1", "distcoeffsl", "distcoeffsleft"),
    "D2": ("d2", "dr", "distcoeffs2", "distcoeffsr", "distcoeffsright"),
    **{name: (name.lower(),) for name in ("R", "T", "R1", "R2", "P1", "P2")},
    "size": ("imagesize", "size"),
}


class _Values:
    """A file's values, by key in lower case without punctuation."""

    def __init__(self, path: Path, values: dict[str, Any]) -> None:
        self.path, self.values = (path, {re.sub(r"[\W_]", "", str(key).lower()): v for key, v in values.items()})

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def get(self, key: str, count: int | None = None) -> Array:
        if key not in self:
            raise InputError(self.path, f"{key} is missing", "Add it, or name the complete file")
        value = self.values[key]
        found = _numbers(str(value.get("data") if isinstance(value, dict) else value))
        if count is not None and len(found) != count:
            cause = f"{key} has {len(found)} numbers instead of {count}"
            raise InputError(self.path, cause, "Correct it, with points for decimals")
        return found

    def one(self, key: str, default: float | None = None) -> float:
        return default if default is not None and key not in self else float(self.get(key, 1)[0])

    def size(self, prefix: str = "") -> Parts:
        keys = prefix + "width", prefix + "height"
        return {"size": np.array([self.one(key) for key in keys])} if keys[0] in self else {}


def read_parts(path: Path) -> Parts:
    """What one file says about a rig."""
    text = read_text(path)
    values = _Values(path, _entries(text, path))
    if "cameramatrix" in values and "projectionmatrix" in values:
        parts = _ros(values)
    elif "camerafx" in values:
        parts = _orb_slam(values)
    elif "camera0f" in values:
        parts = _endovis(values)
    elif "prect02" in values:
        parts = _kitti(values)
    elif "cam0" in values and "baseline" in values:
        parts = _middlebury(values)
    else:
        parts = _opencv(values) or _bare_matrices(text, path)
    if not parts:
        raise InputError(
            path, "not a calibration in a known format", "See docs/formats.md, or give --focal-px and --baseline-mm"
        )
    return {name: _shaped(name, numbers, path) for name, numbers in parts.items()}


def _numbers(text: str) -> Array:
    return np.array([float(number) for number in _NUMBER.findall(text.replace("\N{MINUS SIGN}", "-"))])


def _entries(text: str, path: Path) -> dict[str, Any]:
    suffix = path.suffix.lower()
    if suffix == ".xml":
        try:
            return {item.tag: item.findtext("data") or item.text for item in ElementTree.fromstring(text.strip())}
        except ElementTree.ParseError as error:
            raise InputError(path, f"cannot be parsed ({error})", "Correct the file") from None
    if suffix in (".yaml", ".yml", ".json"):
        # OpenCV's first line is not valid YAML.
        document = parse_document(re.sub(r"(?m)^ *%YAML.*$", "", text), path)
        document = document.get("camera-calibration", document) if isinstance(document, dict) else None
        return document if isinstance(document, dict) else {}
    lines = (re.split("[:=]", re.split("//|#", line)[0], maxsplit=1) for line in text.splitlines())
    return {line[0]: line[1] for line in lines if len(line) == 2}


def _shaped(name: str, numbers: Array, path: Path) -> Array:
    if not (np.abs(numbers) < 1e9).all():
        raise InputError(path, f"{name} holds a value that is not a usable number", "Calibrate again")
    if name[0] == "D":
        if numbers.size not in (4, 5, 8, 12, 14):
            raise InputError(path, f"{name} has {numbers.size} distortion coefficients", "Give 4, 5, 8, 12 or 14")
        return numbers.ravel()
    if name == "R" and numbers.size == 3:
        return cv2.Rodrigues(numbers.ravel())[0]
    shape = _SHAPES[name[0]]
    if numbers.size != np.prod(shape):
        cause = f"{name} has {numbers.size} numbers instead of {np.prod(shape)}"
        raise InputError(path, cause, "Correct it, with points for decimals")
    matrix = numbers.reshape(shape)
    if name[0] == "K" and not (min(matrix[0, 0], matrix[1, 1]) > 0 and np.allclose(matrix[2], (0, 0, 1))):
        raise InputError(path, f"{name} is not a camera matrix", "Write its rows as fx 0 cx, 0 fy cy, 0 0 1")
    if name[0] == "R" and not np.allclose(matrix @ matrix.T, np.eye(3), atol=0.01):
        raise InputError(path, f"{name} is not a rotation", "Correct it")
    if name.endswith("size") and matrix.min() < 8:
        raise InputError(path, "the image size is too small", "Correct it")
    return matrix


def camera_matrix(fx: float, fy: float, cx: float, cy: float) -> Array:
    """A 3 x 3 camera matrix."""
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)


def rectified_parts(matrix: Array, baseline_mm: float, offset_px: float = 0.0) -> Parts:
    """The two projection matrices of a rectified rig."""
    left = np.column_stack([matrix, np.zeros(3)])
    right = left.copy()
    right[0, 2:] += offset_px, -matrix[0, 0] * baseline_mm
    return {"P1": left, "P2": right}


def _opencv(values: _Values) -> Parts:
    parts = {name: values.get(key) for name, keys in _OPENCV_NAMES.items() for key in keys if key in values}
    return parts | values.size() | values.size("image") if set(parts) - {"size"} else {}


def _ros(values: _Values) -> Parts:
    model = str(values.values.get("distortionmodel", "plumb_bob")).lower()
    if model not in ("plumb_bob", "rational_polynomial"):
        raise InputError(
            values.path, f"the {model} lens model is not supported", "Calibrate with fathomer depth calibrate"
        )
    projection = values.get("projectionmatrix", 12).reshape(3, 4) * (1, 1, 1, 1000)  # metres
    eye = 2 if projection[0, 3] else 1
    keys = {"K": "cameramatrix", "D": "distortioncoefficients", "R": "rectificationmatrix"}
    parts = {f"{name}{eye}": values.get(key) for name, key in keys.items()}
    return parts | {f"P{eye}": projection} | values.size("image")


def _orb_slam(values: _Values) -> Parts:
    matrix = camera_matrix(*(values.one(f"camera{name}") for name in ("fx", "fy", "cx", "cy")))
    if matrix[0, 0] <= 0 or any(values.one(f"camera{name}", 0.0) for name in ("k1", "k2", "p1", "p2")):
        raise InputError(values.path, "it does not describe a rectified rig", "Give both raw cameras' calibration")
    return rectified_parts(matrix, values.one("camerabf") / matrix[0, 0]) | values.size("camera")


def _endovis(values: _Values) -> Parts:
    parts = {"R": values.get("extrinsicomega", 3), "T": values.get("extrinsict", 3)}
    for eye in (0, 1):
        parts[f"K{eye + 1}"] = camera_matrix(*values.get(f"camera{eye}f", 2), *values.get(f"camera{eye}c", 2))
        parts[f"D{eye + 1}"] = values.get(f"camera{eye}k", 5)
    return parts | values.size()


def _kitti(values: _Values) -> Parts:
    """The colour pair, cameras 2 and 3, whose poses are given relative to camera 0 in metres."""
    parts = {f"P{eye}": values.get(f"prect0{eye + 1}", 12).reshape(3, 4) * (1, 1, 1, 1000) for eye in (1, 2)}
    parts |= {f"{name}{eye}": values.get(f"{name.lower()}0{eye + 1}") for name in "KD" for eye in (1, 2)}
    rotation = values.get("r03", 9).reshape(3, 3) @ values.get("r02", 9).reshape(3, 3).T
    translation = 1000 * (values.get("t03", 3) - rotation @ values.get("t02", 3))
    return parts | {"R": rotation, "T": translation, "size": values.get("s02"), "rectified_size": values.get("srect02")}


def _middlebury(values: _Values) -> Parts:
    matrix = values.get("cam0", 9).reshape(3, 3)
    return rectified_parts(matrix, values.one("baseline"), values.one("doffs")) | values.size()


def _bare_matrices(text: str, path: Path) -> Parts:
    """Rows of numbers, as in the Hamlyn and scikit-surgery files, whose names say what they hold."""
    lines = (line.split("#")[0] for line in text.splitlines())
    rows = [_numbers(line) for line in lines if _NUMBER.search(line) and not _NUMBER.sub("", line).strip(" \t,;[]")]
    if not rows:
        return {}
    numbers, name = np.concatenate(rows), path.name.lower()
    if "left" in name or "right" in name:
        eye = 1 if "left" in name else 2
        if "dist" in name:
            return {f"D{eye}": numbers}
        return {f"K{eye}": numbers[:9]} | ({f"D{eye}": numbers[9:]} if len(numbers) > 9 else {})
    if len(numbers) in (12, 16) and len(rows[0]) == 4:
        pose = numbers.reshape(-1, 4)
        return {"R": pose[:3, :3], "T": pose[:3, 3]}
    return {"R": numbers[:9], "T": numbers[9:]} if len(numbers) == 12 else {}
