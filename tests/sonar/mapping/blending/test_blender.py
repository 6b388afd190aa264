"""Blending and the flat field, on made-up frames of piles."""

import cv2
import numpy as np
import pytest

from fathomer.sonar.mapping.blending.blender import Blender, View
from fathomer.sonar.mapping.blending.flat_field import FlatField
from fathomer.sonar.mapping.blending.grid import Grid
from fathomer.sonar.mapping.rigid import rigid

SIDE, BED = 400, 40
PILES = [(x, 280) for x in range(150, 220, 16)]
GRID = Grid((SIDE, SIDE), 1.0, (0.0, 0.0))
UP = np.diag([1.0, -1.0, 1.0])


def frame(seed, piles=PILES):
    scene = np.full((SIDE, SIDE), BED, np.float32)
    for pile in piles:
        cv2.circle(scene, pile, 2, 220, -1)
    return np.clip(scene + np.random.default_rng(seed).normal(0, 8, scene.shape), 1, 255).astype(np.uint8)


def view(image, x=0, y=0):
    return View(image, (SIDE / 2, SIDE), UP @ rigid(0, x, y))


def blend(views):
    blender = Blender(GRID)
    for step in (blender.choose, blender.average):
        for one in views:
            step(one)
    return blender.picture()


def bright_spots(image):
    return cv2.connectedComponents((image > 100).view(np.uint8))[0] - 1


def test_misplaced_frames_give_each_pile_once_and_at_full_brightness():
    views = [view(frame(seed), 0, shift) for seed, shift in enumerate((-6, 0, 6))]
    picture = blend(views)
    assert bright_spots(picture) == len(PILES)
    assert (picture > 180).sum() == pytest.approx((views[0].image > 180).sum(), rel=0.1)


def test_a_pile_that_most_frames_miss_is_not_faded():
    picture = blend([view(frame(seed, PILES if seed == 3 else [])) for seed in range(8)])
    assert min(picture[y, x] for x, y in PILES) > 190


def test_frames_that_agree_are_averaged():
    picture = blend([view(frame(seed)) for seed in range(9)])
    assert picture[268:275, 150:215].std() < 0.5 * frame(0)[268:275, 150:215].std()
    assert min(picture[y, x] for x, y in PILES) > 205


def test_the_picture_is_zero_outside_the_frames_and_only_there():
    half = np.ones((SIDE, SIDE), np.uint8)
    half[:, 100:] = 0
    assert np.array_equal(blend([view(half), view(half)]), half)


def test_a_stripe_that_moves_with_the_sonar_is_removed_and_a_wall_that_it_follows_is_not():
    views = []
    for step in range(12):
        image = frame(step, piles=[])
        image[40:43] += 60  # across the direction of travel, so no real thing stays there
        image[:, 120:123] += 60
        views.append(view(image, 0, 6 * step))
    cleaned = FlatField.learn(views).removed_from(views[5]).image
    assert cleaned[41, :100].mean() == pytest.approx(BED, abs=8)
    assert cleaned[60:, 121].mean() == pytest.approx(BED + 60, abs=5)
