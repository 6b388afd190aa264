"""Predicting on an image, a folder, a video or a camera, and writing the results."""

import shutil
from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image, PngImagePlugin

from fathomer.core.arrays import Array, PathLike
from fathomer.core.concurrency import prefetched
from fathomer.core.errors import InputError
from fathomer.core.progress import log, tracked
from fathomer.depth.data.options import OneEyeOptions
from fathomer.depth.data.pairing import left_frames
from fathomer.depth.inference.cloud import write_ply
from fathomer.depth.inference.model import DepthModel, load_depth
from fathomer.depth.inference.page import UNFAMILIAR, add_prediction
from fathomer.depth.inference.result import Prediction
from fathomer.io.csv_files import write_table
from fathomer.io.files import output_folder, write_json
from fathomer.io.images import write_image
from fathomer.io.sources import Stream, open_stream
from fathomer.reports.colour_maps import colourise
from fathomer.reports.page import Report

OUTPUTS = ("npy", "uncertainty", "png", "preview", "video", "ply", "page")
_PNG_HEADROOM = 4  # times the far end of the colour scale


@dataclass(frozen=True)
class Predictions:
    """What `predict` wrote. It is also in prediction.json."""

    out: str
    frames: int
    unfamiliar_frames: int
    quantity: Literal["depth", "disparity"]
    unit: Literal["mm", "px"]
    colour_range: tuple[float, float]
    png_steps_per_unit: float  # a 16-bit PNG holds the value times this, and 0 where it is unknown

    def to_json(self) -> dict[str, Any]:
        """As plain values."""
        return asdict(self)


class _Writer:
    """Writes each frame's files, on a scale that is fixed for the whole input."""

    def __init__(self, out: Path, save: Collection[str], first: Prediction, colour_range: tuple[float, float]) -> None:
        self.out, self.save, self.range = out, save, colour_range
        self.quantity: Any = "disparity" if first.depth is None else "depth"
        self.unit: Any = "px" if first.depth is None else "mm"
        self.png_steps = float(min(256.0, 2 ** np.floor(np.log2(65535 / (_PNG_HEADROOM * max(colour_range[1], 1e-3))))))

    def preview(self, result: Prediction) -> Array:
        return colourise(result.values, *self.range, self.unit, near_is_low=result.depth is not None)

    def write(self, result: Prediction) -> tuple[object, ...]:
        """Write a frame's own files, and return its row of frames.csv."""
        values, stem = result.values, self.out / result.name
        if "npy" in self.save:
            np.save(f"{stem}_{self.quantity}.npy", values)
        if "uncertainty" in self.save:
            np.save(f"{stem}_uncertainty.npy", result.uncertainty)
        if "png" in self.save:
            steps, notes = values * self.png_steps + 0.5, PngImagePlugin.PngInfo()
            notes.add_text(f"steps_per_{self.unit}", f"{self.png_steps:g}")
            image = Image.fromarray(np.where((steps > 0) & (steps < 65536), steps, 0).astype(np.uint16))
            image.save(f"{stem}_{self.quantity}.png", pnginfo=notes, compress_level=1)
        if "preview" in self.save:
            write_image(Path(f"{stem}_preview.png"), self.preview(result))
        if "ply" in self.save:
            write_ply(Path(f"{stem}.ply"), result)
        known = (sample := values[::8, ::8])[np.isfinite(sample)]
        return (result.name, float(np.median(known)) if known.size else "", result.novelty, int(result.unfamiliar))


def _outputs(save: Collection[str] | None, stream: Stream) -> set[str]:
    if save is None:
        return {"npy", "page", "preview" if stream.fps is None else "video"}
    if unknown := set(save) - set(OUTPUTS):
        raise InputError(f"--save {', '.join(sorted(unknown))}", "unknown", f"Choose among {', '.join(OUTPUTS)}")
    return set(save)


def predict(
    model: DepthModel | PathLike,
    source: PathLike | int,
    out: PathLike,
    save: Collection[str] | None = None,
    steady: float = 0.0,
    colour_range: tuple[float, float] | None = None,
    **options: Any,
) -> Predictions:
    """Write depth for every frame. `save` picks among `OUTPUTS`; by default arrays, previews and a page."""
    model = model if isinstance(model, DepthModel) else load_depth(model)
    is_folder = not isinstance(source, int) and Path(source).is_dir()
    stream = open_stream(left_frames(Path(str(source))) if is_folder else source, OneEyeOptions.of(options).frames)
    outputs, results = _outputs(save, stream), model.stream(stream, steady, **options)
    if colour_range is not None and not 0 <= colour_range[0] < colour_range[1] < 1e9:
        raise InputError("--range", "it must run from a lower value to a higher one", "Correct it")
    if (first := next(results, None)) is None:
        raise InputError(source, "no frame can be read", "Check the input")
    if "ply" in outputs:
        first.point((0, 0))  # refuses a model without a calibration before anything is written
    out = output_folder(out)
    if is_folder and out.samefile(stream.origin):  # type: ignore[arg-type]
        raise InputError(out, "results here would be taken for frames the next time", "Choose another --out")
    needed = first.disparity.nbytes * len(outputs & {"npy", "uncertainty"}) * (stream.total or 0)
    if needed > shutil.disk_usage(out).free:
        raise InputError(
            out,
            f"the arrays need {needed / 1e9:.0f} GB, more than is free",
            "Use --save png or video, or fewer --frames",
        )
    writer, rows = _Writer(out, outputs, first, colour_range or model.value_range(first)), []
    with ExitStack() as stack:
        if "video" in outputs:
            from fathomer.io.video import video_writer

            append = stack.enter_context(video_writer(out / "preview.mp4", stream.fps or 10))
        if stream.total is None:
            stack.enter_context(suppress(KeyboardInterrupt))  # Ctrl-C is how a camera's run ends
        for result in tracked(
            chain([first], results if stream.total is None else prefetched(results)), "Predicting", stream.total
        ):
            rows.append(writer.write(result))
            if "video" in outputs:
                append(writer.preview(result))
    if "page" in outputs:
        add_prediction(Report(f"Depth: {first.name}"), first, writer.preview(first)).write(out / "report.html")
    write_table(out / "frames.csv", ("name", f"median_{writer.quantity}_{writer.unit}", "novelty", "unfamiliar"), rows)
    if unfamiliar := sum(row[-1] == 1 for row in rows):
        log.warning("%d of %d frames are %s.", unfamiliar, len(rows), UNFAMILIAR)
    summary = Predictions(str(out), len(rows), unfamiliar, writer.quantity, writer.unit, writer.range, writer.png_steps)
    write_json(out / "prediction.json", summary.to_json())
    return summary
