"""SCARED: `dataset_N/keyframe_M`, each with one raw pair and mostly a stacked video."""

import re
import tarfile
from functools import cached_property, partial
from pathlib import Path

from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.depth.data.layouts.folders import entry, folders_having
from fathomer.depth.data.take import Purpose, Request, Take
from fathomer.depth.data.truth import Truth, points_depth
from fathomer.depth.geometry.formats.finding import named_files
from fathomer.io.files import child_named
from fathomer.io.image_files import ImageFiles
from fathomer.io.images import decode_pixels, read_pixels
from fathomer.io.sources import open_frames

_CALIBRATION = "endoscope_calibration.yaml"
_TEST_SET = re.compile(r"test_?dataset.*|dataset_?[89]", re.IGNORECASE)


def takes(request: Request) -> list[Take]:
    """One for each keyframe, from the root, a data set or a keyframe itself."""
    with_images = folders_having(request.path, "left_image.png", levels=2)
    keyframes = [folder for folder in with_images if child_named(folder, _CALIBRATION)]
    chosen = [folder for folder in keyframes if request.purpose == _split_of(folder)] or keyframes
    if len(chosen) < len(keyframes):
        log.info("SCARED: using the %d keyframes of its %s sets.", len(chosen), request.purpose)
    return [_take(folder, request.purpose) for folder in chosen]


def _split_of(keyframe: Path) -> Purpose:
    return "test" if _TEST_SET.fullmatch(keyframe.parent.name) else "train"


def _take(folder: Path, purpose: Purpose) -> Take:
    name = f"{folder.resolve().parent.name}/{folder.resolve().name}"
    calibration = partial(named_files, entry(folder, _CALIBRATION))
    video, points = folder / "data" / "rgb.mp4", folder / "data" / "scene_points.tar.gz"
    if video.exists() and (purpose != "test" or points.exists()):
        return Take(name, open_frames(video), None, calibration, _ScenePoints(points).truth, "scared", "stacked")

    def truth(position: int) -> Truth | None:
        file = child_named(folder, "left_depth_map.tiff")
        return None if file is None else Truth(depth_mm=points_depth(read_pixels(file), file))

    left, right = ImageFiles([entry(folder, "left_image.png")]), ImageFiles([entry(folder, "right_image.png")])
    return Take(name, left, right, calibration, truth, "scared")


class _ScenePoints:
    """The truth for each video frame: TIFFs in an archive, with the left eye on top."""

    def __init__(self, archive: Path) -> None:
        self._archive = archive

    @cached_property
    def _reader(self) -> tarfile.TarFile:
        """Kept open, because a gzip file can only be read from its start."""
        return tarfile.open(self._archive)

    @cached_property
    def _members(self) -> dict[int, tarfile.TarInfo]:
        members = {}
        for member in self._reader:
            number = re.search(r"(\d+)\.tiff?$", member.name)
            if number and member.isfile():
                members[int(number[1])] = member
        return members

    def truth(self, position: int) -> Truth | None:
        try:
            if position not in self._members:
                return None
            file = self._reader.extractfile(self._members[position])
            assert file is not None
            content = file.read()
        except (tarfile.TarError, EOFError):
            raise InputError(self._archive, "the archive is damaged", "Download it again") from None
        both_eyes = points_depth(decode_pixels(content, self._archive), self._archive)
        return Truth(depth_mm=both_eyes[: len(both_eyes) // 2])
