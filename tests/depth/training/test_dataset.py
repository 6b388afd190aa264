from dataclasses import replace

import numpy as np
import pytest

import fathomer
from fathomer.depth.training.examples import Examples
from fathomer.depth.two_eyes.matcher import match_eyes
from tests.support import TINY_DEPTH


def test_held_out_pairs_without_any_hint_get_a_message_and_no_invented_error(footage, tmp_path, monkeypatch):
    def nothing_matches(*arguments):
        match = match_eyes(*arguments)
        return replace(match, matched=np.zeros_like(match.matched))

    monkeypatch.setattr("fathomer.depth.training.cache.match_eyes", nothing_matches)
    with pytest.raises(fathomer.InputError, match="no pixel of the held-out pairs could be matched"):
        fathomer.depth.train(footage, tmp_path, config=TINY_DEPTH, steps=1)


@pytest.mark.parametrize("power", [0, 1.5])
def test_the_footage_shows_whether_nearer_frames_are_brighter(monkeypatch, power):
    parallax = np.linspace(0.04, 0.08, 8)[:, None, None, None]
    grey = 100 * (parallax / 0.06) ** power + np.array([2, -2, -2, 2] * 2).reshape(parallax.shape)
    records = {
        "images": np.broadcast_to(grey[..., None], (8, 2, 8, 8, 3)),
        "hints": np.broadcast_to(parallax, (8, 2, 4, 4)),
        "matched": np.ones((8, 2, 4, 4), bool),
    }
    monkeypatch.setattr(Examples, "read", lambda *_: records)
    assert Examples([], np.zeros((8, 2))).fall_off() == pytest.approx(power, abs=0.05)
