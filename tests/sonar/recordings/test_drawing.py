import cv2
import numpy as np
import pytest

from fathomer import InputError
from fathomer.io.images import write_image
from fathomer.sonar import open_recording
from fathomer.sonar.recordings.fan_maker import FanMaker, as_fan
from tests.sonar.recordings.samples import brightest, drawn_fan, echo


def folder_of(folder, images):
    for number, image in enumerate(images):
        write_image(folder / f"{number}.png", image)
    return folder


@pytest.mark.parametrize("options", [{"far_m": 15}, {"far_m": 15, "fov_deg": 120}])
def test_the_range_of_a_fan_gives_its_scale(options):
    fan = as_fan(drawn_fan(), **options)
    assert fan.scale_known and brightest(fan) == pytest.approx((10, 30), rel=0.01)


def test_the_real_harbour_has_its_published_scale(real):
    fan = open_recording(real / "sonar/harbour/frames", fov_deg=130, far_m=48.29).frame(3)
    assert fan.image.shape == (848, 1553) and fan.unit_per_px == pytest.approx(48.29 / 848, rel=0.001)


def test_one_far_range_holds_only_for_polar_frames_as_high_as_the_first(tmp_path, caplog):
    recording = open_recording(folder_of(tmp_path, [echo(60, 30), echo(60, 30)[:75]]), fov_deg=60, far_m=10)
    second, first = recording.frame(1), recording.frame(0)
    assert (first.scale_known, second.scale_known) == (True, False) and "frames.csv" in caplog.text
    assert brightest(second) == pytest.approx(brightest(first), abs=0.05)


def test_a_few_bins_more_or_less_are_no_range_change(tmp_path, caplog):
    fans = list(open_recording(folder_of(tmp_path, [echo(60, 30), echo(60, 30)[:97]]), fov_deg=60, far_m=10))
    assert all(fan.scale_known for fan in fans) and "range setting" not in caplog.text
    assert brightest(fans[1]) == pytest.approx(brightest(fans[0]), abs=0.05)


def test_one_far_range_ends_at_the_first_change_of_height(tmp_path):
    """An Oculus draws 491 rows at several ranges, so a return to the first height need not be one to its range."""
    images = [echo(60, 30), echo(60, 30), echo(60, 30)[:75], echo(60, 30)]
    recording = open_recording(folder_of(tmp_path, images), fov_deg=60, far_m=10)
    assert [recording.frame(index).scale_known for index in (3, 2, 1, 0)] == [False, False, True, True]
    for frames in (images, sorted(tmp_path.glob("*.png"))):
        maker = FanMaker(fov_deg=60, far_m=10)
        assert [maker.fan(frame).scale_known for frame in frames] == [True, True, False, False]


def test_one_far_range_holds_only_for_fans_as_large_as_the_first(tmp_path):
    fans = list(open_recording(folder_of(tmp_path, [drawn_fan(), drawn_fan(radius=120), drawn_fan()]), far_m=15))
    assert [fan.scale_known for fan in fans] == [True, False, True]
    assert [fan.sector.far_px for fan in fans] == pytest.approx([150, 120, 150], abs=1)


def test_a_wider_fan_later_in_a_recording_loses_no_echo(tmp_path):
    images = [drawn_fan(half_angle=40), drawn_fan()]
    assert all(map(np.array_equal, (fan.image for fan in open_recording(folder_of(tmp_path, images))), images))


def test_sparse_frames_show_their_outline_together(tmp_path):
    columns = np.arange(340) // 20 % 4
    images = [drawn_fan() * (columns == number).view(np.uint8) for number in range(4)]
    fan = open_recording(folder_of(tmp_path, images), far_m=15).frame(0)
    assert fan.apex_px == pytest.approx((170, 160), abs=1.5) and fan.unit_per_px == pytest.approx(0.1, rel=0.01)


@pytest.mark.parametrize("shape", [(491, 256), (256, 470), (400, 160)])
def test_a_rectangle_that_looks_polar_is_refused_until_it_is_called_one_thing_or_the_other(shape):
    image = np.full(shape, 50, np.uint8)
    with pytest.raises(InputError, match=r"--fov.*--layout fan"):
        as_fan(image)
    assert as_fan(image, fov_deg=60).unit == "bin" and np.array_equal(as_fan(image, layout="fan").image, image)


@pytest.mark.parametrize("name", ["oculus-seabed/images", "gemini-wrecks/ferry.0", "simulated-survey/fls"])
def test_real_polar_frames_are_not_taken_for_fans(real, name):
    with pytest.raises(InputError, match="polar"):
        open_recording(real / "sonar" / name, frames=":2").frame(0)


@pytest.mark.parametrize("shape", [(96, 96), (64, 81), (256, 256), (300, 400)])
def test_a_crop_is_read_with_a_warning(shape, caplog):
    fan = as_fan(np.full(shape, 50, np.uint8))
    assert fan.sector is None and fan.image.shape == shape and "no fan's outline" in caplog.text


@pytest.mark.parametrize(
    ("image", "options", "named"),
    [
        (drawn_fan(), {"range_direction": "down"}, "--range-direction"),
        (drawn_fan(), {"beam_spacing": "sine"}, "--beam-spacing"),
        (drawn_fan(), {"altitude_m": 2}, "--altitude"),
        (drawn_fan(), {"far_m": 15, "metres_per_px": 0.2}, "--metres-per-px"),
        (drawn_fan(), {"fov_deg": 60}, "fans of 120 degrees"),
        (echo(60, 30), {"fov_deg": 60, "apex_px": (1, 2)}, "--apex"),
        (echo(60, 30), {"fov_deg": 60, "near_m": 1}, "--far"),
        (echo(60, 30), {"fov_deg": 60, "altitude_m": 1}, "--far"),
        (echo(60, 30), {"layout": "polar"}, "--fov"),
        (echo(60, 30), {"fov_deg": 2.27}, "not radians"),
        (echo(60, 30), {"fov_deg": 60, "far_m": 10_000}, "give metres"),
        (drawn_fan(), {"metres_per_px": 17.6}, "one pixel's size"),
        (cv2.resize(drawn_fan(), (256, 256)), {"fov_deg": 120, "far_m": 15}, "stretched"),
        (echo(60, 30), {"far_m": 10}, "--metres-per-px in place of --far"),
        (echo(60, 30), {"fov_deg": 60, "frames": "1:"}, "--frames"),
    ],
)
def test_options_that_do_not_fit_the_images_are_errors(image, options, named):
    with pytest.raises(InputError, match=named):
        as_fan(image, **options)


def test_echoes_near_the_sonar_are_kept_after_a_first_frame_that_had_none():
    full = drawn_fan(surround=255)
    hollow = cv2.circle(full.copy(), (170, 160), 60, 255, cv2.FILLED)
    maker = FanMaker()
    assert [bool(maker.fan(image).image[130, 170]) for image in (hollow, full)] == [False, True]


def test_a_blank_first_frame_does_not_make_fans_polar(tmp_path):
    recording = open_recording(folder_of(tmp_path, [0 * drawn_fan(), drawn_fan()]), fov_deg=120, far_m=15)
    assert brightest(recording.frame(1)) == pytest.approx((10, 30), rel=0.01)
