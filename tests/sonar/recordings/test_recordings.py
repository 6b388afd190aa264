import sqlite3
import struct
import zlib
from contextlib import closing, suppress

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fathomer
from fathomer import InputError
from fathomer.io.images import write_image
from fathomer.sonar import open_recording
from fathomer.sonar.recordings.aris import SIGNATURE, beam_angles_deg


def echo(beams, beam, sample=60):
    image = np.full((100, beams), 10, np.uint8)
    image[sample - 1 : sample + 2, beam - 1 : beam + 2] = 255
    return image


def aris_frame(image, period_us=40):
    header = bytearray(1024)
    for offset, value in {436: 1, 452: period_us, 468: len(image), 476: 2000, 516: 1}.items():
        struct.pack_into("<I", header, offset, value)
    header[12:16], header[464:468] = SIGNATURE, struct.pack("<f", 1500)
    return bytes(header) + image.tobytes()


def aris_file(*frames):
    return SIGNATURE.ljust(1024, b"\0") + b"".join(frames)


def oculus_ping(image, version=1, gain=False, wide=False):
    size_at, offset_at, bearings_at = {1: (97, 110, 122), 2: (161, 190, 202)}[version]
    rows = b"".join(b"gain" * gain + (row.astype("<u2") * 256 if wide else row).tobytes() for row in image)
    header = bytearray(bearings_at) + np.linspace(-3000, 3000, image.shape[1]).astype("<i2").tobytes()
    struct.pack_into("<H4xHHI", header, 0, 0x4F53, 0x23, version, len(header) + len(rows) - 16)
    struct.pack_into("<BdHH", header, size_at, wide, 0.05, *image.shape)
    struct.pack_into("<I", header, offset_at, len(header))
    header[20] = 4 * gain
    return bytes(header) + rows


def oculus_log(ping):
    items = [(1, 0, b"settings"), (10, 0, ping), (10, 1, b"size" + zlib.compress(ping))]
    body = b"".join(
        struct.pack("<IIHH4xdH2xII4x", 0xAABBCCDD, 40, kind, 1, 0, packed, 0, len(data)) + data
        for kind, packed, data in items
    )
    return struct.pack("<II", 0x11223344, 48).ljust(48, b"\0") + body


def brightest(fan):
    """Range in the fan's unit, and bearing in degrees to starboard."""
    y, x = np.argwhere(fan.image > 200).mean(axis=0)
    starboard, ahead = fan.position(x, y)
    return np.hypot(starboard, ahead), np.degrees(np.arctan2(starboard, ahead))


def test_aris_beam_0_is_to_starboard_and_each_frame_has_its_own_geometry(tmp_path):
    (tmp_path / "a.aris").write_bytes(aris_file(aris_frame(echo(48, 5)), aris_frame(echo(48, 5), period_us=80)))
    first, second = map(brightest, open_recording(tmp_path / "a.aris"))
    assert first == pytest.approx((3.3, 11.3), rel=0.02) and second == pytest.approx((5.1, 11.3), rel=0.02)


def test_a_cut_recording_gives_its_whole_frames_and_says_what_was_dropped(tmp_path, caplog):
    frame = aris_frame(echo(48, 5))
    (tmp_path / "a.aris").write_bytes(aris_file(frame, bytes(len(frame)), frame, frame[:3000]))
    recording = open_recording(tmp_path / "a.aris")
    assert [index for index, _ in recording.read(recording.indices)] == [0, 2]
    assert "last 3000 bytes" in caplog.text and "frame 1" in caplog.text


@pytest.mark.parametrize("options", [{}, {"version": 2, "gain": True}, {"wide": True, "gain": True}])
def test_oculus_beam_0_is_to_port(tmp_path, options):
    (tmp_path / "a.raw").write_bytes(oculus_ping(echo(61, 10), **options) * 2 + b"SO")
    assert [brightest(fan) for fan in open_recording(tmp_path / "a.raw")] == [pytest.approx((3.025, -20), rel=0.02)] * 2


def test_oculus_rows_are_divided_by_the_root_of_their_gain(tmp_path):
    image = echo(61, 10)
    image[20:23, 40:43] = 255
    ping = oculus_ping(image, gain=True).replace(b"gain", struct.pack("<I", 400), 30)
    (tmp_path / "a.raw").write_bytes(ping.replace(b"gain", struct.pack("<I", 100)))
    samples = open_recording(tmp_path / "a.raw").source.ping(0).samples
    assert samples[21, 41] == samples[60, 10] / 2


def test_oculus_logs(tmp_path, caplog):
    ping = oculus_ping(echo(61, 10))
    (tmp_path / "v1.oculus").write_bytes(oculus_log(ping))
    with closing(sqlite3.connect(tmp_path / "v2.oculus")) as database, database:
        database.execute("CREATE TABLE data (entryId INTEGER PRIMARY KEY, payload BLOB)")
        database.executemany("INSERT INTO data (payload) VALUES (?)", [(ping,), (b"other",), (ping,)])
    for name in ("v1.oculus", "v2.oculus"):
        assert [brightest(fan)[1] for fan in open_recording(tmp_path / name)] == pytest.approx([-20, -20], abs=0.5)
    assert "untried on real files" in caplog.text


