"""Loading a model for a function that takes one of either kind."""

import os
from typing import TYPE_CHECKING, TypeAlias

from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.depth.inference.one_eye.model import DepthModel
from fathomer.runtime.bundled import model_path
from fathomer.runtime.engine import EngineName
from fathomer.runtime.model_folder import ModelFolder

if TYPE_CHECKING:  # importing the two-eye code would slow the start of every one-eye command
    from fathomer.depth.inference.two_eyes.model import StereoModel

Model: TypeAlias = "DepthModel | StereoModel"


def load_model(model: "Model | PathLike", engine: EngineName) -> Model:
    """A one-eye or a two-eye model, unless it is loaded already."""
    if isinstance(model, str | os.PathLike):
        folder = ModelFolder.open(model_path(model))
        if folder.manifest.task != "stereo":
            return DepthModel(folder.of_task("depth"), engine)
        from fathomer.depth.inference.two_eyes.model import StereoModel

        model = StereoModel(folder)
    if engine != "auto":
        cause = "it has no effect, since the model is loaded already or has no network"
        raise InputError("--engine", cause, "Leave it out")
    return model
