import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fathomer
from fathomer.depth.training.dataset import held_out_pairs
from tests.support import TINY_DEPTH


@given(st.integers(2, 5000), st.floats(0.001, 0.999))
def test_some_pairs_validate_and_some_train(total, share):
    assert set() < held_out_pairs(total, share) < set(range(total))


def test_held_out_pairs_without_any_hint_get_a_message_and_no_invented_error(footage, tmp_path, monkeypatch):
    def nothing_matches(left, *_):
        return [np.full(left.shape[:2], np.nan, np.float32)] * 2

    monkeypatch.setattr("fathomer.depth.training.cache.checked_sgbm", nothing_matches)
    with pytest.raises(fathomer.InputError, match="no pixel of the held-out pairs could be matched"):
        fathomer.depth.train(footage, tmp_path, config=TINY_DEPTH, steps=1)
