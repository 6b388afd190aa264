from dataclasses import replace

import numpy as np
import pytest

import fathomer
from fathomer.depth.two_eyes.matcher import match_eyes
from tests.support import TINY_DEPTH


def test_held_out_pairs_without_any_hint_get_a_message_and_no_invented_error(footage, tmp_path, monkeypatch):
    def nothing_matches(*arguments):
        match = match_eyes(*arguments)
        return replace(match, matched=np.zeros_like(match.matched))

    monkeypatch.setattr("fathomer.depth.training.cache.match_eyes", nothing_matches)
    with pytest.raises(fathomer.InputError, match="no pixel of the held-out pairs could be matched"):
        fathomer.depth.train(footage, tmp_path, config=TINY_DEPTH, steps=1)
