"""The options of a mosaic."""

from pathlib import Path

from fathomer.core.options import Options, option
from fathomer.sonar.recordings.options import RecordingOptions


class NavigationOptions(Options):
    """Where navigation comes from, how good it is, and how the sonar is mounted."""

    navigation: str | None = option(help="A CSV of positions and headings, by frame or by time.", parsed_as=Path)
    navigation_sigma_m: float = option(
        0.5,
        help="The standard error of the positions, in metres.",
        flag="--navigation-sigma",
        gt=0,
    )
    heading_sigma_deg: float = option(
        1.5,
        help="The standard error of the headings, in degrees.",
        flag="--heading-sigma",
        gt=0,
    )
    mount_forward_m: float = option(
        0.0,
        help="How far the sonar is ahead of the navigated point, in metres.",
        flag="--mount-forward",
    )
    mount_starboard_m: float = option(
        0.0,
        help="How far the sonar is to starboard of the navigated point, in metres.",
        flag="--mount-starboard",
    )
    mount_turn_deg: float = option(
        0.0,
        help="Degrees to add to every heading: the sonar's turn to starboard, plus the compass's constant error.",
        flag="--mount-turn",
    )
    navigation_offset_s: float = option(
        0.0,
        help="Seconds to add to a frame's time to get the navigation's time.",
        flag="--navigation-offset",
    )
    navigation_gap_s: float | None = option(
        help="The longest gap between fixes to interpolate across. By default 2 s, or three usual intervals if longer.",
        flag="--navigation-gap",
        gt=0,
    )
    crs: str | None = option(help="The map's projection, such as EPSG:32633. For latitudes, UTM by default.")
    ignore_navigation: bool = option(False, help="Leave out the navigation that the recording itself holds.")


class MosaicOptions(NavigationOptions, RecordingOptions):
    """Everything that `mosaic` takes."""
