"""Writing a run of predictions to a folder, for one eye and for two."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from fathomer.core.arrays import Array, PathLike
from fathomer.core.concurrency import prefetched
from fathomer.core.errors import InputError
from fathomer.core.progress import log, tracked
from fathomer.depth.inference.outputs.colours import Range, preview, range_of, trusted_values
from fathomer.depth.inference.outputs.frame_files import (
    FRAME_FILES,
    Scales,
    png_steps_for,
    possible_names,
    require_room,
)
from fathomer.depth.inference.outputs.page import add_prediction
from fathomer.depth.inference.outputs.summary import SUMMARY, TABLE, FolderSummary, FrameRow, Predictions
from fathomer.depth.inference.result import UNFAMILIAR, Prediction
from fathomer.io.files import IMAGE_SUFFIXES
from fathomer.io.ledger import stamp
from fathomer.io.results import Results, require_writable
from fathomer.reports.page import Report

_RUN_FILES = {"video": "preview.mp4", "page": "report.html"}
OUTPUTS = (*FRAME_FILES, *_RUN_FILES)

_STILLS_FPS = 10  # of a video made from images
_LARGEST_VALUE = 1e9


@dataclass(frozen=True)
class Request:
    """What a user asked to have written, and where. Making one checks it."""

    out: Path
    save: frozenset[str] | None
    colour_range: Range | None
    overwrite: bool

    @classmethod
    def of(cls, out: PathLike, save: Collection[str] | None, colour_range: Range | None, overwrite: bool) -> "Request":
        """From a public function's arguments."""
        if isinstance(save, str):
            save = save.split(",")
        chosen = None if save is None else frozenset(name.strip().lower() for name in save)
        unknown = sorted((chosen or frozenset()) - set(OUTPUTS))
        if unknown:
            raise InputError(f"--save {', '.join(unknown)}", "unknown", f"Choose among {', '.join(OUTPUTS)}")
        if colour_range is not None:
            if chosen is not None and chosen.isdisjoint({"preview", "video", "page"}):
                raise InputError("--range", "it has no effect, since nothing is saved in colour", "Leave it out")
            low, high = colour_range
            if not -_LARGEST_VALUE < low < high < _LARGEST_VALUE:
                raise InputError("--range", "it must run from a lower value to a higher one", "Correct it")
            colour_range = float(low), float(high)
        folder = Path(out).expanduser()
        require_writable(folder)
        return cls(folder, chosen, colour_range, overwrite)


@dataclass(frozen=True)
class Run:
    """Predictions that are yet to be made, and what is known of them beforehand."""

    predictions: Iterator[Prediction]
    samples: Iterator[Prediction]  # a few from all over the rest of the source, made only if a scale needs them
    names: Sequence[str] | None  # None for a camera
    fps: float | None  # None for still images
    origin: object
    inputs: Sequence[object]  # every file and folder that is read
    warnings: Sequence[str] = ()  # about the footage, for the page

    @property
    def series(self) -> str | None:
        """What tells this recording from others. A camera never shows the same one twice."""
        if self.names is None:
            return f"{self.origin} at {time.time_ns()}"
        path = Path(str(self.origin))
        if path.is_dir():
            return str(path.resolve())
        is_one_image = self.fps is None and path.suffix.lower() in IMAGE_SUFFIXES
        return None if is_one_image else f"{path.resolve()} {stamp(path)}"  # a recorder may use one name again


def write_run(run: Run, request: Request) -> Predictions:
    """Predict every frame and write its files. After a signal or an error, what was done so far is kept."""
    first = next(run.predictions, None)
    if first is None:
        raise InputError(run.origin, "no frame can be read", "Check the input")
    writer = _Writer(run, request, first)
    is_live = run.names is None
    remaining = run.predictions if is_live else prefetched(run.predictions)
    predictions = tracked(chain([first], remaining), "Predicting", None if run.names is None else len(run.names))
    with writer.results:
        try:
            for result in writer.results.until_stopped(predictions, live=is_live):
                writer.add(result)
        except BaseException:
            if writer.rows:
                with suppress(OSError):  # on a full disk, the first error is the one to report
                    writer.finish(partial=True)
            raise
        return writer.finish(partial=writer.results.partial)


