"""A trained depth model, ready to predict."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from fathomer.core.arrays import Array, PathLike, size_of
from fathomer.core.concurrency import batched, prefetched
from fathomer.core.errors import InputError
from fathomer.depth.data.options import OneEyeOptions
from fathomer.depth.data.overlay import blank
from fathomer.depth.details import GRAPH, DepthDetails, Scale
from fathomer.depth.geometry.rig import rectify, unrectified_depth, unrectify
from fathomer.depth.inference.result import Prediction
from fathomer.depth.inference.view import View, resolve_view
from fathomer.depth.matching import outside_picture
from fathomer.io.images import as_image, resize
from fathomer.io.sources import Stream, open_stream
from fathomer.runtime.engine import EngineName, open_graph
from fathomer.runtime.model_folder import ModelFolder

if TYPE_CHECKING:
    from torch import nn

_BATCH = 8


@dataclass(frozen=True)
class Prepared:
    """A frame on its way into the network."""

    name: str
    view: View
    picture: Array
    hidden: Array | None  # where there is no scene: borders and overlays
    network_input: Array


class Steadier:
    """Averages parallax over time wherever the image stays the same, so that motion is not smeared."""

    def __init__(self, strength: float) -> None:
        if not 0 <= strength < 1:
            raise InputError(f"--steady {strength}", "it must be at least 0 and below 1", "Try 0.7")
        self.strength = strength
        self.previous: tuple[Array, Array] | None = None

    def __call__(self, image: Array, parallax: Array) -> Array:
        if not self.strength:
            return parallax
        grey = cv2.blur(resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size_of(parallax)).astype(np.float32), (3, 3))
        if self.previous is not None:
            change = cv2.blur(cv2.absdiff(grey, self.previous[0]), (9, 9))
            parallax = parallax + self.strength * np.exp(-((change / 5) ** 2)) * (self.previous[1] - parallax)
        self.previous = grey, parallax
        return parallax


class DepthModel:
    """Turns one camera's frames into depth."""

    def __init__(self, folder: ModelFolder, engine: EngineName = "auto") -> None:
        self.folder = folder
        self.details = DepthDetails.parse(folder.manifest.details, folder.path)
        self.graph = open_graph(folder, GRAPH, engine, self.torch_module)

    def torch_module(self) -> "nn.Module":
        """The same graph in PyTorch."""
        from fathomer.depth.networks.network import DepthGraph, DepthNetwork

        return DepthGraph(DepthNetwork.load(self.folder), self.details.error, self.details.familiarity).eval()

    def predict(self, frame: PathLike | Array, **options: Any) -> Prediction:
        """Predict on a path or an RGB array, of any resolution of the rig."""
        return self.predict_batch([frame], **options)[0]

    def predict_batch(self, images: Sequence[PathLike | Array] | Array, **options: Any) -> list[Prediction]:
        """Predict on several frames, which may differ in size."""
        reading = OneEyeOptions.of(options)

        def prepare(frame: PathLike | Array) -> Prepared:
            image, from_file = as_image(frame), not isinstance(frame, np.ndarray)
            view = resolve_view(self.details, image, reading, frame if from_file else "the frame", from_file)
            return self.prepare(image, view)

        return [result for chunk in batched(map(prepare, images), _BATCH) for result in self.run(chunk)]

    def stream(
        self, source: PathLike | int | Iterable[Array] | Stream, steady: float = 0.0, **options: Any
    ) -> Iterator[Prediction]:
        """Predict on a video, a folder, a camera's number or any iterable of arrays, in constant memory.

        `steady`, from 0 to below 1, damps flicker.
        """
        reading, steadier = OneEyeOptions.of(options), Steadier(steady)
        stream = source if isinstance(source, Stream) else open_stream(source, reading.frames)

        def prepared() -> Iterator[Prepared]:
            views: dict[tuple[int, ...], View] = {}
            for name, frame, _ in stream.frames:
                if frame.shape not in views:
                    views[frame.shape] = resolve_view(self.details, frame, reading, stream.origin, inspect=True)
                yield self.prepare(frame, views[frame.shape], name)

        # Reading ahead would only make a camera's frames stale.
        items = prepared() if stream.total is None else prefetched(prepared())
        return chain.from_iterable(self.run([item], steadier) for item in items)

    def prepare(self, frame: Array, view: View, name: str = "frame") -> Prepared:
        """Unpack, crop, rectify and resize."""
        picture = view.capture.picture(view.capture.eye(frame, 0))
        overlay = view.overlay.mask_in(picture) if view.overlay else None
        shown = blank(picture, overlay)
        hidden = outside_picture(shown)
        if overlay is not None:
            marks = resize(overlay * 255, size_of(picture)) > 0
            hidden = marks if hidden is None else hidden | marks
        return Prepared(name, view, picture, hidden, rectify(shown, view.calibration, 0, self.details.input_size))

    def run(self, items: Sequence[Prepared], steadier: Steadier | None = None) -> list[Prediction]:
        """Run the network, and bring its maps back to each picture's pixels."""
        parallax, deviation, embedding = self.graph(np.stack([item.network_input for item in items]))
        novelty = self.details.familiarity.novelty(embedding) if self.details.familiarity else np.zeros(len(items))
        return [
            self._result(item, steadier(item.network_input, own) if steadier else own, relative, float(novel))
            for item, own, relative, novel in zip(items, parallax, deviation, novelty, strict=True)
        ]

    def _result(self, item: Prepared, parallax: Array, relative: Array, novelty: float) -> Prediction:
        calibration, size = item.view.calibration, size_of(item.picture)
        scale = Scale.of(calibration, self.details.reference_baseline_mm, size[0])
        small = scale.disparity_px(parallax)
        disparity = unrectify(small, calibration, size)
        deviation_px = parallax * relative * scale.gain_px
        if calibration is None:
            depth, uncertainty = None, unrectify(deviation_px, None, size)
        else:
            depth = unrectified_depth(disparity, calibration, size_of(small))
            uncertainty = unrectify(deviation_px / (small + calibration.rig.disparity_offset_px), calibration, size)
            uncertainty *= depth
        if item.hidden is not None:
            for values in [uncertainty] if depth is None else [uncertainty, depth]:
                np.copyto(values, np.nan, where=item.hidden)
        camera = calibration.camera if calibration else None
        return Prediction(item.picture, disparity, depth, uncertainty, novelty, camera, item.name)

    def value_range(self, result: Prediction) -> tuple[float, float]:
        """The training footage's range, in the unit of this result's depth, or else of its disparity."""
        low, high = np.multiply(self.details.parallax_range, (0.85, 1.1))
        width = result.image.shape[1]
        if result.camera is None or result.depth is None:
            return low * width, high * width
        if self.details.reference_baseline_mm is None:
            near, far = np.nanpercentile(result.depth, [1, 99])
            return 0.8 * near, 1.25 * far
        product = result.camera.focal_px * self.details.reference_baseline_mm / width
        return float(product / high), float(product / max(low, high / 5))


def load_depth(path: PathLike, engine: EngineName = "auto") -> DepthModel:
    """Open a trained depth model. `engine` "auto" uses a GPU when there is one."""
    return DepthModel(ModelFolder.open(path, "depth"), engine)