SAMPLES = [
    aris_file(*[aris_frame(echo(48, 5))] * 2),
    oculus_ping(echo(8, 3)) * 2,
    oculus_log(oculus_ping(echo(8, 3), 2)),
]
FIELDS = [
    [1024 + n for n in (12, 436, 452, 464, 468, 476, 480)],
    [0, 6, 10, 20, 97, 102, 106, 110, 122, 134],
    [4, 48, 52, 76, 100, 120, 124, 297],
]


@pytest.mark.parametrize("which", range(3), ids=["aris", "oculus-stream", "oculus-log"])
@given(
    edits=st.lists(st.tuples(st.integers(0, 99), st.integers(0, 3), st.binary(min_size=1, max_size=4)), max_size=4),
    length=st.integers(-9000, 9000),
)
def test_a_fuzzed_recording_is_read_or_refused_cleanly(tmp_path, which, edits, length):
    data = bytearray(SAMPLES[which])
    for field, shift, noise in edits:
        start = FIELDS[which][field % len(FIELDS[which])] + shift
        data[start : start + len(noise)] = noise
    (tmp_path / "a.raw").write_bytes(data[:length] if length > 0 else data)
    with suppress(InputError):
        assert all(0 < fan.image.size < 1.1e6 for fan in open_recording(tmp_path / "a.raw"))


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


def test_converted_fans_reopen_with_their_geometry(tmp_path):
    (tmp_path / "a.aris").write_bytes(aris_file(*[aris_frame(echo(48, 5))] * 3))
    for name, video in (("images", False), ("video", True)):
        assert fathomer.sonar.convert(tmp_path / "a.aris", tmp_path / name, video, metres_per_px=0.01).frames == 3
        fans = list(open_recording(tmp_path / name / ("fans.mp4" if video else "")))
        assert (
            len(fans) == 3 and brightest(fans[2]) == pytest.approx((3.3, 11.3), rel=0.02) and fans[2].image[-1, 0] == 0
        )
    with pytest.raises(InputError, match="one of the inputs"):
        fathomer.sonar.convert(tmp_path / "images", tmp_path / "images")


@pytest.mark.parametrize("version", [1, 2])
def test_ros_bags(tmp_path, version):
    pytest.importorskip("rosbags")
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_typestore

    store = get_typestore(Stores.ROS1_NOETIC if version == 1 else Stores.LATEST)
    types, path = store.types, tmp_path / ("a.bag" if version == 1 else "a")
    header = types["std_msgs/msg/Header"](
        **{"seq": 0} if version == 1 else {}, stamp=types["builtin_interfaces/msg/Time"](0, 0), frame_id=""
    )
    messages = {
        "/raw": types["sensor_msgs/msg/Image"](header, 100, 60, "mono8", 0, 60, echo(60, 44).ravel()),
        "/png": types["sensor_msgs/msg/CompressedImage"](header, "png", cv2.imencode(".png", echo(60, 44))[1].ravel()),
    }
    with rosbag1.Writer(path) if version == 1 else rosbag2.Writer(path, version=9) as writer:
        for topic, message in messages.items():
            connection = writer.add_connection(topic, message.__msgtype__, typestore=store)
            for time in range(3):
                writer.write(
                    connection,
                    time,
                    (store.serialize_ros1 if version == 1 else store.serialize_cdr)(message, message.__msgtype__),
                )
    with pytest.raises(InputError, match="--topic"):
        open_recording(path)
    for topic in messages:
        assert [
            brightest(fan)[1] for fan in open_recording(path, topic=topic, fov_deg=60, frames="1:")
        ] == pytest.approx([14.5] * 2, abs=0.5)


def test_beam_angles_follow_the_makers_tables(real):
    for file in (real / "sonar" / "aris" / "beam-angles").iterdir():
        table = np.loadtxt(file, delimiter=",", skiprows=1)[:, 1]
        assert np.abs(beam_angles_deg(len(table), "Telephoto" in file.name) - table).max() < 0.01


def test_real_recordings(real):
    aris, oculus = (
        open_recording(real / "sonar" / name) for name in ("aris/sample.aris", "oculus/three_pings_8bit.raw")
    )
    ping = aris.source.ping(0)
    assert (len(list(aris)), len(list(oculus)), ping.samples.shape) == (6, 3, (2000, 48))
    assert (ping.first_range, ping.first_range + 2000 * ping.range_step) == pytest.approx((3.30, 23.40), abs=0.02)
    assert oculus.frame(0).position(0, 0) == pytest.approx((-1, 2), abs=0.01)
