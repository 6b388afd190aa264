"""A depth model as one module, from a camera's frames to millimetres."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.core.arrays import Array, Size, size_of
from fathomer.core.errors import InputError
from fathomer.depth.data.capture import Capture
from fathomer.depth.data.overlay import blank
from fathomer.depth.data.pairing import left_frames
from fathomer.depth.data.simulation import Eye, simulate_pairs
from fathomer.depth.details import Scale
from fathomer.depth.geometry.rig import Calibration, Pinhole, ray_image, rectifying_maps, unrectify, unrectifying_maps
from fathomer.depth.inference.model import DepthModel
from fathomer.depth.inference.view import View
from fathomer.depth.matching import BLACK_LEVEL
from fathomer.io.images import resize
from fathomer.io.sources import open_stream
from fathomer.nn.sampling import resize_inside_graph
from fathomer.runtime.export import Exportable
from fathomer.runtime.graphs import GraphSpec
from fathomer.runtime.model_folder import SAMPLES, ModelFolder

_FRAMES = 12


def _grid(positions: Array, size: Size) -> Tensor:
    """Pixel positions in an image of this size, as `grid_sample` takes them."""
    return torch.from_numpy(((2 * positions + 1) / size - 1).astype(np.float32))[None]


class StandaloneDepth(nn.Module):
    """B x H x W x 3 uint8 frames at any resolution of the rig, to the maps and the novelty of a `Prediction`."""

    def __init__(self, models: Sequence[DepthModel], calibration: Calibration | None, overlay: Array | None) -> None:
        super().__init__()
        self.shown = None if overlay is None else torch.from_numpy(overlay == 0).float()[None, None]
        self.familiarities = [model.details.familiarity for model in models]
        self.graphs = nn.ModuleList(model.torch_module() for model in models)
        self.size = models[0].details.input_size
        self.scales = [Scale.of(calibration, model.details.reference_baseline_mm, 1) for model in models]
        self.rig = calibration.resized((1, 1)).rig if calibration else None  # in widths, to fit any resolution
        self.raw: tuple[Tensor, Tensor, Tensor] | None = None
        if calibration is not None and calibration.raw is not None:
            small = calibration.resized(self.size)
            positions, ratio = unrectifying_maps(small, self.size)
            self.raw = (
                _grid(np.dstack(rectifying_maps(small, 0)), self.size),
                _grid(positions, self.size),
                torch.from_numpy(ratio),
            )

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        frames = image.permute(0, 3, 1, 2).float()
        count, _, height, width = frames.shape
        if self.shown is not None:
            frames = frames * functional.interpolate(self.shown, (height, width))
        # Through twice the size, to average as `resize` does; a frame that is small already passes unblurred.
        doubled = functional.interpolate(frames, (2 * self.size[1], 2 * self.size[0]), mode="bilinear")
        small = torch.where(
            torch.as_tensor(width >= 2 * self.size[0]),
            functional.avg_pool2d(doubled, 2),
            resize_inside_graph(frames, self.size),
        )
        if self.raw is not None:
            small = functional.grid_sample(small, self.raw[0].expand(count, -1, -1, -1), align_corners=False)
        members = [graph(small.round().permute(0, 2, 3, 1)) for graph in self.graphs]
        novelty = torch.stack(
            [
                known.novelty(embedding, embedding.new_tensor) if known else 0 * embedding[:, 0]
                for (_, _, embedding), known in zip(members, self.familiarities, strict=True)
            ]
        ).amax(0)
        pairs = [
            torch.stack([own * scale.gain_px - scale.offset_px, own * relative * scale.gain_px], 1)
            for (own, relative, _), scale in zip(members, self.scales, strict=True)
        ]
        disparities, deviations = torch.stack(
            [resize_inside_graph(pair, self.size) if len(pairs) > 1 else pair for pair in pairs]
        ).split(1, 2)
        mean = disparities.mean(0)
        maps = torch.cat([mean, (deviations.square() + (disparities - mean).square()).mean(0).sqrt()], 1)
        if self.raw is not None:
            maps = functional.grid_sample(
                maps, self.raw[1].expand(count, -1, -1, -1), padding_mode="border", align_corners=False
            )
            maps = torch.cat([maps, self.raw[2].expand(count, 1, -1, -1)], 1)
        disparity, deviation, *ratio = functional.interpolate(maps, (height, width), mode="bilinear").unbind(1)
        if self.rig is None:
            return disparity * width, deviation * width, novelty
        parallax = disparity + self.rig.disparity_offset_px
        depth = self.rig.focal_px * self.rig.baseline_mm / parallax * (ratio[0] if ratio else 1)
        depth = torch.where(frames.amax(1) < BLACK_LEVEL, torch.nan, depth)
        return depth, depth * deviation / parallax, disparity * width, novelty


def _overlay(models: Sequence[DepthModel]) -> Array | None:
    """Wherever the training footage had burned-in marks."""
    places = [rig.overlay.place for model in models for rig in model.details.rigs if rig.overlay]
    return np.max([resize(place * 255, size_of(places[0])) for place in places], axis=0).clip(0, 1) if places else None


def _samples(model: DepthModel, calibration: Calibration | None, data: Path | None) -> tuple[list[Array], str]:
    """Pictures as the rig's camera gives them, and where they are from."""
    size = model.details.rigs[0].capture.picture_size
    if data is not None:
        frames = left_frames(data) if data.is_dir() else data
        step = max(1, (open_stream(frames).total or 1) // _FRAMES)
        return [result.image for result in model.stream(open_stream(frames, slice(0, None, step)))], str(data)
    if (stored := model.folder.path / SAMPLES).exists():
        return [unrectify(image, calibration, size) for image in np.load(stored)], "held-out training frames"
    rays = ray_image(Pinhole(focal_px=280, focal_y_px=280, centre_x_px=160, centre_y_px=128), (320, 256))
    return [resize(left, size) for left, _, _ in simulate_pairs((Eye(rays), Eye(rays)), 2, 1, 0)], "simulated frames"


def exportable(folders: Sequence[ModelFolder], data: Path | None) -> Exportable:
    """What `export` needs. Several models of one rig are averaged."""
    models = [DepthModel(folder, "torch") for folder in folders]
    calibrations = {rig.calibration for model in models for rig in model.details.rigs}
    if len(calibrations) > 1 or len({model.details.input_size for model in models}) > 1:
        remedy = "Fine-tune on the one rig first: fathomer depth train DATA --from MODEL --steps 1"
        raise InputError(folders[0].path, "one file serves one rig and one input size, and there are several", remedy)
    calibration, overlay = calibrations.pop(), _overlay(models)
    pictures, origin = _samples(models[0], calibration, data)

    def difference(inputs: Sequence[Array], outputs: Sequence[Array]) -> float:
        size = inputs[0].shape[2], inputs[0].shape[1]
        view = View(Capture(eye_size=size), calibration and calibration.resized(size))
        picture = blank(inputs[0][0], overlay)
        expected = np.mean([model.run([model.prepare(picture, view)])[0].disparity for model in models], axis=0)
        actual = outputs[0 if calibration is None else 2][0]
        return float(np.median(cv2.absdiff(actual, expected)) / np.median(np.abs(expected)))

    names = ("disparity", "uncertainty") if calibration is None else ("depth", "uncertainty", "disparity")
    free = {name: {1: "height", 2: "width"} for name in ("image", *names)}
    example = torch.from_numpy(np.stack([pictures[0]] * 2))
    spec = GraphSpec(StandaloneDepth(models, calibration, overlay).cpu(), {"image": example}, (*names, "novelty"), free)
    metadata = {
        "calibration": calibration and calibration.model_dump(mode="json"),
        "unit": "px" if calibration is None else "mm",
    }
    return Exportable(
        spec, metadata, [(picture[None],) for picture in pictures], origin, difference, "median relative difference"
    )
