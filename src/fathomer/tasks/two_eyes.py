"""Models that give depth from both eyes. They are settings of a matching method, and hold no network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from fathomer.core.errors import InputError
from fathomer.runtime.model_folder import ModelFolder


def describe(folder: ModelFolder) -> dict[str, Any]:
    """The method's settings."""
    return {"settings": folder.manifest.config}


def load_network(folder: ModelFolder) -> NoReturn:
    """There is none."""
    raise InputError(folder.path, "a two-eye model has no network", "Run it with fathomer.load_stereo")


def exportable(folders: Sequence[ModelFolder], data: Path | None) -> NoReturn:
    """Without a network there is nothing to export."""
    load_network(folders[0])
