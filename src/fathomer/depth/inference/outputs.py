"""Predicting on all of some footage, from one eye or two, and writing the results."""

from collections.abc import Collection
from typing import Any

from fathomer.core.arrays import PathLike
from fathomer.depth.inference.colours import Range
from fathomer.depth.inference.folders import BUNDLED_STEREO
from fathomer.depth.inference.loading import Model, load_model
from fathomer.depth.inference.options import PredictOptions, StereoOptions
from fathomer.depth.inference.sources import Footage, OneEyeSource, is_stored
from fathomer.depth.inference.steadying import Steadier
from fathomer.depth.inference.stereo import StereoModel, load_stereo
from fathomer.depth.inference.summary import Predictions
from fathomer.depth.inference.view import Views
from fathomer.depth.inference.writing import Request, Run, write_run
from fathomer.io.frames import spread
from fathomer.io.sources import open_stream
from fathomer.runtime.engine import EngineName

_SCALE_SAMPLES = 4  # frames from all over the input, which decide its colour scale


def predict(
    model: Model | PathLike,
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
    if isinstance(loaded, StereoModel):
        return stereo(source, out, save, steady, colour_range, overwrite, loaded, **options)
    reading = PredictOptions.of(options)
    opened = OneEyeSource.open(source, reading)
    stream, views = opened.stream, Views(loaded.details, opened)
    run = Run(
        predictions=loaded.stream_views(stream, views, Steadier(steady)),
        samples=(loaded.predict_view(image, views.of(image)) for image in opened.samples(_SCALE_SAMPLES)),
        names=stream.names,
        fps=stream.fps,
        origin=stream.origin,
        inputs=[loaded.folder.path, source, stream.origin, stream.files, reading.calibration, reading.mask],
    )
    return write_run(run, request)


def stereo(
    data: PathLike | int,
    out: PathLike,
    save: Collection[str] | None = None,
    steady: float = 0.0,
    colour_range: Range | None = None,
    overwrite: bool = False,
    model: StereoModel | PathLike = BUNDLED_STEREO,
    **options: Any,
) -> Predictions:
    """Write depth from both eyes for every pair. It needs no training, and writes what `predict` does.

    >>> from fathomer.depth import simulate_stereo
    >>> written = stereo(simulate_stereo("footage", 1, 2, (240, 192)), "depth", save=["npy"])
    >>> written.frames, written.unit
    (2, 'mm')
    """
    reading, request = StereoOptions.of(options), Request.of(out, save, colour_range, overwrite)
    loaded = model if isinstance(model, StereoModel) else load_stereo(model)
    inputs = [loaded.folder.path, data, reading.calibration, reading.mask]
    if not is_stored(data):
        camera, predictions = open_stream(data), loaded.stream(data, steady, **options)
        run = Run(predictions, samples=iter(()), names=None, fps=camera.fps, origin=camera.origin, inputs=inputs)
        return write_run(run, request)

    steadier, footage = Steadier(steady), Footage.open(data, reading)
    clips = footage.clips
    at_hand = [(pair, clip) for clip in clips for pair in clip.samples]
    samples = [at_hand[position] for position in spread(range(len(at_hand)), _SCALE_SAMPLES)]
    run = Run(
        predictions=loaded.stream_footage(footage, steadier, reading.mask),
        samples=(loaded.predict_pair(pair, clip, reading.mask) for pair, clip in samples),
        names=[footage.name(clip, position) for clip in clips for position in clip.indices],
        fps=clips[0].fps,
        origin=footage.path,
        inputs=[*inputs, [clip.files for clip in clips], [clip.take.left.origin for clip in clips]],
    )
    return write_run(run, request)
