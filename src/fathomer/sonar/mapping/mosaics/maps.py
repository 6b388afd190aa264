"""What `mosaic` returns."""

from dataclasses import dataclass, field
from typing import Any

from fathomer.core.arrays import Array
from fathomer.reports.table import Table


@dataclass(frozen=True)
class Pose:
    """Where the sonar was. Without navigation, each segment starts at zero, facing +y."""

    frame: int
    name: str
    segment: int
    x: float  # east, or to starboard of the start
    y: float  # north, or ahead of the start
    heading_deg: float  # clockwise from north, or from +y
    time_s: float | None = None
    scale: float = 1.0  # the map's length of one of the frame's units; it differs after a change of an unknown range
    latitude_deg: float | None = None
    longitude_deg: float | None = None


@dataclass(frozen=True)
class Segment:
    """The blend of some frames whose places are known relative to each other."""

    number: int
    frames: int
    image: Array  # grey, zero where no frame reaches
    unit_per_px: float
    corner: tuple[float, float]  # the x and y of the middle of the top left pixel
    unit: str = "m"  # the mosaic's, or "px" if none of these frames has a known range
    navigated: bool = False  # whether x and y are the navigation's east and north


@dataclass(frozen=True)
class Mosaic:
    """The segments and every frame's pose. The segment with navigation comes first, and then the largest."""

    segments: list[Segment]
    trajectory: list[Pose]
    unit: str
    plane: str
    revisits: int  # loop closures
    links: int = 0  # the registrations that were used, loop closures included
    dropped_links: int = 0  # those that the navigation, or the other links, contradicted
    fixes: int = 0  # frames with a position from the navigation
    crs: str | None = None  # the projection, if the place on Earth is known
    partial: bool = False  # whether a signal cut the work short
    warnings: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        """What came of the frames, in a sentence."""
        main, total = self.segments[0], len(self.trajectory)
        if not main.navigated:
            how = "placed by registration alone"
        elif self.links:
            how = "placed by navigation and registration"
        else:
            how = "placed by navigation alone"
        if len(self.segments) == 1:
            outcome = f"all {total} frames form one mosaic, {how}" if total > 1 else "there is only one frame"
        else:
            outcome = (
                f"the {total} frames form {len(self.segments)} separate segments, "
                f"and the main picture holds {main.frames} of them, {how}"
            )
        return f"Stopped early: so far, {outcome}." if self.partial else f"{outcome.capitalize()}."

    def to_json(self) -> dict[str, Any]:
        """A summary as plain values."""
        return {
            "verdict": self.verdict,
            "frames": len(self.trajectory),
            "segments": len(self.segments),
            "segment_frames": [segment.frames for segment in self.segments],
            "links": self.links,
            "revisits": self.revisits,
            "dropped_links": self.dropped_links,
            "fixes": self.fixes,
            "unit": self.unit,
            "plane": self.plane,
            "crs": self.crs,
            "partial": self.partial,
            "warnings": self.warnings,
        }

    def table(self) -> Table:
        """For people."""
        rows = [
            ("Frames", len(self.trajectory), ""),
            ("Separate segments", len(self.segments), "1 is best; each has its own origin"),
            ("Links", self.links, "pairs of frames that were registered"),
            ("Loop closures among them", self.revisits, "they take out drift"),
            ("Links dropped", self.dropped_links, "other links or the navigation contradict them; a few are usual"),
            ("Frames with a position from navigation", self.fixes, ""),
            ("Lengths are in", length_label(self.unit, self.plane), "" if self.unit == "m" else "--far gives metres"),
            ("Projection", self.crs or "none", "it places the mosaic on Earth"),
        ]
        return Table("Mosaic", ["Figure", "Value", "Meaning"], rows)


def length_label(unit: str, plane: str) -> str:
    """What a mosaic's lengths are, for people."""
    return {"m": f"m ({plane} plane)", "bin": "range bins", "px": "px"}[unit]
