"""What can be done with a model of any kind: describing it, and exporting it.

A new kind of model is one module here that offers what `Task` lists, and one line in `TASKS`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from fathomer.core.arrays import PathLike, as_paths
from fathomer.core.errors import InputError
from fathomer.io.files import existing
from fathomer.io.results import Results, result_file
from fathomer.runtime.bundled import model_path
from fathomer.runtime.model_folder import ModelFolder
from fathomer.tasks import one_eye, sonar_matching, two_eyes

if TYPE_CHECKING:
    from torch import nn

    from fathomer.runtime.export import Export, Exportable


class Task(Protocol):
    """One kind of model. Its module imports what is slow only inside these functions, so that `info` is quick."""

    def describe(self, folder: ModelFolder) -> dict[str, Any]:
        """What `info` shows besides the facts that every model has."""

    def load_network(self, folder: ModelFolder) -> "nn.Module":
        """The stored network, in PyTorch."""

    def exportable(self, folders: Sequence[ModelFolder], data: Path | None) -> "Exportable":
        """A model or an ensemble as one module, with samples to check it on, from `data` if that is given."""


TASKS: dict[str, Task] = {
    "depth": one_eye,
    "stereo": two_eyes,
    "sonar": sonar_matching,
}
"""By the `task` in a model's manifest."""


def info(model: PathLike, wiring: PathLike | None = None, overwrite: bool = False) -> dict[str, Any]:
    """A model's size, cost, calibration and training. With `wiring`, draw its blocks to that PNG file.

    >>> info("bundled")["task"]
    'sonar'
    """
    folder = ModelFolder.open(model_path(model))
    manifest = folder.manifest
    if wiring is not None:
        _draw_wiring(folder, Path(wiring), overwrite)
    return {
        **manifest.model_dump(include={"format_version", "task", "preset", "parameters"}),
        **TASKS[manifest.task].describe(folder),
        "wired_blocks": len(manifest.wirings),
        "training": manifest.training,
    }


def _draw_wiring(folder: ModelFolder, path: Path, overwrite: bool) -> None:
    if not folder.manifest.wirings or path.suffix.lower() != ".png":
        raise InputError(path, "drawing needs a wired model and a .png file", "Correct one of them")
    # Each name is a kind by itself, so that one drawing never makes another stale. No model file is a PNG.
    with Results(path.parent, f"wiring {path.stem}", inputs=[], files=[path.name], overwrite=overwrite) as results:
        from fathomer.io.images import write_image
        from fathomer.nn.drawing import wiring_picture

        picture = wiring_picture(TASKS[folder.manifest.task].load_network(folder))
        with results.file(path.name) as scratch:
            write_image(scratch, picture)


def export(
    models: PathLike | Sequence[PathLike],
    out: PathLike,
    data: PathLike | None = None,
    int8: bool = False,
    overwrite: bool = False,
) -> "Export":
    """Write one ONNX file for a model or an ensemble, and check it, on `data` if that is given."""
    first, *others = as_paths(models)
    folders = [ModelFolder.open(model_path(first))]
    task = folders[0].manifest.task
    folders += [ModelFolder.open(model_path(other), task) for other in others]
    if int8 and data is None:
        raise InputError("--int8", "its ranges are measured on your data", "Give --data")
    samples = None if data is None else existing(data)
    out = result_file(out, [samples, *(folder.path for folder in folders)], overwrite)

    from fathomer.runtime.export import write_export

    return write_export(TASKS[task].exportable(folders, samples), out, int8)
