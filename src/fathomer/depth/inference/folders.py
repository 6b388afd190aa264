"""Finding the model that a user names."""

from fathomer.core.arrays import PathLike
from fathomer.depth.two_eyes.settings import BUNDLED
from fathomer.runtime.model_folder import ModelFolder

BUNDLED_STEREO = "bundled-stereo"


def model_folder(path: PathLike) -> ModelFolder:
    """The model of any task in a folder, or the bundled two-eye one by its name."""
    return ModelFolder.open(BUNDLED if str(path) == BUNDLED_STEREO else path)
