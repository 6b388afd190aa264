"""The names that users may give in place of a model folder, for the models that come with Fathomer."""

from pathlib import Path

from fathomer.core.arrays import PathLike

_PACKAGE = Path(__file__).parents[1]

BUNDLED_STEREO = "bundled-stereo"
BUNDLED_MODELS = {
    "bundled": _PACKAGE / "sonar" / "bundled" / "fast",
    BUNDLED_STEREO: _PACKAGE / "depth" / "bundled" / "stereo",
}


def model_path(model: PathLike) -> PathLike:
    """The folder of the model that a user names.

    >>> model_path("bundled-stereo").name, model_path("my-model")
    ('stereo', 'my-model')
    """
    return BUNDLED_MODELS.get(str(model), model)


def model_name(folder: Path) -> str:
    """What to call a model, without the rest of its path.

    >>> model_name(BUNDLED_MODELS["bundled"]), model_name(Path("runs/my-rig"))
    ('bundled', 'my-rig')
    """
    return next((name for name, path in BUNDLED_MODELS.items() if path == folder), folder.resolve().name)
