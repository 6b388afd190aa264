"""Predicting on an image, a folder, a video or a camera, and writing the results."""

from collections.abc import Collection
from typing import Any

from fathomer.core.arrays import PathLike
from fathomer.depth.inference.loading import Model, load_model
from fathomer.depth.inference.one_eye.model import DepthModel
from fathomer.depth.inference.one_eye.view import Views
from fathomer.depth.inference.options import PredictOptions
from fathomer.depth.inference.outputs.colours import SCALE_SAMPLES, Range
from fathomer.depth.inference.outputs.summary import Predictions
from fathomer.depth.inference.outputs.writing import Request, Run, write_run
from fathomer.depth.inference.sources import OneEyeSource
from fathomer.depth.inference.steadying import Steadier
from fathomer.runtime.engine import EngineName


def predict(
    model: "Model | PathLike",
    source: PathLike | int,
    out: PathLike,
    save: Collection[str] | None = None,
    steady: float = 0.0,
    colour_range: Range | None = None,
    overwrite: bool = False,
    engine: EngineName = "auto",
    **options: Any,
) -> Predictions:
    """Write a model's depth for every frame. `save` names the outputs; by default arrays, previews and a page.

    A two-eye model needs both eyes' footage, and does what `stereo` does.
    """
    request, loaded = Request.of(out, save, colour_range, overwrite), load_model(model, engine)
    if not isinstance(loaded, DepthModel):
        from fathomer.depth.inference.stereo import stereo

        return stereo(source, out, save, steady, colour_range, overwrite, loaded, **options)
    reading = PredictOptions.of(options)
    opened = OneEyeSource.open(source, reading)
    stream, views = opened.stream, Views(loaded.details, opened)
    run = Run(
        predictions=loaded.stream_views(stream, views, Steadier(steady)),
        samples=(loaded.predict_view(image, views.of(image)) for image in opened.samples(SCALE_SAMPLES)),
        names=stream.names,
        fps=stream.fps,
        origin=stream.origin,
        inputs=[loaded.folder.path, source, stream.origin, stream.files, reading.calibration, reading.mask],
    )
    return write_run(run, request)