class _Writer:
    """One run's files. Making it checks that they can be written."""

    def __init__(self, run: Run, request: Request, first: Prediction) -> None:
        self.run, self.request, self.first = run, request, first
        default = {"npy", "page", "preview" if run.fps is None else "video"}
        self.save = default if request.save is None else request.save
        self.kinds = [kind for name, kind in FRAME_FILES.items() if name in self.save]
        if first.depth is None and any(kind.needs_depth for kind in self.kinds):
            raise InputError("--save", "a cloud or a mesh needs millimetres", "Give a --calibration")
        self.results = self._open_folder()
        self.folder_summary = FolderSummary(self.results)
        self.scales = self._choose_scales()
        self.rows: list[FrameRow] = []
        self._video = ExitStack()
        self._append_to_video: Callable[[Array], None] | None = None

    def _file_names(self, frame: str) -> list[str]:
        return [kind.name(frame, self.first.quantity) for kind in self.kinds]

    def _open_folder(self) -> Results:
        run, out = self.run, self.request.out
        frames = {name: self._file_names(name) for name in run.names or ()}
        files = [TABLE, SUMMARY, *(name for output, name in _RUN_FILES.items() if output in self.save)]
        if run.names is None:
            files += self._file_names("[0-9]*")
        results = Results(
            out,
            "depth",
            inputs=run.inputs,
            files=files,
            other_files=_RUN_FILES.values(),
            frames=frames,
            siblings=possible_names,
            series=run.series,
            exclusive=run.fps is not None,  # the frames of every video have the same names
            overwrite=self.request.overwrite,
        )
        replaced = [name for name in chain.from_iterable(frames.values()) if (out / name).exists()]
        require_room(out, self.kinds, len(frames) * self.first.disparity.size, replaced)
        return results

    def _choose_scales(self) -> Scales:
        shared_steps = self.folder_summary.shared_png_steps(set(self.run.names or ()), self.first.quantity)
        samples: Iterable[Prediction] = [self.first]
        has_colours = self.request.colour_range is None and not self.save.isdisjoint({"preview", "video"})
        if (has_colours or "png" in self.save) and len(self.run.names or ()) > 1:
            samples = chain(samples, self.run.samples)
        own_range = range_of(trusted_values(result) for result in samples)
        return Scales(self.request.colour_range or own_range, png_steps_for(own_range[1], shared_steps))

    def add(self, result: Prediction) -> None:
        """Write a frame's own files, and add it to the video."""
        if result.quantity != self.first.quantity:
            raise InputError(result.name, "only some of the frames have a calibration", "Give them all a --calibration")
        for kind in self.kinds:
            with self.results.file(kind.name(result.name, result.quantity), frame=result.name) as path:
                kind.write(path, result, self.scales)
        self.rows.append(FrameRow.of(result))
        if "video" in self.save:
            if self._append_to_video is None:
                self._append_to_video = self._open_video()
            self._append_to_video(preview(result, self.scales.colour_range))

    def _open_video(self) -> Callable[[Array], None]:
        from fathomer.io.video import video_writer

        path = self._video.enter_context(self.results.file(_RUN_FILES["video"]))
        return self._video.enter_context(video_writer(path, self.run.fps or _STILLS_FPS))

    def finish(self, partial: bool) -> Predictions:
        """Write the files that are about the whole run."""
        unfamiliar = sum(row.unfamiliar for row in self.rows)
        summary = Predictions(
            out=str(self.request.out),
            frames=len(self.rows),
            unfamiliar_frames=unfamiliar,
            quantity=self.first.quantity,
            unit=self.first.unit,
            colour_range=self.scales.colour_range,
            png_steps_per_unit=self.scales.png_steps_per_unit,
            partial=partial,
        )
        with self._video:
            self.folder_summary.write(summary, self.rows)
        warning = f"{unfamiliar} of {len(self.rows)} frames are {UNFAMILIAR[self.first.eyes]}."
        if unfamiliar:
            log.warning("%s", warning)
        if "page" in self.save:
            self._write_page(partial, warning if unfamiliar and len(self.rows) > 1 else None)
        if not self.folder_summary.is_revisited_by({row.name for row in self.rows}):
            for name in _RUN_FILES.values():  # they show other frames, and are still true
                if self.results.earlier(name):
                    self.results.keep(name)
        return summary

    def _write_page(self, partial: bool, warning: str | None) -> None:
        which = f", the first of {len(self.rows)} frames" if len(self.rows) > 1 else ""
        report = Report(f"Depth: {self.first.name}{which}")
        if partial:
            report.verdict(f"This run is partial: it stopped after {len(self.rows)} frames.", good=False)
        if warning is not None:
            report.verdict(f"{warning} {TABLE} says which.", good=False)
        for about_footage in self.run.warnings:
            report.verdict(f"{about_footage}.")
        add_prediction(report, self.first, preview(self.first, self.request.colour_range))
        with self.results.file(_RUN_FILES["page"]) as path:
            report.write(path)
