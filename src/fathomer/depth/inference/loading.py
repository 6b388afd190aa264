"""Loading a model for a function that takes one of either kind."""

from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.depth.inference.folders import model_folder
from fathomer.depth.inference.model import DepthModel
from fathomer.depth.inference.stereo import StereoModel
from fathomer.runtime.engine import EngineName

Model = DepthModel | StereoModel


def load_model(model: Model | PathLike, engine: EngineName) -> Model:
    """A one-eye or a two-eye model, unless it is loaded already."""
    if not isinstance(model, Model):
        folder = model_folder(model)
        if folder.manifest.task != "stereo":
            return DepthModel(folder.of_task("depth"), engine)
        model = StereoModel(folder)
    if engine != "auto":
        cause = "it has no effect, since the model is loaded already or has no network"
        raise InputError("--engine", cause, "Leave it out")
    return model
