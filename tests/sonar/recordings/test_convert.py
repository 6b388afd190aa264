import json
import signal

import numpy as np
import pytest

from fathomer import InputError
from fathomer.io.images import write_image
from fathomer.sonar import convert, open_recording
from fathomer.sonar.recordings.recording import Recording
from tests.sonar.recordings.samples import (
    aris_file,
    aris_frame,
    brightest,
    echo,
)


@pytest.fixture
def aris(tmp_path):
    """Three frames, the last at a longer range."""
    frames = [
        aris_frame(
            echo(48, 5), period_us, time_s=1506456461.865 + number, heading=90, latitude=-32.0241234, longitude=1
        )
        for number, period_us in enumerate([40, 40, 80])
    ]
    (tmp_path / "a.aris").write_bytes(aris_file(*frames))
    return tmp_path / "a.aris"


def polar_folder(folder, frames, geometry):
    folder.mkdir()
    for number in range(frames):
        write_image(folder / f"{number}.png", echo(60, 44)[: 100 - 10 * number])
    (folder / "sonar.json").write_text(json.dumps(geometry))
    return folder


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("video", [False, True])
def test_metres_times_and_navigation_survive_a_range_change(aris, tmp_path, video):
    assert convert(aris, tmp_path / "out", video, metres_per_px=0.01, frames="1:").frames == 2
    fans = list(open_recording(tmp_path / "out"))
    assert np.ravel([brightest(fan) for fan in fans]) == pytest.approx([3.3, 11.3, 5.1, 11.3], rel=0.02)
    assert [fan.time_s for fan in fans] == pytest.approx([1506456462.865, 1506456463.865], abs=1e-6)
    assert all(fan.scale_known and fan.fix.latitude_deg == -32.0241234 and fan.image[-1, 0] == 0 for fan in fans)


@pytest.mark.parametrize("geometry", [{"fov_deg": 60}, {"fov_deg": 60, "far_m": 10, "altitude_m": 2}])
def test_converted_fans_are_the_same_fans(tmp_path, geometry):
    dive = polar_folder(tmp_path / "dive", 2, geometry)
    convert(dive, tmp_path / "out")
    for original, again in zip(open_recording(dive), open_recording(tmp_path / "out"), strict=True):
        assert np.array_equal(original.image, again.image)
        assert (again.unit, again.scale_known, again.plane) == (original.unit, original.scale_known, original.plane)
        assert (*again.apex_px, again.unit_per_px) == pytest.approx((*original.apex_px, original.unit_per_px))
    single = open_recording(tmp_path / "out" / "1.png").frame(0)
    assert single.shape == again.shape


def test_a_range_can_be_given_after_a_conversion_in_bins(tmp_path):
    convert(polar_folder(tmp_path / "dive", 2, {"fov_deg": 60}), tmp_path / "out")
    first, second = open_recording(tmp_path / "out", far_m=10)
    assert brightest(first)[0] == pytest.approx(6.05, rel=0.01) and not second.scale_known


def test_converting_in_pieces_or_again_gives_one_recording(aris, tmp_path):
    convert(aris, tmp_path / "out", frames=":2")
    assert json.loads((tmp_path / "out" / "sonar.json").read_text())["metres_per_px"] == pytest.approx(0.03)
    for frames in ("2:", "1:"):
        convert(aris, tmp_path / "out", frames=frames)
    convert(aris, tmp_path / "whole")
    assert (tmp_path / "out" / "frames.csv").read_text() == (tmp_path / "whole" / "frames.csv").read_text()
    assert len(open_recording(tmp_path / "out")) == 3 and not (tmp_path / "out" / "sonar.json").exists()


@pytest.mark.parametrize("overwrite", [False, True])
def test_another_recording_is_never_mixed_with_or_written_over_unasked(tmp_path, overwrite):
    a, b = (
        polar_folder(tmp_path / "a", 3, {"fov_deg": 60, "far_m": 9}),
        polar_folder(tmp_path / "b", 2, {"fov_deg": 30}),
    )
    before = contents(a)
    for source in (a, b):
        with pytest.raises(InputError):
            convert(source, a, overwrite=overwrite)
    assert contents(a) == before


def test_two_dives_do_not_become_one(aris, tmp_path):
    out, other = tmp_path / "out", polar_folder(tmp_path / "other", 1, {"fov_deg": 60})
    convert(aris, out, frames=":2")
    with pytest.raises(InputError, match="another recording"):
        convert(other, out)
    convert(other, out, overwrite=True)
    assert [fan.unit for fan in open_recording(out)] == ["bin"]


def test_a_dive_that_takes_the_name_of_an_earlier_one_is_another_recording(tmp_path):
    convert(polar_folder(tmp_path / "dive", 3, {"fov_deg": 60}), tmp_path / "out")
    (tmp_path / "dive" / "2.png").unlink()
    write_image(tmp_path / "dive" / "0.png", echo(60, 10))
    with pytest.raises(InputError, match="another recording"):
        convert(tmp_path / "dive", tmp_path / "out")


def test_a_folders_images_can_be_converted_one_at_a_time(tmp_path):
    dive = polar_folder(tmp_path / "dive", 2, {"fov_deg": 60, "far_m": 9})
    for name in ("1.png", "0.png"):
        convert(dive / name, tmp_path / "out")
    assert [fan.unit_per_px for fan in open_recording(tmp_path / "out")] == pytest.approx([0.09, 0.1])


def test_a_geometry_file_that_is_not_ours_is_not_left_to_mislead(aris, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "sonar.yaml").write_text("metres_per_px: 5")
    with pytest.raises(InputError, match=r"sonar\.yaml"):
        convert(aris, tmp_path / "out")
    convert(aris, tmp_path / "out", overwrite=True)
    assert open_recording(tmp_path / "out").frame(0).unit_per_px == pytest.approx(0.03)


@pytest.mark.parametrize("video", [False, True])
def test_ctrl_c_leaves_a_partial_recording_that_opens(aris, tmp_path, monkeypatch, video):
    def name_then_interrupt(recording, index):
        if names_asked_for.count(index) == (0 if video else 1):  # PNGs are named once before the work
            signal.raise_signal(signal.SIGINT)
        names_asked_for.append(index)
        return str(index)

    names_asked_for = []
    monkeypatch.setattr(Recording, "name", name_then_interrupt)
    with pytest.raises(KeyboardInterrupt):
        convert(aris, tmp_path / "out", video)
    (fan,) = open_recording(tmp_path / "out" / ("fans.mp4" if video else ""))
    assert fan.scale_known and len(list((tmp_path / "out").glob("PARTIAL*"))) == 1


def test_the_command_takes_geometry_in_any_letter_case(cli, tmp_path):
    write_image(tmp_path / "a.png", echo(60, 44))
    options = "--fov", 60, "--far", 10, "--range-direction", "Down", "--beam-spacing", "SINE"
    done = cli("sonar", "convert", tmp_path / "a.png", "--out", tmp_path / "out", *options, "--json")
    assert (done.status, done.json["frames"], done.json["unit_per_px"]) == (0, 1, 0.1)
