"""Groups of options, each declared once for Python's keywords, the command line and configuration files."""

import os
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, Self, TypeVar

from pydantic import ConfigDict, Field

from fathomer.core.errors import InputError, UnknownOptionError
from fathomer.core.settings import Settings

Group = TypeVar("Group", bound="Options")


def option(default: Any = None, *, help: str, flag: str | None = None, parsed_as: Any = None, **limits: Any) -> Any:
    """A field of `Options` that the command line offers too.

    `flag` is needed only where it is not the field's name with hyphens. `parsed_as` is the type that the command
    line reads, where Python may pass more than that. `limits` are pydantic's, such as `gt=0`.
    """
    return Field(default, description=help, json_schema_extra={"flag": flag, "parsed_as": parsed_as}, **limits)


class Options(Settings):
    """A group of options. A function that takes several groups declares a class that inherits them all.

    A module that declares a group is loaded by every command, so it must import nothing slow, such as OpenCV.

    >>> class Geometry(Options):
    ...     fov_deg: float | None = option(help="The field of view.", flag="--fov", gt=0)
    >>> Geometry.of({"fov_deg": 130}).fov_deg
    130.0
    >>> Geometry.of({"fov_dge": 130})
    Traceback (most recent call last):
    fathomer.core.errors.UnknownOptionError: fov_dge: there is no such option here. Use fov_deg, or leave it out.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """From a function's keyword arguments. None counts as left out."""
        values = {}
        for name, value in keywords.items():
            if name not in cls.model_fields:
                known = get_close_matches(name, cls.model_fields, n=1) or cls.model_fields
                raise UnknownOptionError(
                    name, "there is no such option here", f"Use {', '.join(known)}, or leave it out"
                )
            if value is not None:
                values[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
        return cls.parse(values, "the options")

    def given(self) -> dict[str, Any]:
        """The options that were stated, as keyword arguments."""
        return {name: value for name, value in self if name in self.model_fields_set and value is not None}

    def as_group(self, group: type[Group]) -> Group:
        """Those of these options that another group has, as that group."""
        return group.of({name: value for name, value in self.given().items() if name in group.model_fields})

    def updated(self, **changes: Any) -> Self:
        """A copy with some options changed. None takes one away."""
        return self.of(self.given() | changes)

    def refuse(self, names: Iterable[str], because: str) -> None:
        """Raise an error if any of these options was stated, since it would have no effect.

        A switch that was turned off, as it is by default, asks for nothing and passes.
        """
        given, fields = self.given(), type(self).model_fields
        unused = [name for name in names if name in given and not (given[name] is fields[name].default is False)]
        if unused:
            raise InputError(
                ", ".join(map(self.spelling, unused)), f"it has no effect, since {because}", "Leave it out"
            )

    @classmethod
    def command_line_form(cls, name: str) -> tuple[str, Any] | None:
        """An option's flag and the type that it is parsed as, if that is stated. None if it is for Python alone."""
        declared = cls.model_fields[name].json_schema_extra
        if not isinstance(declared, dict):
            return None
        return str(declared["flag"] or "--" + name.replace("_", "-")), declared["parsed_as"]

    @classmethod
    def spelling(cls, key: str) -> str:
        """An option under both of its names, such as "--fov (fov_deg)"."""
        name = key.partition(".")[0]
        form = cls.command_line_form(name) if name in cls.model_fields else None
        return key if form is None else f"{form[0]} ({name})"


class FrameSelection(Options):
    """The option that every source of frames has."""

    frames: str | slice | None = option(help="Frames by position, as a Python slice: A:B or A:B:STEP.", parsed_as=str)
