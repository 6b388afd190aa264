import numpy as np
import torch

from fathomer.depth.known_views import KnownViews


def test_no_training_frame_is_unfamiliar_however_many_there_are():
    appearances = 0.3 * np.random.default_rng(0).standard_normal((1000, 64))
    known = KnownViews.fit(appearances, held_out_distances=np.array([0.05]))
    assert len(known.views) == 160 and known.novelty(appearances).max() < 1


def test_a_frame_further_out_than_any_that_was_tested_is_unfamiliar():
    known = KnownViews.fit(np.zeros((3, 64)), held_out_distances=np.array([0.2, 0.2]))
    frames = np.outer([0.2, 0.3], np.ones(64)).astype(np.float32)
    assert (known.novelty(frames) > 1).tolist() == [False, True]
    assert np.allclose(known.novelty(torch.from_numpy(frames), torch.tensor), known.novelty(frames))
