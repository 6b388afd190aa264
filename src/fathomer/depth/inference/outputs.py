"""Predicting on an image, a folder, a video or a camera, and writing the results."""

from collections.abc import Collection, Iterator
from typing import Any

from fathomer.core.arrays import PathLike
from fathomer.depth.inference.colours import Range
from fathomer.depth.inference.model import DepthModel, load_depth
from fathomer.depth.inference.options import PredictOptions
from fathomer.depth.inference.result import Prediction
from fathomer.depth.inference.sources import open_one_eye, sampled
from fathomer.depth.inference.summary import Predictions
from fathomer.depth.inference.writing import Request, Run, write_run
from fathomer.io.frames import Frames
from fathomer.io.sources import open_stream

_SCALE_SAMPLES = 4  # frames from all over the input, which decide its colour scale


def predict(
    model: DepthModel | PathLike,
    source: PathLike | int,
    out: PathLike,
    save: Collection[str] | None = None,
    steady: float = 0.0,
    colour_range: Range | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Predictions:
    """Write depth from one eye for every frame. `save` names the outputs; by default arrays, previews and a page."""
    reading, request = PredictOptions.of(options), Request.of(out, save, colour_range, overwrite)
    loaded = model if isinstance(model, DepthModel) else load_depth(model)
    frames = open_one_eye(source)
    stream = open_stream(frames, reading.frames)

    def samples() -> Iterator[Prediction]:
        if isinstance(frames, Frames) and stream.total != 1:
            yield from loaded.stream(sampled(frames, reading.frames, _SCALE_SAMPLES), **options)

    run = Run(
        predictions=loaded.stream(stream, steady, **options),
        samples=samples(),
        names=stream.names,
        fps=stream.fps,
        origin=stream.origin,
        inputs=[loaded.folder.path, source, stream.origin, stream.files, reading.calibration, reading.mask],
    )
    return write_run(run, request)
