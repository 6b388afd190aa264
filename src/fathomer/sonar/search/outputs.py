"""A search's files: its tables, a contact sheet, and a page with each target's views, the map and a box picker."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.io.csv_files import write_table
from fathomer.io.images import write_image
from fathomer.io.results import Results
from fathomer.reports.page import Report, data_url
from fathomer.reports.pictures import captioned, grid
from fathomer.sonar.mapping.navigation.fixes import Fixes
from fathomer.sonar.mapping.poses import X, Y
from fathomer.sonar.patches import cut
from fathomer.sonar.recordings.recording import Recording
from fathomer.sonar.search.query import Query, rescaled
from fathomer.sonar.search.results import Hit, Search, Target
from fathomer.sonar.search.targets import Sighting

HITS, TARGETS, SHEET, PAGE = FILES = "hits.csv", "targets.csv", "contact-sheet.png", "report.html"
PICKER_PAGE = "pick-a-box.html"
UNFAMILIAR = "This imagery is unlike what the model has seen: trust the order more than the probabilities."
_COLUMNS_EXPLAINED = (
    "A target is one object, and its probability is that it is of the query's kind. Its views are the frames that show "
    "it. Range, bearing (positive to starboard) and the size of its echo are those of its best view, in pixels of the "
    "fan where metres are not known."
)

_SHEET_CELLS, _SHEET_COLUMNS = 40, 10
_TARGETS_PICTURED, _VIEWS_PICTURED = 10, 6
_FRAMES_TO_PICK_FROM = 8


def _patches(sightings: Sequence[Sighting], query: Query, recording: Recording) -> dict[Sighting, Array]:
    """Each sighting's patch, from its frame, which is read again."""
    by_frame = defaultdict(list)
    for sighting in sightings:
        by_frame[sighting.hit.frame].append(sighting)
    patches = {}
    for index, fan in recording.read(sorted(by_frame)) if by_frame else ():
        image = query.scaled(fan)
        for sighting in by_frame[index]:
            patches[sighting] = cut(image, *rescaled(sighting.centre_px, source=fan.image, target=image))
    return patches


def _cell(sighting: Sighting, patch: Array) -> Array:
    hit = sighting.hit
    return captioned(patch, f"target {hit.target}", f"frame {hit.frame}", f"{hit.probability:.2f} +-{hit.std:.2f}")


def write_outputs(
    results: Results,
    search: Search,
    sightings: Sequence[Sighting],
    query: Query,
    recording: Recording,
    fixes: Fixes | None,
) -> None:
    """Write all of `FILES`. `sightings` are those of all targets, most probable first."""
    with results.file(HITS) as path:
        write_table(path, [field.name for field in fields(Hit)], map(astuple, search.hits))
    with results.file(TARGETS) as path:
        write_table(path, [field.name for field in fields(Target)], map(astuple, search.targets))

    on_sheet = sightings[: min(len(search.hits), max(_SHEET_CELLS - len(query.patches), 0))]
    best_views = [
        [sighting for sighting in sightings if sighting.hit.target == target.target][:_VIEWS_PICTURED]
        for target in search.targets[:_TARGETS_PICTURED]
    ]
    patches = _patches([*on_sheet, *(view for views in best_views for view in views)], query, recording)
    cells = {sighting: _cell(sighting, patch) for sighting, patch in patches.items()}
    examples = [captioned(patch, "query") for patch in query.patches]
    with results.file(SHEET) as path:
        write_image(path, grid(examples + [cells[sighting] for sighting in on_sheet], _SHEET_COLUMNS))

    report = Report(f"Sonar search: {recording.path}").verdict(search.verdict, good=search.found or None)
    if search.unfamiliar:
        report.verdict(UNFAMILIAR, good=False)
    report.picture("The query", grid(examples, _SHEET_COLUMNS)).tables(search.table()).text(_COLUMNS_EXPLAINED)
    if fixes is not None:
        report.widget("Map", Path(__file__).with_name("map.js"), _map_data(search, fixes))
    unlikely = []
    for target, views in zip(search.targets, best_views, strict=False):
        if target.probability >= 0.5:
            title = f"Target {target.target}: probability {target.probability:.2f}"
            report.picture(title, grid([cells[view] for view in views], _VIEWS_PICTURED))
        else:
            unlikely.append(cells[views[0]])
    if unlikely:
        report.picture("Unlikely targets, each in its best view", grid(unlikely, _VIEWS_PICTURED))
    best_frames = [target.best_frame for target in search.targets[: _FRAMES_TO_PICK_FROM // 2]]
    _add_picker(report, recording, best_frames)
    with results.file(PAGE) as path:
        report.write(path)


def _map_data(search: Search, fixes: Fixes) -> dict[str, Any]:
    track = fixes.poses[fixes.complete].round(2)
    placed = [target for target in search.targets if target.east_m is not None]
    return {
        "track": {"x": track[:, X].tolist(), "y": track[:, Y].tolist()},
        "targets": [
            {"number": target.target, "probability": target.probability, "x": target.east_m, "y": target.north_m}
            for target in placed
        ],
    }


def _add_picker(report: Report, recording: Recording, wanted: Sequence[int]) -> None:
    """Add the wanted frames, and others from all over the recording, for the user to draw a box on."""
    others = recording.source.spread(recording.indices, _FRAMES_TO_PICK_FROM - len(set(wanted)))
    frames = [
        {
            "index": index,
            "image": data_url(fan.image),
            "size": size_of(fan.image),
            "toGiven": np.linalg.inv(fan.from_given)[:2].tolist(),
        }
        for index, fan in recording.read(sorted({*wanted, *others}))
    ]
    data = {"frames": frames, "first": wanted[0] if wanted else frames[0]["index"]}
    report.widget("Pick a box to search for", Path(__file__).with_name("picker.js"), data)


def write_picker(out: Path, recording: Recording, frame: int, overwrite: bool) -> Path:
    """Write a page with only the box picker, on this frame and some others."""
    inputs = [recording.path, *recording.files]
    with Results(out, "sonar pick", inputs=inputs, files=[PICKER_PAGE], overwrite=overwrite) as results:
        recording.frame(frame)  # refuses a number that the recording lacks
        report = Report(f"Sonar search: {recording.path}")
        _add_picker(report, recording, [frame])
        with results.file(PICKER_PAGE) as path:
            report.write(path)
    return results.folder / PICKER_PAGE
