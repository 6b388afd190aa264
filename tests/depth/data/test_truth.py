"""The readers of ground truth that we wrote."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fathomer import InputError
from fathomer.depth.data.layouts import plain
from fathomer.depth.data.truth import read_npy, read_pfm
from tests.support import write_eyes

PFM = b"Pf\n3 2\n-1.0\n" + np.arange(6, dtype="<f4").tobytes()


def test_a_pfm_is_stored_from_the_bottom_row(tmp_path):
    (tmp_path / "a.pfm").write_bytes(PFM)
    np.testing.assert_array_equal(read_pfm(tmp_path / "a.pfm"), [[3, 4, 5], [np.nan, 1, 2]])


@given(st.lists(st.tuples(st.integers(0, 16), st.integers(0, 2), st.binary(max_size=6)), max_size=3))
def test_a_fuzzed_pfm_is_read_or_refused_cleanly(tmp_path, edits):
    data = bytearray(PFM)
    for start, length, noise in edits:
        data[start : start + length] = noise
    (tmp_path / "a.pfm").write_bytes(data)
    with suppress(InputError):
        assert 0 < read_pfm(tmp_path / "a.pfm").nbytes < len(data)


@pytest.mark.parametrize("values", [np.ones((2, 2, 3)), np.array([["a"]]), np.array([[None]])])
def test_other_arrays_are_refused_as_depth(tmp_path, values):
    np.save(tmp_path / "a.npy", values)
    with pytest.raises(InputError, match="H x W"):
        read_npy(tmp_path / "a.npy")


def test_a_users_truth_in_metres_is_refused(tmp_path, pairs):
    folder = write_eyes(tmp_path / "footage", pairs[:1])
    take = plain.take(folder)
    (folder / "depth").mkdir()
    np.save(folder / "depth" / f"{take.left.name(0)}.npy", np.full((192, 240), 0.05))
    with pytest.raises(InputError, match="not in metres"):
        plain.take(folder).truth(0)
