"""What can be done with a model of either task: describing it, and exporting it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fathomer.core.arrays import PathLike, as_paths
from fathomer.core.errors import InputError
from fathomer.io.files import existing
from fathomer.io.results import result_file
from fathomer.runtime.model_folder import ModelFolder
from fathomer.sonar.bundle import model_path

if TYPE_CHECKING:
    from fathomer.runtime.export import Export


def info(model: PathLike, wiring: PathLike | None = None) -> dict[str, Any]:
    """A model's size, cost, calibration and training. With `wiring`, draw its blocks to that PNG file."""
    folder = ModelFolder.open(model_path(model))
    manifest, details = folder.manifest, folder.manifest.details
    facts = manifest.model_dump(include={"format_version", "task", "preset", "parameters"}) | {
        "flops": details["flops"]
    }
    if manifest.task == "depth":
        calibrations = [rig["calibration"] for rig in details["rigs"] if rig["calibration"]]
        facts["input_size"] = details["input_size"]
        facts["calibration"] = [
            {"size": one["size"], "raw": one["raw"] is not None, **one["rig"]} for one in calibrations
        ]
    if wiring is not None:
        _draw_wiring(folder, Path(wiring))
    return facts | {"wired_blocks": len(manifest.wirings), "training": manifest.training}


def _draw_wiring(folder: ModelFolder, path: Path) -> None:
    if not folder.manifest.wirings or path.suffix.lower() != ".png":
        raise InputError(path, "drawing needs a wired model and a .png file", "Correct one of them")
    from fathomer.depth.networks.network import DepthNetwork
    from fathomer.io.images import write_image
    from fathomer.nn.drawing import wiring_picture
    from fathomer.sonar.networks.build import load_network

    network = DepthNetwork.load(folder) if folder.manifest.task == "depth" else load_network(folder)
    write_image(path, wiring_picture(network))


def export(
    models: PathLike | Sequence[PathLike],
    out: PathLike,
    data: PathLike | None = None,
    int8: bool = False,
    overwrite: bool = False,
) -> "Export":
    """Write one ONNX file for a model or an ensemble, and check it, on `data` if that is given."""
    first, *others = map(model_path, as_paths(models))
    folders = [ModelFolder.open(first)]
    task = folders[0].manifest.task
    folders += [ModelFolder.open(other, task) for other in others]
    if int8 and data is None:
        raise InputError("--int8", "its ranges are measured on your data", "Give --data")
    out, source = (
        result_file(out, [*(folder.path for folder in folders), data], overwrite),
        None if data is None else existing(data),
    )
    from fathomer.depth.inference import export as depth_export
    from fathomer.runtime.export import write_export
    from fathomer.sonar.matching import export as sonar_export

    return write_export((depth_export if task == "depth" else sonar_export).exportable(folders, source), out, int8)
