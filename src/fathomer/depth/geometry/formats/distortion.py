"""The lenses in a calibration: their coefficients, and the model that these belong to."""

import re
from typing import NamedTuple

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.core.names import plain
from fathomer.depth.geometry.formats.facts import LEFT, RIGHT, Facts
from fathomer.depth.geometry.lenses import COEFFICIENT_COUNTS, LensModel

_MODEL_NAMES: dict[str, LensModel] = {
    **dict.fromkeys(("standard", "plumbbob", "rationalpolynomial", "radtan", "radialtangential"), "standard"),
    **dict.fromkeys(("brownconrady", "brown", "opencv", "fullopencv", "perspective", "none"), "standard"),
    **dict.fromkeys(("fisheye", "opencvfisheye", "equidistant", "equi"), "fisheye"),
    **dict.fromkeys(("kannalabrandt", "kannalabrandt8", "kb4"), "fisheye"),
}
_OTHER_PROJECTIONS = ("omni", "eucm", "ucm", "ds", "doublesphere", "mei", "scaramuzza")
_STANDARD_ORDER = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_FISHEYE_ORDER = ("k1", "k2", "k3", "k4")
_COMES_WITH = {"k2": "k1", "k3": "k2", "p1": "k2", "p2": "p1"}  # where the second is missing, it was lost
_DISTORTION_WORDS = re.compile("dist(?!ance)|coef|radial|tangential|kappa")
_LARGEST_COEFFICIENT = 100.0  # larger numbers are pixels, as in a region of interest
_LARGEST_TANGENTIAL = 0.05  # real lenses stay under 0.02
_LOWEST_FISHEYE_K1 = -0.25  # an orthographic lens, which squeezes its rim to nothing, has -1/6


class Lenses(NamedTuple):
    """Both eyes' distortion."""

    coefficients: tuple[Array, Array]
    models: list[LensModel]  # those that the coefficients can belong to, the likeliest first
    is_open: bool  # whether that order is a mere guess


def read_lenses(facts: Facts, origin: object) -> Lenses:
    """The distortion of two raw cameras. It is taken for zero only if nothing in the files could be it."""
    left, right = read_distortion(facts, LEFT), read_distortion(facts, RIGHT)
    if left is None or right is None:
        _refuse_unread_distortion(facts, origin, has_one=left is not None or right is not None)
        left = right = np.zeros(5)
    stated = _stated_model(facts, origin)
    if stated is None and tuple(_named_coefficients(facts, LEFT)) == _FISHEYE_ORDER:
        stated = "fisheye"  # the standard model has no k4 without p1 and p2
    if stated == "fisheye":
        return Lenses((_without_padding(left), _without_padding(right)), [stated], is_open=False)
    if stated == "standard" or (len(left), len(right)) != (4, 4):
        return Lenses((left, right), ["standard"], is_open=False)

    # Four numbers are cv2.fisheye's k1 to k4, or the standard k1, k2, p1 and p2. Some values rule one of these out.
    both = np.array([left, right])
    if np.abs(both[:, 2:]).max() > _LARGEST_TANGENTIAL:
        return Lenses((left, right), ["fisheye", "standard"], is_open=False)
    is_standard = not both.any() or both[:, 0].max() < _LOWEST_FISHEYE_K1
    return Lenses((left, right), ["standard", "fisheye"], is_open=not is_standard)


def is_undistorted(facts: Facts, origin: object) -> bool:
    """Whether all coefficients are zero. If there are none, nothing else in the files may look like them."""
    stated = [values for values in (read_distortion(facts, LEFT), read_distortion(facts, RIGHT)) if values is not None]
    if not stated:
        _refuse_unread_distortion(facts, origin, has_one=False)
    return not any(values.any() for values in stated)


def read_distortion(facts: Facts, eye: int) -> Array | None:
    """One camera's coefficients in OpenCV's order; None if none are stated."""
    for whose in (eye, None):
        coefficients = facts.numbers("distortion", whose)
        if coefficients is not None:
            return coefficients
        radial, tangential = facts.numbers("radial", whose), facts.numbers("tangential", whose)
        if radial is not None:
            k1, k2, k3 = [*radial, 0.0][:3]
            p1, p2 = (0.0, 0.0) if tangential is None else tangential
            return np.array([k1, k2, p1, p2, k3])
        named = _named_coefficients(facts, whose)
        if named:
            order = _FISHEYE_ORDER if tuple(named) == _FISHEYE_ORDER else _STANDARD_ORDER
            return np.array([named.get(name, 0.0) for name in order])
    return None


def _named_coefficients(facts: Facts, eye: int | None) -> dict[str, float]:
    values = {name: facts.numbers(name, eye) for name in _STANDARD_ORDER}
    named = {name: float(value[0]) for name, value in values.items() if value is not None}
    for later, earlier in _COMES_WITH.items():
        fact = facts.get(later, eye)
        if fact is not None and earlier not in named:
            raise InputError(fact.origin, f"it has {fact.key} but no {earlier} beside it", f"Add {earlier}")
    return named


def _without_padding(coefficients: Array) -> Array:
    """Some tools store a fisheye's four coefficients in a longer array."""
    return coefficients if coefficients[4:].any() else coefficients[:4]


def _stated_model(facts: Facts, origin: object) -> LensModel | None:
    lens, camera = facts.text("lens model", LEFT, None), facts.text("camera model", LEFT, None)
    unsupported = camera if camera in _OTHER_PROJECTIONS else None
    xi = facts.numbers("mirror parameter", LEFT, None)
    if xi is not None and xi.any():
        unsupported = "omnidirectional"
    if lens and lens not in _MODEL_NAMES:
        unsupported = lens
    if unsupported:
        remedy = "Calibrate with OpenCV's standard or fisheye model, as fathomer depth calibrate does"
        raise InputError(origin, f"the {unsupported} lens model is not supported", remedy)
    return _MODEL_NAMES.get(lens) or _MODEL_NAMES.get(camera)


def _refuse_unread_distortion(facts: Facts, origin: object, has_one: bool) -> None:
    suspects = [key for key, value in facts.others.items() if _may_be_distortion(key, value)]
    if suspects:
        cause = f"the lens distortion was not found, and {', '.join(suspects[:4])} may hold it"
        raise InputError(origin, cause, "Name each camera's coefficients D1 and D2, in OpenCV's order")
    if has_one:
        cause = "it states the lens distortion of only one camera"
        raise InputError(origin, cause, "Give both D1 and D2, and repeat --calibration for each of the rig's files")


def _may_be_distortion(key: str, value: Array | str) -> bool:
    if _DISTORTION_WORDS.search(plain(key)):
        return True
    if isinstance(value, str) or value.size not in COEFFICIENT_COUNTS["standard"]:
        return False
    return bool(0 < np.abs(value).max() < _LARGEST_COEFFICIENT)
