"""Validated configuration, and how layers of it combine."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from fathomer.core.errors import InputError


def _key(key: object) -> str:
    return str(key).strip().lower().replace("-", "_").replace(" ", "_")


class Settings(BaseModel):
    """Immutable settings. Keys may be typed in any case, with hyphens; unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _plain_keys(cls, values: Any) -> Any:
        return {_key(key): value for key, value in values.items()} if isinstance(values, Mapping) else values

    @classmethod
    def parse(cls, values: Any, origin: object) -> Self:
        """Validate `values`, blaming `origin` for what is wrong with them."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, fault['loc'])) or 'settings'}: "
                + ("unknown key" if fault["type"] == "extra_forbidden" else fault["msg"])
                for fault in error.errors()[:5]
            )
            raise InputError(origin, "; ".join(faults), "Correct these values") from None


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Nested mappings combined key by key; later layers win."""
    result: dict[str, Any] = {}
    for layer in layers:
        for raw_key, value in layer.items():
            key = _key(raw_key)
            if isinstance(value, Mapping):
                below = result.get(key)
                value = merged(below if isinstance(below, Mapping) else {}, value)
            result[key] = value
    return result


def picked(options: Mapping[str, Any], *groups: type) -> list[Any]:
    """Keyword arguments sorted into one dictionary for each TypedDict; one that none has is an error."""
    if unknown := set(options).difference(*(group.__annotations__ for group in groups)):
        raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
    return [{name: value for name, value in options.items() if name in group.__annotations__} for group in groups]


def integers(value: str | Sequence[int], option: str, form: str) -> tuple[int, ...]:
    """The whole numbers in an option such as "640x480", as many as `form` shows."""
    separator = r"\s*[x,:+\N{MULTIPLICATION SIGN}]\s*|\s+"
    parts = re.split(separator, value.strip().lower()) if isinstance(value, str) else list(map(str, value))
    if (
        len(parts) != len(re.findall("[A-Z]", form))
        or not all(map(str.isdecimal, parts))
        or min(map(int, parts[-2:])) < 8
    ):
        raise InputError(f"{option} {value}", "not understood", f"Write {form} in pixels")
    return tuple(map(int, parts))
