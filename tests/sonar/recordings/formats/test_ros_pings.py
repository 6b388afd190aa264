import cv2
import numpy as np
import pytest

from fathomer import InputError
from fathomer.sonar import as_fan, open_recording
from tests import fake_ros
from tests.sonar.recordings.bags import BagWriter
from tests.sonar.recordings.samples import (
    OCULUS_BEARINGS,
    OCULUS_ECHO,
    brightest,
    echo,
    oculus_other,
    oculus_ping,
    oculus_rows,
)

IMAGE = echo(61, 10)
AZIMUTHS = np.radians(OCULUS_BEARINGS / 100)
RANGES = 0.05 * (np.arange(100) + 0.5)
PROJECTED, RAW = "marine_acoustic_msgs/msg/ProjectedSonarImage", "apl_msgs/msg/RawData"
PLAIN = {"height": 100, "width": 61, "encoding": "mono8", "step": 61, "data": IMAGE.tobytes()}
COMPRESSED = {"format": "png", "data": cv2.imencode(".png", IMAGE)[1].tobytes()}
OCULUS = {"bearings": OCULUS_BEARINGS, "range_resolution": 0.05, "n_ranges": 100, "n_beams": 61}


def projected(samples=IMAGE, dtype=0, azimuths=AZIMUTHS, ranges=RANGES, forward="z", is_bigendian=False):
    return {
        "beam_directions": [{"y": -np.sin(azimuth), forward: np.cos(azimuth)} for azimuth in azimuths],
        "ranges": ranges,
        "image": {"dtype": dtype, "beam_count": 61, "is_bigendian": is_bigendian, "data": samples.tobytes()},
    }


DRIVERS = {
    "sonar_oculus": ("sonar_oculus/msg/OculusPing", OCULUS | {"ping": COMPRESSED}),
    "sonar_oculus, plain": ("sonar_oculus/msg/OculusPingUncompressed", OCULUS | {"ping": PLAIN}),
    "oculus_ros2, the image": (
        "oculus_interfaces/msg/Ping",
        OCULUS | {"has_gains": True, "sample_size": 2, "step": 126, "ping_data": oculus_rows(IMAGE, 9, 2)},
    ),
    "oculus_ros2, the whole message": (
        "oculus_interfaces/msg/Ping",
        OCULUS | {"sample_size": 1, "step": 61, "ping_data": oculus_ping(IMAGE)},
    ),
    "projected": (PROJECTED, projected()),
    "sonar image": (
        "acoustic_msgs/msg/SonarImage",
        {"azimuth_angles": AZIMUTHS, "ranges": RANGES, "data_size": 1, "intensities": IMAGE.tobytes()},
    ),
    "raw": (RAW, {"direction": 1, "data": oculus_ping(IMAGE)}),
}


@pytest.mark.parametrize(("version", "with_definitions"), [(1, True), (2, True), (2, False)])
@pytest.mark.parametrize("driver", DRIVERS)
def test_each_drivers_pings_need_no_option(tmp_path, driver, version, with_definitions):
    bag, (type_name, values) = BagWriter(version), DRIVERS[driver]
    for time_s in (100.25, 100.5):
        bag.add("/sonar/ping", type_name, time_s, **values)
        bag.add("/camera", "sensor_msgs/msg/Image", time_s, **PLAIN)
    fans = list(open_recording(bag.write(tmp_path, with_definitions)))
    assert [fan.time_s for fan in fans] == [100.25, 100.5] and fans[1].scale_known
    assert brightest(fans[1]) == pytest.approx(OCULUS_ECHO, rel=0.02)


