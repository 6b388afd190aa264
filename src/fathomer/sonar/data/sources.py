"""Whatever data a user names, as the parts that a command needs."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.files import existing
from fathomer.io.results import result_file
from fathomer.sonar.data.arrays import read_pair_arrays
from fathomer.sonar.data.labelled import Labelled
from fathomer.sonar.data.lists import read_pair_list
from fathomer.sonar.data.options import ArrayKeys, TrainingDataOptions
from fathomer.sonar.data.pairs import PairSet, read_pairs, write_pairs
from fathomer.sonar.data.protocol import build_part, build_parts
from fathomer.sonar.data.splits import split
from fathomer.sonar.data.unlabelled import warped_pairs
from fathomer.sonar.patches import PATCH
from fathomer.sonar.recordings.options import RecordingOptions
from fathomer.sonar.recordings.recording import Recording, open_recording

_HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
_LIST_SUFFIXES = (".csv", ".tsv", ".txt")
_FITTED_PARTS = ("train", "validation")
_SMALLEST_WINDOW_PX, _LARGEST_WINDOW_PX = 16, 2048
_TRAINING_SHARE = 0.75  # of the patches of a list or of arrays
_NO_ARRAYS = "no HDF5 file of someone else's arrays is read"


def _require_labelled(path: Path) -> Labelled:
    labelled = Labelled.find(path)
    if labelled is None:
        remedy = "Give frames with XML, JSON or YOLO boxes, or a folder of crops for each class"
        raise InputError(path, "it holds no labelled objects", remedy)
    return labelled


def make_pairs(
    data: PathLike,
    out: PathLike,
    test_classes: Collection[str] | None = None,
    validation_classes: Collection[str] | None = None,
    window_px: int = PATCH,
    seed: int = 0,
    overwrite: bool = False,
) -> dict[str, dict[str, Any]]:
    """Write a pairs file from labelled frames or crops, and return a summary of each part.

    >>> from fathomer.sonar import simulate_labelled
    >>> list(make_pairs(simulate_labelled("labelled", frames=8), "pairs.h5"))
    ['train', 'validation', 'test']
    """
    if not _SMALLEST_WINDOW_PX <= window_px <= _LARGEST_WINDOW_PX:
        cause = f"it must be from {_SMALLEST_WINDOW_PX} to {_LARGEST_WINDOW_PX} pixels"
        raise InputError(f"--window {window_px}", cause, "Correct it")
    path = existing(data)
    # The images that a JSON file names lie in its folder, and are inputs too.
    out = result_file(out, inputs=[path if path.is_dir() else path.parent, path], overwrite=overwrite)
    labelled = _require_labelled(path)
    if labelled.are_crops and window_px != PATCH:
        raise InputError("--window", "it has no effect, since crops are used whole", "Leave it out")
    parts = build_parts(labelled, split(labelled, test_classes, validation_classes), side=window_px, seed=seed)
    write_pairs(out, parts)
    return {name: part.summary() for name, part in parts.items()}


def scoring_pairs(data: PathLike, part: str, keys: ArrayKeys) -> PairSet:
    """One part of a pairs file or of labelled data, or all of a pair list."""
    path = existing(data)
    is_hdf5 = path.suffix.lower() in _HDF5_SUFFIXES
    stored = read_pairs(path, [part]) if is_hdf5 else None
    if is_hdf5 and stored is None:
        return read_pair_arrays(path, part, keys).require_both_labels(path)
    keys.refuse(ArrayKeys.model_fields, because=_NO_ARRAYS)
    if stored is not None:
        pairs = stored[part]
    elif path.suffix.lower() in _LIST_SUFFIXES:
        pairs = read_pair_list(path)
    else:
        labelled = _require_labelled(path)
        pairs = build_parts(labelled, split(labelled), [part])[part]
    return pairs.require_both_labels(path)


def training_pairs(data: Sequence[Path], options: TrainingDataOptions, refit: bool = False) -> tuple[PairSet, PairSet]:
    """The training and validation parts of all sources. For a `refit`, the first holds the second.

    Crops named after the first source are extra classes: they only train, and keep their pixel scale.
    """
    if not data:
        raise InputError("DATA", "none was named", "Name a pairs file, labelled frames or a recording")
    reader = _TrainingReader(options)
    found = [reader.parts(existing(path), is_first=position == 0) for position, path in enumerate(data)]
    reader.refuse_unused_options()
    for parts in found:
        if refit and "validation" in parts:
            parts["train"] = parts["train"].plus(parts["validation"])
    training = PairSet.joined([parts["train"] for parts in found])
    validation = PairSet.joined([parts["validation"] for parts in found if "validation" in parts])
    return training, validation


def unlabelled_recordings(data: Sequence[Path], options: TrainingDataOptions) -> list[Recording]:
    """The sources as recordings, or none if any of them has labels."""
    paths = [existing(path) for path in data]
    if any(path.suffix.lower() in _HDF5_SUFFIXES + _LIST_SUFFIXES or Labelled.find(path) for path in paths):
        return []
    options.refuse(ArrayKeys.model_fields, because=_NO_ARRAYS)
    return [open_recording(path, **options.as_group(RecordingOptions).given()) for path in paths]


class _TrainingReader:
    """Reads one source after another, and notes which groups of options any of them needed."""

    def __init__(self, options: TrainingDataOptions) -> None:
        self._options = options
        self._has_read_arrays = self._has_read_recording = False

    def parts(self, path: Path, is_first: bool) -> dict[str, PairSet]:
        if path.suffix.lower() in _HDF5_SUFFIXES:
            return read_pairs(path, _FITTED_PARTS) or self._array_parts(path)
        if path.suffix.lower() in _LIST_SUFFIXES:
            return _hold_out(read_pair_list(path), path)
        labelled = Labelled.find(path)
        if labelled is None:
            return self._recording_parts(path)
        if labelled.are_crops and not is_first:
            frames, classes = list(labelled.frames), set(labelled.frames_by_class())
            return {"train": build_part(labelled, frames, classes, PATCH, seed=[0], keep_scale=True)}
        return build_parts(labelled, split(labelled), _FITTED_PARTS)

    def _array_parts(self, path: Path) -> dict[str, PairSet]:
        self._has_read_arrays = True
        return _hold_out(read_pair_arrays(path, "train", self._options.as_group(ArrayKeys)), path)

    def _recording_parts(self, path: Path) -> dict[str, PairSet]:
        self._has_read_recording = True
        recording = open_recording(path, **self._options.as_group(RecordingOptions).given())
        log.info("%s has no labels: learning from known warps of its frames.", path)
        return warped_pairs(recording, seed=0)

    def refuse_unused_options(self) -> None:
        if not self._has_read_arrays:
            self._options.refuse(ArrayKeys.model_fields, because=_NO_ARRAYS)
        if not self._has_read_recording:
            because = "it is for recordings without labels, and labelled images are used as they are"
            self._options.refuse(RecordingOptions.model_fields, because)


def _hold_out(pairs: PairSet, origin: Path) -> dict[str, PairSet]:
    """A training and a validation part that share no patch; pairs that would join the two are dropped."""
    boundary = round(_TRAINING_SHARE * len(pairs.patches))
    parts = {}
    for name, start, end in (("train", 0, boundary), ("validation", boundary, len(pairs.patches))):
        is_inside = ((pairs.pairs >= start) & (pairs.pairs < end)).all(axis=1)
        part = PairSet.from_matches(pairs.patches[start:end], pairs.pairs[is_inside] - start, pairs.kinds[is_inside])
        part = replace(part, class_names=[f"{name}-{number}" for number in part.class_names])  # no name is in both
        parts[name] = part.require_both_labels(f"{origin} ({name} part)")
    return parts
