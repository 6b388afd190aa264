"""Making a map from sonar frames: odometry, loop closures, navigation, and then blending."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fathomer.core.arrays import PathLike
from fathomer.core.concurrency import one_blas_thread
from fathomer.core.errors import InputError
from fathomer.core.progress import log, tracked
from fathomer.io.results import Results
from fathomer.sonar.mapping.links import Link
from fathomer.sonar.mapping.mosaics.assembly import assemble
from fathomer.sonar.mapping.mosaics.maps import Mosaic
from fathomer.sonar.mapping.mosaics.outputs import FILES, SEGMENT_PICTURES, write_files
from fathomer.sonar.mapping.mosaics.page import write_page
from fathomer.sonar.mapping.navigation.navigator import Navigation, Navigator
from fathomer.sonar.mapping.options import MosaicOptions, NavigationOptions
from fathomer.sonar.mapping.placement.adjustment import Placement, Survey, adjust
from fathomer.sonar.mapping.placement.joining import join_segments
from fathomer.sonar.mapping.placement.loop_closure import close_loops
from fathomer.sonar.mapping.placement.tracking import Track
from fathomer.sonar.mapping.sequence import AnyFrames, FrameRecord, FrameSequence, open_sequence
from fathomer.sonar.mapping.spool import FanSpool
from fathomer.sonar.matching.matcher import Matcher
from fathomer.sonar.recordings.fan import Fan
from fathomer.sonar.recordings.options import RecordingOptions


def mosaic(
    recording: AnyFrames,
    out: PathLike | None = None,
    matcher: Matcher | None = None,
    navigation: PathLike | None = None,
    navigation_sigma_m: float | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> Mosaic:
    """Register frames, adjust their poses and blend them. With `out`, write the pictures, the track and a page.

    `recording` is a path, an open recording, or any iterable of arrays, fans or image files. `options` are those of
    `MosaicOptions`: the sonar's geometry, and the navigation's errors and mounting.

    >>> from fathomer.sonar import simulate_survey
    >>> result = mosaic(simulate_survey("dive", frames=3, share_of_loop=0.04), navigation="dive/poses.csv")
    >>> result.verdict
    'All 3 frames form one mosaic, placed by navigation and registration.'
    >>> round(result.trajectory[0].y), round(result.trajectory[0].heading_deg)
    (-8, 90)
    """
    settings = MosaicOptions.of(options | {"navigation": navigation, "navigation_sigma_m": navigation_sigma_m})
    navigator = Navigator(settings.as_group(NavigationOptions))
    with open_sequence(recording, settings.as_group(RecordingOptions)) as sequence:
        inputs = [*sequence.files, navigation, settings.geometry]
        with Results(
            out, "mosaic", inputs=inputs, files=FILES, other_files=[SEGMENT_PICTURES], overwrite=overwrite
        ) as results:
            with one_blas_thread(), FanSpool() as keys:
                track = Track(matcher, keys)
                track.follow(results.until_stopped(_checked(sequence, navigator)))
                if not track.records:
                    raise InputError(sequence.label, "there are none", "Give at least one frame")
                known = navigator.navigate(sequence, track.records, track.links)
                placement = _place(track, known, results)
            result, placed = assemble(sequence, track, known, placement)
            result = replace(result, partial=results.partial)
            for warning in result.warnings:
                log.warning("%s", warning)
            if results.wanted:
                write_files(results, result, placed, known.projection if result.crs else None)
                with results.file("report.html") as path:
                    write_page(path, result, placed, sequence.label)
    return result


def _checked(sequence: FrameSequence, navigator: Navigator) -> Iterator[tuple[FrameRecord, Fan]]:
    """The frames as they arrive, if they suit the navigation and each other."""
    first = None
    for record, fan in tracked(sequence.arriving(), "Registering", sequence.length):
        if first is None:
            first = record
            navigator.check(first, sequence)
        if (record.unit, record.plane) != (first.unit, first.plane):
            cause = f"frame {record.name} is in other units, or another plane, than frame {first.name}"
            raise InputError(sequence.label, cause, "Read all the frames with one geometry")
        yield record, fan


def _place(track: Track, navigation: Navigation, results: Results) -> Placement:
    """Add loop closures to a track's links, until a signal comes, and find every frame's pose."""
    reach = np.array([record.reach for record in track.records])
    survey = Survey(reach, np.array([record.scale_known for record in track.records]), navigation.fixes)
    placement = adjust(survey, track.links)

    def readjusted(tries: Iterator[Link | None]) -> Placement:
        found = [link for link in results.until_stopped(tries) if link is not None]
        track.links += found
        return adjust(survey, track.links) if found else placement

    placement = readjusted(join_segments(track, placement.segments))
    return readjusted(close_loops(track, survey, placement))
