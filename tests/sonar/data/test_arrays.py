import h5py
import numpy as np
import pytest

from fathomer import InputError
from fathomer.sonar.data.options import ArrayKeys, TrainingDataOptions
from fathomer.sonar.data.sources import scoring_pairs, training_pairs


@pytest.mark.parametrize("channels_last", [False, True])
def test_other_peoples_hdf5_arrays_are_found_by_shape(tmp_path, channels_last):
    patches = np.random.default_rng(0).integers(0, 256, (16, 2, 96, 96), np.uint8)
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file["X"], file["y"] = ((np.moveaxis(patches, 1, 3) if channels_last else patches) / 255, np.arange(16) % 2)
    pairs = scoring_pairs(tmp_path / "a.hdf5", "test", ArrayKeys())
    assert np.array_equal(pairs.patches[pairs.pairs], patches) and pairs.labels[:2].tolist() == [False, True]
    assert [len(part.pairs) for part in training_pairs([tmp_path / "a.hdf5"], TrainingDataOptions())] == [12, 4]
    with h5py.File(tmp_path / "a.hdf5", "a") as file:
        file["other"] = np.zeros(16)
    with pytest.raises(InputError, match="--labels-key"):
        scoring_pairs(tmp_path / "a.hdf5", "test", ArrayKeys())
    assert scoring_pairs(tmp_path / "a.hdf5", "test", ArrayKeys(labels_key="y")).labels.sum() == 8


def read_back(folder, values):
    with h5py.File(folder / "a.h5", "w") as file:
        file["X"], file["y"] = values, np.arange(len(values)) % 2
    pairs = scoring_pairs(folder / "a.h5", "test", ArrayKeys())
    return pairs.patches[pairs.pairs]


@pytest.mark.parametrize("stray", [1.01, 40, -0.5])
def test_one_stray_value_does_not_move_the_scale(tmp_path, stray):
    values = np.full((4, 2, 96, 96), 0.4, np.float32)
    values[0, 0, 0, 0] = stray
    assert (read_back(tmp_path, values)[1:] == 102).all()


def test_values_that_are_centred_on_zero_keep_their_dark_half(tmp_path):
    patches = np.random.default_rng(0).integers(0, 256, (4, 2, 96, 96))
    assert np.abs(read_back(tmp_path, patches / 127.5 - 1) - patches).max() <= 1
