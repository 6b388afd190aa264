import sqlite3
from contextlib import closing

import numpy as np
import pytest

from fathomer import InputError
from fathomer.sonar import open_recording
from fathomer.sonar.recordings.options import Geometry
from fathomer.sonar.recordings.polar import image_ping
from tests.sonar.recordings.samples import OCULUS_ECHO, brightest, echo, oculus_log, oculus_other, oculus_ping

PING = oculus_ping(echo(61, 10))


def opened(folder, data):
    (folder / "a.raw").write_bytes(data)
    return open_recording(folder / "a.raw")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("sample_bytes", [1, 2, 3, 4])
@pytest.mark.parametrize(("gains", "flags"), [(None, 0), (9, 4), (None, 4), (9, 0)])
def test_the_size_of_the_image_says_whether_rows_have_a_gain(tmp_path, version, sample_bytes, gains, flags):
    ping = oculus_ping(echo(61, 10), version, gains, sample_bytes, flags)
    (fan,) = opened(tmp_path, ping + b"SO")
    assert brightest(fan) == pytest.approx(OCULUS_ECHO, rel=0.02)
    assert np.median(fan.image[fan.image > 0]) == 10


def test_gains_are_divided_out_on_one_scale_for_the_whole_recording(tmp_path):
    pings = [oculus_ping(echo(61, 10), gains=gains) for gains in (100, 400, np.repeat([100, 400], 50))]
    peaks = [fan.image.max() for fan in opened(tmp_path, b"".join(pings))]
    assert peaks == pytest.approx([255, 128, 128], abs=1)


def test_other_messages_are_no_frames_and_no_damage(tmp_path, caplog):
    messages = oculus_other(), oculus_other(0x55), PING, PING, oculus_other(0x22)
    for data in (b"".join(messages), oculus_log(*messages)):
        recording = opened(tmp_path, data)
        assert len(recording) == 2 and [brightest(fan)[1] for fan in recording] == pytest.approx([-20, -20], abs=0.5)
    assert recording.times_s.tolist() == [1003, 1004]
    assert "Skipped" not in caplog.text and "untried on real files" in caplog.text


def test_a_recording_of_full_pings_is_refused_by_that_name(tmp_path):
    for data in (oculus_other(0x22) * 3, oculus_log(oculus_other(0x22))):
        with pytest.raises(InputError, match='"full" type'):
            opened(tmp_path, data)


def test_a_version_2_log(tmp_path):
    payloads = [
        oculus_ping(echo(61, 10), 2, clock=5.5),
        b"other",
        oculus_other(),
        oculus_ping(echo(61, 10), 2, clock=6),
    ]
    with closing(sqlite3.connect(tmp_path / "v2.oculus")) as database, database:
        database.execute("CREATE TABLE data (entryId INTEGER PRIMARY KEY, payload BLOB)")
        database.executemany("INSERT INTO data (payload) VALUES (?)", [(payload,) for payload in payloads])
    fans = list(open_recording(tmp_path / "v2.oculus"))
    assert [fan.time_s for fan in fans] == [5.5, 6] and brightest(fans[1]) == pytest.approx(OCULUS_ECHO, rel=0.02)


@pytest.mark.parametrize(("ticks_a_ping", "expected"), [(10**5, [0, 0.1, 0.3]), (10**8, [0, 0.1, 0.3]), (7, None)])
def test_version_1_times_need_a_unit_that_gives_a_real_ping_rate(tmp_path, ticks_a_ping, expected):
    pings = [oculus_ping(echo(8, 3), clock=(ticks_a_ping * n - 5) % 2**32, number=n) for n in (0, 1, 3)]
    times_s = opened(tmp_path, b"".join(pings)).times_s
    assert times_s is None if expected is None else times_s == pytest.approx(expected)


def test_the_real_pings_have_beams_that_are_even_in_the_sine(real):
    recording = open_recording(real / "sonar/oculus/three_pings_8bit.raw")
    assert recording.frame(0).position(0, 0) == pytest.approx((-1, 2), abs=0.01)
    assert recording.times_s == pytest.approx([0, 0.0625, 0.125], abs=1e-4)
    ping = recording.source.ping(0)
    as_an_image = image_ping(ping.samples, Geometry(fov_deg=60, beam_spacing="sine"))
    assert np.degrees(as_an_image.bearings_rad) == pytest.approx(np.degrees(ping.bearings_rad), abs=0.011)


def test_a_lone_echo_stands_out_of_a_featureless_ping(tmp_path):
    image = np.full((100, 61), 10, np.uint8)
    image[60, 10] = 255
    (fan,) = opened(tmp_path, oculus_ping(image, gains=9))
    assert np.median(fan.image[fan.image > 0]) == 85 and fan.image.max() > 150
