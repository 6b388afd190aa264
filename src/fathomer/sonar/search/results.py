"""What a search returns: objects, and the places in the frames that show them."""

from dataclasses import asdict, dataclass
from typing import Any

from fathomer.reports.table import Table

_TARGETS_SHOWN = 10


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
    probability: float  # that this place shows the query's kind of object
    std: float
    time_s: float | None
    target: int


@dataclass(frozen=True)
class Target:
    """One object. Its range, bearing and size are those in its best frame. What is not known is None."""

    target: int  # from 1, for the most probable
    probability: float  # that it is the query's kind of object, allowing for how many frames were searched
    is_query: bool  # it is the very object that an example was cut from
    views: int
    first_frame: int
    last_frame: int
    first_time_s: float | None
    last_time_s: float | None
    best_frame: int
    bearing_deg: float  # positive to starboard
    range_m: float | None
    size_m: float | None  # the length of its bright echo
    range_px: float
    size_px: float
    east_m: float | None
    north_m: float | None
    latitude_deg: float | None
    longitude_deg: float | None


@dataclass(frozen=True)
class Search:
    """The objects and the best places, each most probable first."""

    hits: list[Hit]
    frames: int
    unfamiliar: bool  # the imagery is unlike the training data, so the probabilities may mislead
    targets: list[Target]
    probability: float  # that the recording shows the object, other than where the query was cut
    partial: bool = False  # a signal ended the search early

    @property
    def found(self) -> bool:
        """Whether that is more likely than not."""
        return self.probability >= 0.5

    @property
    def verdict(self) -> str:
        """The answer in a sentence."""
        searched = f"{self.frames:,} frame{'s' if self.frames > 1 else ''}"
        if self.partial:
            searched = f"the first {searched}, after which the search was stopped"
        if self.found:
            likely = sum(target.probability >= 0.5 for target in self.targets)
            return f"Found: {likely:,} likely target{'s' if likely > 1 else ''} in {searched}."
        if any(target.is_query for target in self.targets):
            return f"Not found, apart from the query's own place, in {searched}."
        return f"Not found in {searched}."

    def to_json(self) -> dict[str, Any]:
        """As plain values."""
        return {"found": self.found, **asdict(self)}

    def table(self) -> Table:
        """The first ten targets, for people."""
        shown = self.targets[:_TARGETS_SHOWN]
        header = ["target", "probability", "frames", "views", "range", "bearing, deg", "size"]
        rows = [_row(target) for target in shown]
        if any(target.east_m is not None for target in shown):
            header += ["east, m", "north, m"]
            for row, target in zip(rows, shown, strict=True):
                row += [None if metres is None else f"{metres:.1f}" for metres in (target.east_m, target.north_m)]
        return Table("Targets" if self.found else "The nearest things", header, rows)


def _row(target: Target) -> list[object]:
    def length(metres: float | None, pixels: float) -> str:
        return f"{pixels:.0f} px" if metres is None else f"{metres:.2f} m"

    return [
        f"{target.target} (the query)" if target.is_query else target.target,
        f"{target.probability:.2f}",
        f"{target.first_frame} to {target.last_frame}" if target.views > 1 else target.first_frame,
        target.views,
        length(target.range_m, target.range_px),
        f"{target.bearing_deg:+.0f}",
        length(target.size_m, target.size_px),
    ]
