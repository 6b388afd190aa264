"""Validated configuration, and how layers of it combine."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from fathomer.core.errors import InputError

_MOST_FAULTS_LISTED = 5
_SMALLEST_SIDE_PX = 8


def _plain_keys(values: Mapping[Any, Any]) -> dict[str, Any]:
    """The same values, under keys in lower case with underscores."""
    plain: dict[str, Any] = {}
    for written, value in values.items():
        key = re.sub("[- ]", "_", str(written).strip().lower())
        if key in plain:
            raise InputError(f"the key {key}", "it is given twice, in two spellings", "Keep one")
        plain[key] = value
    return plain


def choices_of(annotation: Any) -> tuple[Any, ...]:
    """The values that a `Literal`, or an optional one, allows. Other types have none."""
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    members = [member for member in get_args(annotation) if get_origin(member) is Literal]
    return get_args(members[0]) if members else ()


@cache
def _choice_fields(settings: type[BaseModel]) -> set[str]:
    return {name for name, field in settings.model_fields.items() if choices_of(field.annotation)}


class Settings(BaseModel):
    """Immutable settings. Keys and choices may be typed in any letter case, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _plain_spelling(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        plain = _plain_keys(values)
        for name in _choice_fields(cls):
            if isinstance(plain.get(name), str):
                plain[name] = re.sub("[_ ]", "-", plain[name].strip().lower())
        return plain

    @classmethod
    def parse(cls, values: Any, origin: object) -> Self:
        """Validate `values`, blaming `origin` for what is wrong with them."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = [cls._describe_fault(fault) for fault in error.errors()[:_MOST_FAULTS_LISTED]]
            raise InputError(origin, "; ".join(faults), "Correct these values") from None

    @classmethod
    def spelling(cls, key: str) -> str:
        """What a message calls a key."""
        return key

    @classmethod
    def _describe_fault(cls, fault: Mapping[str, Any]) -> str:
        cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
        key = ".".join(str(part) for part in fault["loc"])
        return f"{cls.spelling(key)}: {cause}" if key else cause


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Nested mappings combined key by key. Later layers win.

    >>> merged({"training": {"steps": 5, "seed": 0}}, {"Training": {"seed": 1}})
    {'training': {'steps': 5, 'seed': 1}}
    """
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in _plain_keys(layer).items():
            if isinstance(value, Mapping):
                below = result.get(key)
                value = merged(below if isinstance(below, Mapping) else {}, value)
            result[key] = value
    return result


def integers(value: str | Sequence[int], option: str, form: str) -> tuple[int, ...]:
    """The whole numbers in an option, one for each capital letter of `form`. The last two are a size in pixels.

    >>> integers("640 x 480", "--calibration-size", "WxH")
    (640, 480)
    """
    if isinstance(value, str):
        parts = re.split(r"\s*[x,:+\N{MULTIPLICATION SIGN}]\s*|\s+", value.strip().lower())
    else:
        parts = [str(number) for number in value]
    if len(parts) == len(re.findall("[A-Z]", form)) and all(part.isdecimal() for part in parts):
        numbers = tuple(int(part) for part in parts)
        if min(numbers[-2:]) >= _SMALLEST_SIDE_PX:
            return numbers
    raise InputError(f"{option} {value}", "not understood", f"Write {form} in pixels")
