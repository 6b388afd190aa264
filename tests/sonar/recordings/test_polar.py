import numpy as np
import pytest

from fathomer import InputError
from fathomer.io.images import write_image
from fathomer.sonar import open_recording
from fathomer.sonar.recordings.fan_maker import as_fan
from tests.sonar.recordings.samples import brightest, echo


@pytest.mark.parametrize(("direction", "store"), [("down", lambda i: i), ("up", np.flipud), ("right", np.transpose)])
def test_polar_images_with_options_or_a_file(tmp_path, direction, store):
    write_image(tmp_path / "0.png", np.ascontiguousarray(store(echo(60, 44, 49))))
    assert brightest(next(iter(open_recording(tmp_path, fov_deg=60, range_direction=direction)))) == pytest.approx(
        (49.5, 14.5), rel=0.02
    )
    (tmp_path / "sonar.yaml").write_text(f"FOV_deg: 60\nnear_m: 1\nfar-m: 9\nrange_direction: {direction}\n")
    slant, ground = (
        next(iter(open_recording(tmp_path, **options))) for options in ({}, {"altitude_m": 3, "mirror": True})
    )
    assert (slant.plane, ground.plane) == ("slant", "ground")
    assert brightest(slant) == pytest.approx((4.96, 14.5), rel=0.02) and brightest(ground) == pytest.approx(
        (3.95, -14.5), rel=0.02
    )


def test_beams_that_are_even_in_the_sine():
    fan = as_fan(echo(101, 75), fov_deg=120, beam_spacing="Sine")
    assert brightest(fan)[1] == pytest.approx(np.degrees(np.arcsin(0.5 * np.sin(np.pi / 3))), abs=0.3)


def test_an_oculus_image_is_known_by_its_beams_and_aperture(caplog):
    caplog.set_level("INFO", "fathomer")
    assert brightest(as_fan(echo(256, 200), fov_deg=130))[1] == pytest.approx(31.0, abs=0.4)
    assert "--beam-spacing angle" in caplog.text
    assert brightest(as_fan(echo(256, 200), fov_deg=130, beam_spacing="angle"))[1] == pytest.approx(36.8, abs=0.4)


def test_the_sector_and_the_grid_describe_the_pixels_that_are_inside():
    fan = as_fan(echo(60, 30), fov_deg=60, near_m=5, far_m=10)
    ranges, bearings = (grid[fan.image > 0] for grid in fan.polar_grid())
    assert (ranges.min(), ranges.max()) == pytest.approx(fan.sector[:2], abs=0.2)
    assert (bearings.min(), bearings.max()) == pytest.approx(fan.sector[2:], abs=0.002)


@pytest.mark.parametrize("shape", [(33_000, 64), (100, 4097), (1, 64)])
def test_a_polar_image_past_the_limit_is_refused(shape):
    with pytest.raises(InputError, match="outside the limit"):
        as_fan(np.ones(shape, np.uint8), fov_deg=60)


def test_a_fan_that_is_too_long_to_draw_is_refused():
    with pytest.raises(InputError, match="larger --metres-per-px"):
        as_fan(echo(60, 30), fov_deg=7, near_m=99.9, far_m=100, metres_per_px=0.0003)
