"""A one-eye model as one module, from a camera's frames to millimetres."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from fathomer.core.arrays import Array, size_of
from fathomer.core.errors import InputError
from fathomer.depth.data.capture import Capture
from fathomer.depth.data.overlay import Overlay
from fathomer.depth.data.simulation.footage import Eye, simulate_pairs
from fathomer.depth.details import Scale
from fathomer.depth.geometry.cameras import Pinhole, ray_image
from fathomer.depth.geometry.rectification import unrectify
from fathomer.depth.geometry.rig import Calibration
from fathomer.depth.inference.one_eye.model import DepthModel
from fathomer.depth.inference.one_eye.torch_ops import TorchOps
from fathomer.depth.inference.one_eye.view import View
from fathomer.depth.inference.options import PredictOptions
from fathomer.depth.inference.rules import Estimate, network_input, picture_maps, without_overlay
from fathomer.depth.inference.sources import OneEyeSource
from fathomer.io.images import resize
from fathomer.runtime.export import Exportable
from fathomer.runtime.graphs import GraphSpec
from fathomer.runtime.model_folder import SAMPLES, ModelFolder

_CHECKED_FRAMES = 12
_SIMULATED_SIZE = (320, 256)
_SIMULATED_CAMERA = Pinhole(focal_px=280, focal_y_px=280, centre_x_px=160, centre_y_px=128)


class StandaloneDepth(nn.Module):
    """B x H x W x 3 uint8 frames at any resolution of the rig, to the maps and the novelty of a `Prediction`."""

    def __init__(self, models: Sequence[DepthModel], calibration: Calibration | None, overlay: Overlay | None) -> None:
        super().__init__()
        self.graphs = nn.ModuleList(model.torch_module() for model in models)
        self.details = [model.details for model in models]
        self.calibration, self.overlay = calibration, overlay

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        ops = TorchOps()
        shown, hidden = without_overlay(image.permute(0, 3, 1, 2).float(), self.overlay, ops)
        small = network_input(shown, self.calibration, self.details[0].input_size, ops).permute(0, 2, 3, 1)
        estimates, novelties = [], []
        for graph, details in zip(self.graphs, self.details, strict=True):
            parallax, deviation, embedding = graph(small)
            if len(self.graphs) > 1:  # their maps may differ in size
                parallax = ops.interpolate(parallax, details.input_size)
                deviation = ops.interpolate(deviation, details.input_size)
            in_widths = Scale.of(self.calibration, details.reference_baseline_mm, width=1)
            estimates.append(Estimate.of_network(parallax, deviation, in_widths))
            if details.familiarity is None:
                novelties.append(torch.zeros_like(embedding[:, 0]))
            else:
                novelties.append(details.familiarity.novelty(embedding, embedding.new_tensor))

        mean, width = _mixture(estimates), image.shape[2]
        maps = picture_maps(Estimate(mean.disparity * width, mean.deviation * width), hidden, self.calibration, ops)
        novelty = torch.stack(novelties).amax(0)
        if maps.depth is None:
            return maps.disparity, maps.uncertainty, novelty
        return maps.depth, maps.uncertainty, maps.disparity, novelty


def _mixture(estimates: Sequence[Estimate]) -> Estimate:
    """An ensemble's mean. Its variance is that within the members plus that between them."""
    disparities = torch.stack([estimate.disparity for estimate in estimates])
    deviations = torch.stack([estimate.deviation for estimate in estimates])
    mean = disparities.mean(0)
    variance = (deviations.square() + (disparities - mean).square()).mean(0)
    return Estimate(mean, variance.sqrt())


def _samples(model: DepthModel, calibration: Calibration | None, data: Path | None) -> tuple[list[Array], str]:
    """Pictures as the rig's camera gives them, and where they are from."""
    if data is not None:
        source = OneEyeSource.open(data, PredictOptions())
        return [result.image for result in model.stream(source.samples(_CHECKED_FRAMES))], str(data)
    size = model.details.rigs[0].capture.picture_size
    stored = model.folder.path / SAMPLES
    if stored.exists():
        return [unrectify(image, calibration, size) for image in np.load(stored)], "held-out training frames"
    eye = Eye(ray_image(_SIMULATED_CAMERA, _SIMULATED_SIZE))
    return [resize(pair[0], size) for pair in simulate_pairs((eye, eye), 2, 1, 0)], "simulated frames"


def _shared_calibration(models: Sequence[DepthModel]) -> Calibration | None:
    calibrations = {rig.calibration for model in models for rig in model.details.rigs}
    input_sizes = {model.details.input_size for model in models}
    if len(calibrations) > 1 or len(input_sizes) > 1:
        raise InputError(
            models[0].folder.path,
            "one file serves one rig and one input size, and there are several",
            "Fine-tune on the one rig first: fathomer depth train DATA --from MODEL --steps 1",
        )
    return calibrations.pop()


def exportable(folders: Sequence[ModelFolder], data: Path | None) -> Exportable:
    """What `export` needs. Several models of one rig are averaged."""
    models = [DepthModel(folder, "torch") for folder in folders]
    calibration = _shared_calibration(models)
    overlays = [rig.overlay for model in models for rig in model.details.rigs if rig.overlay is not None]
    overlay = overlays[0] if overlays else None
    pictures, origin = _samples(models[0], calibration, data)
    map_names = ("disparity", "uncertainty") if calibration is None else ("depth", "uncertainty", "disparity")

    def difference(inputs: Sequence[Array], outputs: Sequence[Array]) -> float:
        picture = inputs[0][0]
        size = size_of(picture)
        view = View(Capture(eye_size=size), None if calibration is None else calibration.resized(size), overlay)
        expected = np.mean([model.predict_view(picture, view).disparity for model in models], axis=0)
        actual = outputs[map_names.index("disparity")][0]
        return float(np.nanmedian(np.abs(actual - expected)) / np.nanmedian(np.abs(expected)))

    spec = GraphSpec(
        module=StandaloneDepth(models, calibration, overlay).cpu(),
        inputs={"image": torch.from_numpy(np.stack([pictures[0], pictures[0]]))},
        outputs=(*map_names, "novelty"),
        free_axes={name: {1: "height", 2: "width"} for name in ("image", *map_names)},
    )
    metadata = {
        "calibration": None if calibration is None else calibration.model_dump(mode="json"),
        "unit": "px" if calibration is None else "mm",
    }
    batches = [(picture[None],) for picture in pictures]
    return Exportable(spec, metadata, batches, origin, difference, "median relative difference")
