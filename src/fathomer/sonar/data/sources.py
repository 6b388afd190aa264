"""Whatever data a user names, as the parts that a command needs."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.files import existing
from fathomer.io.results import result_file
from fathomer.sonar.data.lists import hold_out, read_pair_arrays, read_pair_list
from fathomer.sonar.data.options import ArrayKeys, TrainingDataOptions
from fathomer.sonar.data.pairs import PairSet, read_pairs, write_pairs
from fathomer.sonar.data.protocol import Labelled, build_part, build_parts, split
from fathomer.sonar.data.unlabelled import warped_pairs
from fathomer.sonar.patches import PATCH
from fathomer.sonar.recordings.options import RecordingOptions
from fathomer.sonar.recordings.recording import open_recording

_HDF5, _LISTS = (".h5", ".hdf5", ".hdf"), (".csv", ".tsv", ".txt")
_FITTED = ("train", "validation")


def _labelled(path: Path) -> Labelled | None:
    return Labelled.find(path) if path.is_dir() or path.suffix.lower() == ".json" else None


def _require_labelled(path: Path) -> Labelled:
    if (data := _labelled(path)) is None:
        remedy = "Give frames with XML, JSON or YOLO boxes, or a folder of crops for each class"
        raise InputError(path, "it holds no labelled objects", remedy)
    return data


def make_pairs(
    data: PathLike,
    out: PathLike,
    test_classes: Collection[str] | None = None,
    validation_classes: Collection[str] | None = None,
    window_px: int = PATCH,
    seed: int = 0,
    overwrite: bool = False,
) -> dict[str, dict[str, Any]]:
    """Write a pairs file from labelled frames or crops, and return a summary of each part."""
    if not 16 <= window_px <= 2048:
        raise InputError(f"--window {window_px}", "it must be from 16 to 2048 pixels", "Correct it")
    path, out = existing(data), result_file(out, [data], overwrite)
    labelled = _require_labelled(path)
    parts = build_parts(labelled, split(labelled, test_classes, validation_classes), side=window_px, seed=seed)
    write_pairs(out, parts)
    return {name: part.summary() for name, part in parts.items()}


def scoring_pairs(data: PathLike, part: str, keys: ArrayKeys) -> PairSet:
    """One part of a pairs file or of labelled data, or all of a pair list."""
    path = existing(data)
    if path.suffix.lower() in _HDF5:
        parts = read_pairs(path, [part])
        pairs = read_pair_arrays(path, part, **keys.given()) if parts is None else parts[part]
    elif path.suffix.lower() in _LISTS:
        pairs = read_pair_list(path)
    else:
        labelled = _require_labelled(path)
        pairs = build_parts(labelled, split(labelled), [part])[part]
    return pairs.require_both_labels(path)


def training_pairs(data: Sequence[Path], options: TrainingDataOptions) -> tuple[PairSet, PairSet]:
    """The training and validation parts of all sources.

    Crops named after the first source are extra classes: they only train, and keep their pixel scale.
    """
    keys, found = options.as_group(ArrayKeys), []
    for position, path in enumerate(map(existing, data)):
        if path.suffix.lower() in _HDF5:
            found.append(read_pairs(path, _FITTED) or hold_out(read_pair_arrays(path, "train", **keys.given()), path))
        elif path.suffix.lower() in _LISTS:
            found.append(hold_out(read_pair_list(path), path))
        elif (labelled := _labelled(path)) is None:
            recording = open_recording(path, **options.as_group(RecordingOptions).given())
            log.info("%s has no labels: learning from known warps of its frames.", path)
            found.append(warped_pairs(recording, 0))
        elif labelled.are_crops and position:
            found.append(
                {
                    "train": build_part(
                        labelled, list(labelled.frames), set(labelled.frames_by_class()), PATCH, [0], keep_scale=True
                    )
                }
            )
        else:
            found.append(build_parts(labelled, split(labelled), _FITTED))
    if not found:
        raise InputError("DATA", "none was named", "Name a pairs file, labelled frames or a recording")
    training, validation = (PairSet.joined([parts[name] for parts in found if name in parts]) for name in _FITTED)
    return training, validation