UNEVEN_ROWS = np.r_[0:40:2, 40:100]
VARIANTS = {
    "one beam after another": projected(IMAGE.T),
    "beams from starboard": projected(IMAGE[:, ::-1], azimuths=AZIMUTHS[::-1]),
    "x forward": projected(forward="x"),
    "big-endian": projected((IMAGE * np.uint16(200)).astype(">u2"), dtype=2, is_bigendian=True),
    "32 bits": projected(IMAGE * np.uint32(2**19), dtype=4),
    "floats": projected(IMAGE * np.float32(1e-5), dtype=8),
    "uneven ranges": projected(IMAGE[UNEVEN_ROWS], ranges=RANGES[UNEVEN_ROWS]),
    "a near range": projected(IMAGE[30:], ranges=RANGES[30:]),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_projected_images_in_every_form(tmp_path, variant):
    bag = BagWriter(1)
    bag.add("/sonar", PROJECTED, 1, **VARIANTS[variant])
    (fan,) = open_recording(bag.write(tmp_path))
    fan.image[fan.image > 100] = 255
    assert brightest(fan) == pytest.approx(OCULUS_ECHO, rel=0.02)


def test_requests_and_other_sensors_raw_bytes_are_no_frames(tmp_path, caplog):
    bag = BagWriter(1)
    for time_s, data in enumerate([oculus_other(0x15), oculus_ping(IMAGE), oculus_other(), oculus_ping(IMAGE)], 1):
        bag.add("/oculus/raw_data", RAW, time_s, data=data)
        bag.add("/dvl/raw_data", RAW, time_s, data=b"wrz,0.1")
    assert [fan.time_s for fan in open_recording(bag.write(tmp_path))] == [2, 4] and not caplog.text


def test_a_damaged_ping_is_skipped(tmp_path, caplog):
    bag = BagWriter(1)
    for time_s, samples in enumerate([IMAGE[:50], IMAGE], 1):
        bag.add("/sonar", PROJECTED, time_s, **projected(samples))
    assert [fan.time_s for fan in open_recording(bag.write(tmp_path))] == [2] and "Skipped frame 0" in caplog.text


@pytest.mark.parametrize("version", [1, 2])
def test_image_topics_need_a_geometry_and_a_name(tmp_path, version):
    bag = BagWriter(version)
    for time_s in (1, 2, 3):
        bag.add("/plain", "sensor_msgs/msg/Image", time_s, **PLAIN)
        bag.add("/png", "sensor_msgs/msg/CompressedImage", time_s, **COMPRESSED)
    path = bag.write(tmp_path)
    with pytest.raises(InputError, match="--topic"):
        open_recording(path)
    for topic in ("/plain", "png"):
        fans = list(open_recording(path, topic=topic, fov_deg=61, frames="1:"))
        assert [fan.time_s for fan in fans] == [2, 3] and brightest(fans[0])[1] == pytest.approx(-20, abs=0.5)


def test_a_bag_without_sonar_names_what_it_has(tmp_path):
    bag = BagWriter(1)
    bag.add("/imu", "sensor_msgs/msg/Imu", 1)
    with pytest.raises(InputError, match="sensor_msgs/msg/Imu"):
        open_recording(bag.write(tmp_path))


@pytest.mark.parametrize("kind", ["Image", "CompressedImage"])
def test_one_far_range_ends_at_the_first_polar_image_of_another_height(tmp_path, kind):
    bag = BagWriter(2)
    for time_s, image in enumerate([IMAGE, IMAGE[:70], IMAGE], 1):
        plain = PLAIN | {"height": len(image), "data": image.tobytes()}
        compressed = COMPRESSED | {"data": cv2.imencode(".png", image)[1].tobytes()}
        bag.add("/polar", f"sensor_msgs/msg/{kind}", time_s, **(plain if kind == "Image" else compressed))
    assert [fan.scale_known for fan in open_recording(bag.write(tmp_path), fov_deg=61, far_m=5)] == [True, False, False]


def test_the_first_sonar_oculus_message_has_neither_a_header_nor_bearings(tmp_path, caplog):
    name = "sonar_oculus/msg/OculusPing"
    fields = "sensor_msgs/Image ping\nOculusFire fire_msg\nfloat64 frequency\nfloat64 range_resolution"
    bag = BagWriter(1, {name: fields})
    for time_s, (mode, hertz) in enumerate([(1, 750e3), (2, 2098880), (2, 1.2e6)], 1):
        ping = PLAIN | {"header": {"stamp": {"sec": time_s}}}
        bag.add("/ping", name, time_s, ping=ping, fire_msg={"mode": mode}, frequency=hertz, range_resolution=0.05)
    fans = list(open_recording(bag.write(tmp_path)))
    assert [(fan.time_s, round(np.degrees(fan.sector.starboard_rad))) for fan in fans] == [(1, 65), (2, 30)]
    assert "lists no bearings" in caplog.text


def test_a_live_message_is_a_frame():
    fan = as_fan(fake_ros.ping_message(IMAGE, AZIMUTHS, RANGES, seconds=7))
    assert fan.time_s == 7 and brightest(fan) == pytest.approx(OCULUS_ECHO, rel=0.02)
    assert np.array_equal(as_fan(fake_ros.image_message(IMAGE), fov_deg=61).image, as_fan(IMAGE, fov_deg=61).image)
    with pytest.raises(InputError, match="has 3,050 samples"):
        as_fan(fake_ros.ping_message(IMAGE[:50], AZIMUTHS, RANGES))
    with pytest.raises(InputError, match="no sonar message"):
        as_fan(fake_ros.message_class("sensor_msgs", "Imu")())
