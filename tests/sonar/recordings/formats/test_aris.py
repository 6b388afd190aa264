import numpy as np
import pytest

from fathomer.sonar import open_recording
from fathomer.sonar.recordings.formats.aris import beam_angles_deg
from tests.sonar.recordings.samples import aris_file, aris_frame, brightest, echo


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


def test_beam_angles_follow_the_makers_tables(real):
    for file in (real / "sonar" / "aris" / "beam-angles").iterdir():
        table = np.loadtxt(file, delimiter=",", skiprows=1)[:, 1]
        assert np.abs(beam_angles_deg(len(table), "Telephoto" in file.name) - table).max() < 0.01


def test_frames_have_the_time_and_navigation_of_their_headers(tmp_path):
    frames = (
        aris_frame(echo(48, 5), time_s=1371198079.25, heading=350, latitude=-32.0241234, longitude=-52.1061234),
        aris_frame(echo(48, 5), time_s=1371198079.5),
    )
    (tmp_path / "a.aris").write_bytes(aris_file(*frames))
    first, second = recording = open_recording(tmp_path / "a.aris")
    assert (first.time_s, second.time_s, recording.source.fps) == (1371198079.25, 1371198079.5, 4)
    assert (first.fix.latitude_deg, first.fix.longitude_deg, first.fix.heading_deg) == (-32.0241234, -52.1061234, 350)
    assert second.fix is None and recording.navigation() == [first.fix]


def test_the_real_recording(real):
    recording = open_recording(real / "sonar/aris/sample.aris")
    ping = recording.source.ping(0)
    assert (len(list(recording)), ping.samples.shape) == (6, (2000, 48))
    assert (ping.first_range, ping.first_range + 2000 * ping.range_step) == pytest.approx((3.30, 23.40), abs=0.02)
    assert np.diff(recording.times_s) == pytest.approx(0.153, abs=0.001)
    assert recording.frame(0).fix.heading_deg == pytest.approx(49.6) and recording.frame(0).fix.latitude_deg is None
