"""Finding the objects in a recording that look like some examples."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fathomer.core.arrays import Array, PathLike
from fathomer.core.concurrency import one_blas_thread, prefetched
from fathomer.core.errors import InputError
from fathomer.core.progress import log, tracked
from fathomer.io.results import Results
from fathomer.sonar.mapping.navigation.navigator import Navigator
from fathomer.sonar.mapping.options import NavigationOptions
from fathomer.sonar.mapping.sequence import RecordedFrames
from fathomer.sonar.matching.matcher import Matcher, load_matcher
from fathomer.sonar.recordings.options import RecordingOptions
from fathomer.sonar.recordings.recording import Recording, open_recording
from fathomer.sonar.search.candidates import CandidateFinder
from fathomer.sonar.search.following import Course, Follower
from fathomer.sonar.search.options import FindOptions
from fathomer.sonar.search.outputs import FILES, UNFAMILIAR, write_outputs, write_picker
from fathomer.sonar.search.query import BoxText, Example, Picture, Query
from fathomer.sonar.search.results import Search
from fathomer.sonar.search.targets import Assessor, Sighting
from fathomer.sonar.search.tracks import TrackBuilder, merged_on_map

AnyExample = Picture | tuple[Picture, BoxText]


def find(
    query: AnyExample | list[AnyExample],
    recording: PathLike | Recording,
    out: PathLike | None = None,
    matcher: Matcher | None = None,
    box: BoxText | None = None,
    width_m: float | None = None,
    top: int = 100,
    overwrite: bool = False,
    **options: Any,
) -> Search:
    """Find the objects that look like the query. With `out`, write targets.csv, hits.csv, a contact sheet and a page.

    `query` is a patch; or, with `box` (left, top, width, height), an image or a frame's number. It may also be a list
    of several examples, each a patch or a pair of an image or number and its box.
    `width_m` is the first example's true width; without it, that has the scale of the recording's first frame.
    `top` is how many hits to list. `options` are `FindOptions`: the sonar's geometry, and the navigation.

    >>> from fathomer.sonar import simulate_survey
    >>> search = find(0, simulate_survey("dive", frames=3, share_of_loop=0.04), box=(240, 150, 96, 96))
    >>> search.found, search.targets[0].is_query, search.targets[0].views
    (True, True, 3)
    """
    if top < 1:
        raise InputError(f"--top {top}", "it must be at least 1", "Correct it")
    settings, examples = FindOptions.of(options), _examples(query, box)
    recording, matcher = _opened(recording, settings.as_group(RecordingOptions)), matcher or load_matcher()
    _offer_picker(examples, recording, out, overwrite)
    navigator = Navigator(settings.as_group(NavigationOptions))
    inputs = [
        recording.path,
        recording.files,
        settings.navigation,
        [example.picture for example in examples],
        [member.name for member in matcher.members],
    ]
    with Results(out, "sonar find", inputs=inputs, files=FILES, overwrite=overwrite) as results:
        sequence, finder = RecordedFrames(recording), CandidateFinder(matcher, Query.of(examples, width_m, recording))
        course, to_given = _search_frames(sequence, finder, navigator, results)
        navigation = navigator.navigate(sequence, course.records, course.links)
        assessor = Assessor(course, navigation, to_given)
        search, sightings = _conclude(finder, assessor, top, results.partial)
        for warning in navigation.warnings:
            log.warning("%s", warning)
        if search.unfamiliar:
            log.warning(UNFAMILIAR)
        if results.wanted:
            write_outputs(results, search, sightings, finder.query, recording, navigation.fixes)
    return search


def _examples(query: AnyExample | list[AnyExample], box: BoxText | None) -> list[Example]:
    """`box` belongs to the first."""
    examples = []
    for one in query if isinstance(query, list) else [query]:
        picture, own_box = one if isinstance(one, tuple) else (one, None)
        examples.append(Example(int(picture) if isinstance(picture, np.integer) else picture, own_box))
    if not examples:
        raise InputError("the query", "it has no example", "Give at least one")
    if box is not None:
        if examples[0].box is not None:
            raise InputError("box", "the first example has a box of its own", "Leave one out")
        examples[0] = Example(examples[0].picture, box)
    return examples


def _opened(recording: PathLike | Recording, options: RecordingOptions) -> Recording:
    if isinstance(recording, Recording):
        options.refuse(RecordingOptions.model_fields, because="the recording is open already")
        return recording
    return open_recording(recording, **options.given())


def _offer_picker(examples: Sequence[Example], recording: Recording, out: PathLike | None, overwrite: bool) -> None:
    """A frame without a box is refused, with a page on which to draw one."""
    for picture, box in examples:
        if isinstance(picture, int) and box is None and out is not None:
            page = write_picker(Path(out), recording, picture, overwrite)
            remedy = f"Say where with --box X,Y,W,H, which you can draw on {page}"
            raise InputError(f"frame {picture}", "a whole frame is no query", remedy)


def _search_frames(
    sequence: RecordedFrames, finder: CandidateFinder, navigator: Navigator, results: Results
) -> tuple[Course, list[Array]]:
    """Search until the end or a signal. Returns the sonar's course, and each fan's matrix to the user's pixels."""
    follower = Follower()
    to_given: list[Array] = []
    frames = prefetched(follower.passing(sequence.arriving()))  # the odometry runs beside the search
    with one_blas_thread():
        for record, fan in results.until_stopped(tracked(frames, "Searching", sequence.length)):
            if not to_given:
                navigator.check(record, sequence)
            finder.add(record.index, fan)
            to_given.append(np.linalg.inv(fan.from_given))
    return follower.course.first(len(to_given)), to_given


def _conclude(finder: CandidateFinder, assessor: Assessor, top: int, partial: bool) -> tuple[Search, list[Sighting]]:
    """The result, and the sightings of all its targets, most probable first."""
    course, fixes, extent = assessor.course, assessor.navigation.fixes, max(finder.query.extent)
    candidates = finder.finish()
    tracks = TrackBuilder(candidates, course, extent).tracks(least=top)
    if fixes is not None:
        tracks = merged_on_map(tracks, course, fixes, extent)
    tracks.sort(key=assessor.target_probability, reverse=True)
    numbered = dict(enumerate(tracks, start=1))
    sightings = [one for number, track in numbered.items() for one in assessor.sightings(track, number)]
    sightings.sort(key=lambda one: one.hit.probability, reverse=True)

    # The targets run down to the last that is likelier the object than not, or that has a listed hit.
    hits = [one.hit for one in sightings[:top]]
    promising = [number for number, track in numbered.items() if track.best.logit > 0]
    count = max([*promising, *(hit.target for hit in hits)], default=0)
    search = Search(
        hits,
        frames=len(course.records),
        unfamiliar=finder.matcher.novelty(finder.best_patches()) > 1,
        targets=[assessor.target(numbered[number], number) for number in range(1, count + 1)],
        probability=assessor.found_probability(candidates),
        partial=partial,
    )
    return search, sightings
