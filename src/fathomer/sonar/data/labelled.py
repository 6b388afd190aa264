"""Labelled images: frames with boxes, or a folder of crops for each class."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from fathomer.core.arrays import Array
from fathomer.io.files import IMAGE_SUFFIXES, children
from fathomer.io.image_files import ImageFiles
from fathomer.sonar.data.annotations import read_annotated
from fathomer.sonar.data.boxes import Box, class_key


@dataclass(frozen=True)
class Labelled:
    """Images and their objects. A crop is an image that is one object, so its box gives only the class."""

    origin: Path
    frames: dict[Path, list[Box]]
    are_crops: bool

    @classmethod
    def find(cls, path: Path) -> Self | None:
        """The labelled images in a folder or in a JSON file's annotations, if there are any."""
        if not path.is_dir() and path.suffix.lower() != ".json":
            return None
        frames = read_annotated(path)
        if frames:
            return cls(path, frames, are_crops=False)
        folders = [child for child in children(path) if child.is_dir()] if path.is_dir() else []
        crops = {}
        for folder in folders:
            for file in children(folder, IMAGE_SUFFIXES):
                crops[file] = [Box(class_key(folder.name), x=0, y=0, width=1, height=1)]
        class_folders = {file.parent for file in crops}
        return cls(path, crops, are_crops=True) if len(class_folders) > 1 else None

    def frames_by_class(self) -> dict[str, set[Path]]:
        """Where each class is seen."""
        seen = defaultdict(set)
        for frame, boxes in self.frames.items():
            for box in boxes:
                seen[box.name].add(frame)
        return dict(seen)

    @cached_property
    def _files(self) -> ImageFiles:
        return ImageFiles(list(self.frames), grey=True)

    def images(self, frames: Sequence[Path]) -> Iterator[tuple[Path, Array]]:
        """These frames with their pixels, on the intensity scale of the whole data set. Damaged ones are left out."""
        positions = {frame: position for position, frame in enumerate(self.frames)}
        for frame, image in zip(frames, self._files.read([positions[frame] for frame in frames]), strict=True):
            if image is not None:
                yield frame, image
