"""Finding where a patch appears in a recording."""

import heapq
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, fields
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from fathomer.core.arrays import Array, PathLike, size_of
from fathomer.core.concurrency import prefetched
from fathomer.core.errors import InputError
from fathomer.core.progress import log, tracked
from fathomer.core.settings import integers
from fathomer.io.csv_files import write_table
from fathomer.io.files import output_folder
from fathomer.io.images import as_image, check_size, write_image
from fathomer.reports.pictures import captioned, grid
from fathomer.reports.table import Table
from fathomer.sonar.details import Logistic
from fathomer.sonar.matching.matcher import Matcher, load_matcher
from fathomer.sonar.patches import PATCH, cut, resize_fan
from fathomer.sonar.recordings.geometry import Fan, image_fan
from fathomer.sonar.recordings.options import Geometry
from fathomer.sonar.recordings.recording import Recording, open_recording
from fathomer.sonar.search.windows import Searcher, logit

_SMALLEST_QUERY_PX = 16
_SHEET_CELLS = 39
_UNCALIBRATED = Logistic(bias=-4.0)  # about one peak in fifty is the object


@dataclass(frozen=True)
class Hit:
    """A place, in pixels of its frame's fan and relative to the sonar."""

    frame: int
    name: str
    x_px: float
    y_px: float
    starboard_m: float | None
    ahead_m: float | None
    plane: str | None  # whether the metres are on the "ground" or in the "slant" plane
    probability: float  # that this window shows the query's kind of object
    std: float


@dataclass(frozen=True)
class Search:
    """The best places, most probable first."""

    hits: list[Hit]
    frames: int
    unfamiliar: bool  # the imagery is unlike the training data, so the probabilities may mislead

    @property
    def found(self) -> bool:
        """Whether any place is more likely the object than not."""
        return bool(self.hits) and self.hits[0].probability >= 0.5

    def to_json(self) -> dict[str, Any]:
        """As plain values."""
        return {"found": self.found, **asdict(self)}

    def table(self) -> Table:
        """The first ten, for people."""
        title = "Found" if self.found else "Not found; the nearest places"
        return Table(title, [field.name for field in fields(Hit)], [astuple(hit) for hit in self.hits[:10]])


