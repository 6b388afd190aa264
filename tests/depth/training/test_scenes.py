import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fathomer.depth.training.scenes import distinct_views, held_out_frames


@settings(max_examples=40)
@given(st.integers(2, 300), st.floats(0.001, 0.999), st.sampled_from([0, 0.01, 1]))
def test_some_frames_are_held_out_and_some_train(count, share, variety):
    appearances = variety * np.random.default_rng(count).standard_normal((count, 8))
    assert 0 < held_out_frames(appearances, share).sum() < count


def test_a_scene_is_held_out_whole_even_if_the_camera_comes_back_to_it():
    rng = np.random.default_rng(0)
    scenes = np.tile(np.repeat(np.arange(8), 5), 2)
    appearances = rng.standard_normal((8, 64))[scenes] + 0.01 * rng.standard_normal((80, 64))
    held_out = held_out_frames(appearances, share=0.25)
    assert held_out.sum() == 20 and not set(scenes[held_out]) & set(scenes[~held_out])
    assert distinct_views(appearances[held_out]) == 2
