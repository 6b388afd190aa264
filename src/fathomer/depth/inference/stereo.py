"""Predicting on all of some stereo footage, and writing the results."""

from collections.abc import Collection
from typing import Any

from fathomer.core.arrays import PathLike
from fathomer.depth.inference.options import StereoOptions
from fathomer.depth.inference.outputs.colours import SCALE_SAMPLES, Range
from fathomer.depth.inference.outputs.summary import Predictions
from fathomer.depth.inference.outputs.writing import Request, Run, write_run
from fathomer.depth.inference.sources import is_stored
from fathomer.depth.inference.steadying import Steadier
from fathomer.depth.inference.two_eyes.model import StereoModel, load_stereo
from fathomer.depth.inference.two_eyes.sources import Footage
from fathomer.io.frames import spread
from fathomer.io.sources import open_stream
from fathomer.runtime.bundled import BUNDLED_STEREO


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
    samples = [at_hand[position] for position in spread(range(len(at_hand)), SCALE_SAMPLES)[1:]]
    run = Run(
        predictions=loaded.stream_footage(footage, steadier, reading.mask),
        samples=(loaded.predict_pair(pair, clip, reading.mask) for pair, clip in samples),
        names=[footage.name(clip, position) for clip in clips for position in clip.indices],
        fps=clips[0].fps,
        origin=footage.path,
        inputs=[*inputs, [clip.files for clip in clips], [clip.take.left.origin for clip in clips]],
        warnings=footage.warnings,
    )
    return write_run(run, request)