@dataclass(frozen=True)
class Query:
    """What to look for, and how many of a frame's units its sides span."""

    patch: Array
    extent: tuple[float, float]

    @classmethod
    def of(
        cls, query: PathLike | Array | int, box: Sequence[int] | None, width_m: float | None, recording: Recording
    ) -> "Query":
        """From an image, or from a box in an image or in the recording's frame of that number."""
        fan = recording.frame(query) if isinstance(query, int) else next(iter(recording))
        image = (fan if isinstance(query, int) else image_fan(as_image(query, grey=True), Geometry())).image
        origin = "the query" if isinstance(query, int | np.ndarray) else query
        if isinstance(query, int) and box is None:
            raise InputError(f"frame {query}", "a whole frame is no query", "Say where with --box X,Y,W,H")
        if width_m is not None and (fan.unit != "m" or not 0 < width_m < 1e4):
            raise InputError(
                "--width-m", "it needs a positive width and a recording in metres", "Give the recording's geometry"
            )
        per_px = fan.unit_per_px if width_m is None else width_m / (box[2] if box else image.shape[1])
        if box is not None:
            x, y, width, height = box
            if x + width > image.shape[1] or y + height > image.shape[0]:
                raise InputError(
                    origin, "the box reaches outside its {}x{} pixels".format(*size_of(image)), "Correct --box"
                )
            image = cut(image, x + width // 2, y + height // 2, max(PATCH, width, height))
        extent = image.shape[1] * per_px, image.shape[0] * per_px
        if min(extent) < _SMALLEST_QUERY_PX * fan.unit_per_px or np.ptp(image[image > 0] if image.any() else 0) == 0:
            raise InputError(
                origin, f"it is blank, or under {_SMALLEST_QUERY_PX} of the frames' pixels wide", "Cut a larger patch"
            )
        return cls(resize_fan(image, (PATCH, PATCH)), extent)

    def scaled(self, fan: Fan) -> Array:
        """A frame at the scale at which the query is one patch."""
        width, height = (
            max(1, round(n * fan.unit_per_px * PATCH / side))
            for n, side in zip(size_of(fan.image), self.extent, strict=True)
        )
        check_size((4 * width, height), "a frame at the query's scale")
        return resize_fan(fan.image, (width, height))


def find(
    query: PathLike | Array | int,
    recording: PathLike | Recording,
    out: PathLike | None = None,
    matcher: Matcher | None = None,
    box: str | Sequence[int] | None = None,
    width_m: float | None = None,
    top: int = 100,
    **options: Any,
) -> Search:
    """Rank the places where a patch appears. With `out`, write hits.csv and a contact sheet.

    `query` is a patch; or, with `box` (left, top, width, height), an image or a frame's number.
    `width_m` is the query's true width; without it, the query has the scale of the recording's first frame.
    """
    if top < 1:
        raise InputError(f"--top {top}", "it must be at least 1", "Correct it")
    matcher = matcher or load_matcher()
    recording = recording if isinstance(recording, Recording) else open_recording(recording, **options)
    box = None if box is None else integers(box, "--box", "X,Y,W,H")
    wanted, calibration = Query.of(query, box, width_m, recording), _window_calibration(matcher)
    searcher, order = Searcher(matcher, wanted.patch[None]), count()
    best: list[tuple[float, int, Hit, Array]] = []
    frames = 0
    scaled = ((index, fan, wanted.scaled(fan)) for index, fan in recording.read(recording.indices))
    for index, fan, image in tracked(prefetched(scaled), "Searching", len(recording)):
        frames += 1
        for peak in searcher.search(image)[0]:
            x, y = ((np.array([peak.x, peak.y]) + 0.5) * size_of(fan.image) / size_of(image) - 0.5).tolist()
            starboard, ahead, plane = (*fan.position(x, y), fan.plane) if fan.unit == "m" else (None, None, None)
            probability = float(calibration(logit(peak.probability)))
            # The pair's spread, carried through the slope of the calibration.
            slope = (
                calibration.gain
                * probability
                * (1 - probability)
                / max(peak.probability * (1 - peak.probability), 1e-6)
            )
            std = min(abs(slope) * peak.std, (probability * (1 - probability)) ** 0.5)
            hit = Hit(index, recording.name(index), x, y, starboard, ahead, plane, probability, std)
            entry = probability, -next(order), hit, peak.patch
            (heapq.heappush if len(best) < top else heapq.heappushpop)(best, entry)
    best.sort(reverse=True)
    patches = [wanted.patch, *(entry[3] for entry in best[:_SHEET_CELLS])]
    result = Search([entry[2] for entry in best], frames, matcher.novelty(patches) > 1)
    if result.unfamiliar:
        log.warning("This imagery is unlike what the model has seen: trust the order more than the probabilities.")
    if out is not None:
        _write(output_folder(out), result, patches)
    return result


def _window_calibration(matcher: Matcher) -> Logistic:
    known = [member.details.windows for member in matcher.members]
    if None in known:
        log.warning("This model was not calibrated on sliding windows, so its probabilities are rough.")
    gain, bias = np.mean([(one.gain, one.bias) for one in (one or _UNCALIBRATED for one in known)], axis=0)
    return Logistic(gain=gain, bias=bias)


def _write(out: Path, result: Search, patches: Sequence[Array]) -> None:
    write_table(out / "hits.csv", [field.name for field in fields(Hit)], map(astuple, result.hits))
    captions = [("query", "")] + [
        (f"frame {hit.frame}", f"{hit.probability:.2f} +-{hit.std:.2f}") for hit in result.hits
    ]
    write_image(
        out / "contact-sheet.png", grid([captioned(p, *lines) for p, lines in zip(patches, captions, strict=False)], 10)
    )
