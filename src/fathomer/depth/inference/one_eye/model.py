"""A trained one-eye model, ready to predict."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fathomer.core.arrays import Array, PathLike
from fathomer.core.concurrency import batched, prefetched
from fathomer.depth.details import GRAPH, DepthDetails, Scale
from fathomer.depth.inference.one_eye.view import View, Views, resolve_view
from fathomer.depth.inference.options import PredictOptions
from fathomer.depth.inference.result import Prediction
from fathomer.depth.inference.rules import Estimate, network_input, picture_maps, without_overlay
from fathomer.depth.inference.sources import OneEyeSource
from fathomer.depth.inference.steadying import Steadier
from fathomer.io.frames import Frame
from fathomer.io.images import as_images
from fathomer.io.sources import Stream
from fathomer.runtime.bundled import model_path
from fathomer.runtime.engine import EngineName, open_graph
from fathomer.runtime.model_folder import ModelFolder

if TYPE_CHECKING:
    from torch import nn

_BATCH = 8


@dataclass(frozen=True)
class _Prepared:
    """A frame on its way into the network."""

    picture: Frame
    view: View
    hidden: Array  # where no depth is given
    network_input: Array


class DepthModel:
    """Turns one camera's frames into depth. The `options` of its methods are `PredictOptions`."""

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

    def predict_batch(self, images: Iterable[PathLike | Array], **options: Any) -> list[Prediction]:
        """Predict on several frames, which share one intensity scale and may differ in size."""
        reading = PredictOptions.of(options)
        images = list(images)
        reading.refuse(["frames", "topic"], because="only a stream has frames to choose among")
        prepared = []
        for given, image in zip(images, as_images(images), strict=True):
            is_file = isinstance(given, str | os.PathLike)
            view = resolve_view(self.details, image, reading, given if is_file else "the frame", inspect=is_file)
            prepared.append(self._prepare(Frame("frame", image), view))
        return [result for batch in batched(prepared, _BATCH) for result in self._run(batch, Steadier(0))]

    def stream(
        self, source: PathLike | int | Iterable[Array | Frame], steady: float = 0.0, **options: Any
    ) -> Iterator[Prediction]:
        """Predict on a video, a folder, a camera's number or any iterable of arrays, in constant memory.

        `steady`, from 0 to below 1, damps flicker.
        """
        opened = OneEyeSource.open(source, PredictOptions.of(options))
        return self.stream_views(opened.stream, Views(self.details, opened), Steadier(steady))

    def stream_views(self, stream: Stream, views: Views, steadier: Steadier) -> Iterator[Prediction]:
        """Predict on frames that have been opened already."""
        prepared: Iterator[_Prepared] = (self._prepare(frame, views.of(frame.image)) for frame in stream.frames)
        if stream.total is not None:  # reading ahead would only make a camera's frames stale
            prepared = prefetched(prepared)
        for item in prepared:
            yield self._run([item], steadier)[0]

    def predict_view(self, frame: Array, view: View) -> Prediction:
        """Predict on a uint8 RGB frame whose capture and calibration are known already."""
        return self._run([self._prepare(Frame("frame", frame), view)], Steadier(0))[0]

    def _prepare(self, frame: Frame, view: View) -> _Prepared:
        """Unpack, crop, mask, resize and rectify."""
        picture = view.capture.picture(view.capture.eye(frame.image, 0))
        shown, hidden = without_overlay(picture, view.overlay)
        if view.unwanted is not None:
            hidden |= view.unwanted
        small = network_input(shown, view.calibration, self.details.input_size)
        return _Prepared(frame._replace(image=picture), view, hidden, small)

    def _run(self, items: Sequence[_Prepared], steadier: Steadier) -> list[Prediction]:
        """Run the network, and bring its maps back to each picture's pixels."""
        parallaxes, deviations, embeddings = self.graph(np.stack([item.network_input for item in items]))
        known = self.details.familiarity
        novelties = np.zeros(len(items)) if known is None else known.novelty(embeddings)
        results = []
        for item, parallax, deviation, novelty in zip(items, parallaxes, deviations, novelties, strict=True):
            calibration, picture = item.view.calibration, item.picture
            scale = Scale.of(calibration, self.details.reference_baseline_mm, picture.image.shape[1])
            estimate = Estimate.of_network(steadier(item.network_input, parallax), deviation, scale)
            maps = picture_maps(estimate, item.hidden, calibration)
            camera = None if calibration is None else calibration.camera
            results.append(Prediction(picture.image, *maps, float(novelty), camera, picture.name, picture.time_s))
        return results


def load_depth(path: PathLike, engine: EngineName = "auto") -> DepthModel:
    """Open a trained one-eye model. `engine` "auto" uses a GPU when there is one."""
    return DepthModel(ModelFolder.open(model_path(path), "depth"), engine)
