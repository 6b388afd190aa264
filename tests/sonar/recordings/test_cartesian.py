import cv2
import numpy as np
import pytest

from fathomer.sonar.recordings.fan_maker import as_fan
from tests.sonar.recordings.samples import FAN_ECHO, brightest, drawn_fan


@pytest.mark.parametrize("quarter_turns", range(4))
@pytest.mark.parametrize("surround", [0, 255, 128])
def test_a_fan_in_any_direction_on_any_surround_gives_the_same_echo(quarter_turns, surround):
    image = np.rot90(drawn_fan(surround=surround), quarter_turns)
    fan = as_fan(image, metres_per_px=0.1)
    assert brightest(fan) == pytest.approx((10, 30), rel=0.015)
    assert (fan.image > 0).sum() == pytest.approx((drawn_fan() > 0).sum(), rel=0.08)
    y, x = np.argwhere(image == 240).mean(axis=0)
    assert fan.position(*fan.from_given_px(x, y)) == pytest.approx((5, 8.66), abs=0.15)
    assert fan.to_given_px(*fan.from_given_px(x, y)) == pytest.approx((x, y))
    assert np.array_equal(
        fan.upright(np.rot90(drawn_fan()[50:80, 200:240], quarter_turns)), drawn_fan()[50:80, 200:240]
    )


def test_a_fan_at_a_slant_is_turned_upright():
    image = cv2.warpAffine(drawn_fan(), cv2.getRotationMatrix2D((170, 160), 35, 1), (340, 300))
    assert brightest(as_fan(image)) == pytest.approx(FAN_ECHO, rel=0.02)


def test_a_shadow_at_the_rim_is_inside_and_a_label_is_outside():
    image = drawn_fan()
    image[:60, 165:175] = 0
    image[165:175, 5:40] = 255
    fan = as_fan(image)
    assert fan.image[20:60, 170].all() and not fan.image[165:].any()


@pytest.mark.parametrize("quarter_turns", [0, 1, 2])
def test_a_mirrored_fan(quarter_turns):
    image = np.rot90(drawn_fan(size=(400, 180)), quarter_turns)
    assert brightest(as_fan(image, mirror=True)) == pytest.approx((100, -30), rel=0.015)


def test_a_stated_apex_places_and_turns_a_crop():
    crop = drawn_fan()[50:110, 150:230]
    assert brightest(as_fan(crop, apex_px="20, 110")) == pytest.approx(FAN_ECHO, rel=0.01)
    assert brightest(as_fan(crop[:, ::-1], apex_px=(59, 110), mirror=True)) == pytest.approx(FAN_ECHO, rel=0.01)
    assert brightest(as_fan(np.rot90(crop, 2), apex_px=(59, -51))) == pytest.approx(FAN_ECHO, rel=0.01)
