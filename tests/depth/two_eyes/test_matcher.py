"""The two-eye matcher, on pairs that are made by warping a texture, on simulated scenes, and on real ones."""

import cv2
import numpy as np
import pytest

from fathomer.core.arrays import size_of
from fathomer.depth.data.simulation.footage import simulate_stereo
from fathomer.depth.two_eyes.matcher import match_eyes, working_size
from fathomer.depth.two_eyes.resizing import enlarge
from fathomer.depth.two_eyes.settings import bundled_settings
from fathomer.io.images import as_image

SETTINGS = bundled_settings()
WIDTH, HEIGHT = 240, 192
Y, X = np.indices((HEIGHT, WIDTH), np.float32)
MIDDLE = np.s_[20:-20, 110:150]


def texture(seed=0, contrast=12.0, colour=(170, 90, 80)):
    """Tissue, three frames wide."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal((HEIGHT, 3 * WIDTH), np.float32), (0, 0), 1.2)
    return np.float32(colour) + (contrast * noise / noise.std())[..., None]


def seen(scene, shift=0.0, lowered=0.0):
    """The middle of a scene, `shift` pixels further left and `lowered` pixels further down."""
    return cv2.remap(scene, X + WIDTH + shift, Y - lowered, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def matched(left, right, mask=None):
    rng = np.random.default_rng(1)
    eyes = [np.clip(eye + rng.normal(0, 1, eye.shape), 0, 255).astype(np.uint8) for eye in (left, right)]
    return match_eyes(*eyes, SETTINGS, mask)


def with_instrument(step, half_width=6):
    """A bright rod that comes down to the frame's middle, `step` pixels of disparity in front of faint tissue."""
    tissue, metal = texture(contrast=3), texture(1, colour=(200, 200, 200))

    def rod(shift):
        return (np.abs(X + shift - 140) <= half_width) & (Y < 110)

    left = np.where(rod(0)[..., None], seen(metal), seen(tissue))
    right = np.where(rod(12 + step)[..., None], seen(metal, 12 + step), seen(tissue, 12))
    return matched(left, right), rod(0)


@pytest.mark.parametrize("disparity", [-50.5, -3.25, 0.0, 2.3, 17.6, 95.4])
def test_any_disparity_is_found_to_a_twentieth_of_a_pixel_with_no_range_given(disparity):
    match = matched(seen(texture()), seen(texture(), disparity))
    assert np.abs(match.disparity[MIDDLE] - disparity).mean() < 0.05
    assert match.matched[MIDDLE].all()


def test_a_slanted_surface_stays_a_plane():
    disparity = 10 + 0.1 * Y
    match = matched(seen(texture()), seen(texture(), disparity))
    assert np.abs(match.disparity - disparity)[MIDDLE].mean() < 0.05


@pytest.mark.parametrize("row_error", [2.0, -1.5, (X - 120) / 80], ids=["lower", "higher", "rolled"])
def test_row_error_is_not_read_as_disparity(row_error):
    slanted_grain = cv2.filter2D(texture(contrast=25), -1, np.eye(7, dtype=np.float32) / 7)
    match = matched(seen(slanted_grain), seen(slanted_grain, 15, row_error))
    assert np.abs(match.disparity[MIDDLE] - 15).mean() < 0.1
    assert match.row_error_px == pytest.approx(np.median(np.abs(row_error)), abs=0.15)


def test_a_dim_right_eye_of_another_colour_changes_nothing():
    match = matched(seen(texture()), seen(texture(), 15) * (0.4, 0.5, 0.7) + 6)
    assert np.abs(match.disparity[MIDDLE] - 15).mean() < 0.05


def test_the_strip_that_one_eye_sees_continues_the_surface_with_wide_bars():
    match = matched(seen(texture()), seen(texture(), 40))
    strip = np.s_[:, :36]
    assert not match.matched[strip].any()
    assert np.abs(match.disparity[strip] - 40).max() < 0.5
    assert np.median(match.deviation[strip]) > 3 * np.median(match.deviation[MIDDLE])


@pytest.mark.parametrize(("step", "half_width"), [(4, 6), (12, 6), (25, 6), (12, 2)])
def test_an_instrument_keeps_its_tip_and_no_sheet_joins_it_to_the_tissue(step, half_width):
    match, rod = with_instrument(step, half_width)
    assert np.mean(np.abs(match.disparity[rod] - 12 - step) < 1) > 0.95
    assert match.disparity[106, 140] == pytest.approx(12 + step, abs=1)
    away = cv2.distanceTransform((~rod).view(np.uint8), cv2.DIST_L2, 3)
    beside = match.disparity[(away > 2) & (away < 10)]
    assert np.mean(np.abs(beside - 12) < 1.5) > 0.85


def test_what_an_instrument_hides_is_filled_from_behind_with_wide_bars():
    match, _ = with_instrument(step=25)
    hidden = np.s_[20:90, 111:119]
    assert np.median(match.disparity[hidden]) == pytest.approx(12, abs=1)
    assert np.median(match.deviation[hidden]) > 5 * np.median(match.deviation[150:180, 60:200])


def test_blank_tissue_is_bridged_with_wide_bars():
    scene = texture()
    scene[56:136, WIDTH + 90 : WIDTH + 170] = (170, 90, 80)
    match = matched(seen(scene), seen(scene, 15))
    blank = np.s_[86:106, 120:140]
    assert np.abs(match.disparity[blank] - 15).max() < 0.5
    assert match.deviation[blank].mean() > 4 * np.median(match.deviation)


def test_a_highlight_digs_no_pit_and_has_wide_bars():
    def highlight(centre):
        return 200 * np.exp(-((np.hypot(X - centre, Y - 96) / 6) ** 4))[..., None]

    faint = texture(contrast=4)
    match = matched(seen(faint) + highlight(130), seen(faint, 15) + highlight(130 - 10))
    assert match.disparity[96, 130] == pytest.approx(15, abs=1)
    assert match.deviation[96, 130] > 5 * np.median(match.deviation)


def test_a_noisy_border_and_a_masked_mark_are_not_matched():
    border, mark = np.hypot(X - 120, Y - 96) > 100, (np.abs(X - 130) < 20) & (np.abs(Y - 60) < 8)
    left, right = seen(texture()), seen(texture(), 15)
    for eye in (left, right):
        eye[border] = 9
        eye[mark] = seen(texture(2, contrast=80))[mark]
    match = matched(left, right, mask=~mark)
    assert match.picture[border | mark].mean() < 0.02
    assert match.picture[~border & ~mark].mean() > 0.98
    assert np.percentile(np.abs(match.disparity[match.picture] - 15), 99) < 0.5


def test_unrelated_eyes_hardly_match():
    assert matched(seen(texture(1)), seen(texture(2))).matched_share < 0.25


@pytest.mark.parametrize("shape", [(1, 1), (33, 47), (20, 900), (900, 20)])
@pytest.mark.parametrize("level", [0, 255])
def test_an_empty_pair_of_any_shape_matches_nowhere(shape, level):
    frame = np.full((*shape, 3), level, np.uint8)
    match = match_eyes(frame, frame, SETTINGS)
    assert match.matched_share == 0
    assert np.isfinite(match.disparity).all()
    assert match.deviation.min() > 0.05 * shape[1]


def test_a_large_pair_is_matched_small_and_counted_in_its_own_pixels():
    left, right = (cv2.resize(seen(texture(), shift), (1280, 1024)) for shift in (0, 15))
    match = matched(left, right)
    assert size_of(match.disparity) == working_size((1280, 1024), SETTINGS) == (320, 256)
    assert np.median(match.disparity) == pytest.approx(80, abs=0.1)


def depth_errors(folder, focal_times_baseline):
    """For each pair: the mean error in mm, and the share of the truth that the 95% interval holds."""
    for file in sorted(folder.glob("left/*.png")):
        truth = np.load(folder / "depth" / f"{file.stem}.npy").astype(np.float32)
        match = match_eyes(as_image(file), as_image(folder / "right" / file.name), SETTINGS)
        known = truth > 0
        disparity = enlarge(match.disparity, size_of(truth))[known]
        interval = 1.96 * cv2.resize(match.deviation, size_of(truth))[known]
        covered = np.abs(disparity - focal_times_baseline / truth[known]) <= interval
        yield np.abs(focal_times_baseline / disparity - truth[known]).mean(), covered.mean()


def test_unseen_hard_scenes_are_measured_within_their_bars():
    footage = simulate_stereo("hard", 5, 1, (640, 512), focal_px=576, seed=31, hard=True)
    errors, covered = np.transpose(list(depth_errors(footage, 576 * 5)))
    assert np.median(errors) < 3.5  # mm, with the strip that one eye sees
    assert 0.9 < covered.mean() < 0.99


def test_real_organs_are_measured_to_about_a_millimetre_within_their_bars(real):
    errors, covered = np.transpose(list(depth_errors(real / "stereo/opencas", 2040.236)))
    assert len(errors) == 24
    assert errors.mean() < 1.15
    assert 0.9 < covered.mean() < 0.98
