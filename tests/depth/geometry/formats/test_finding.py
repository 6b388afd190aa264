import pytest

from fathomer import InputError
from fathomer.depth.geometry.formats.finding import files_beside
from tests.depth.rigs import RIG, write_json

INI = "[Camera]\nfx = 600\nfy = 600\ncx = 320\ncy = 240\nbaseline = 5\n"


def names_beside(path):
    return sorted(file.name for file in files_beside(path))


def test_an_unreadable_file_does_not_spoil_the_readable_ones(tmp_path, caplog):
    write_json(tmp_path / "calibration.json", RIG)
    (tmp_path / "calib_old.yaml").write_text("K1: [")
    (tmp_path / "calibration_notes.txt").write_text("Done on Monday\nerror: 0.3\n")
    (tmp_path / "calib_velo_to_cam.txt").write_text("R: 0 -1 0 0 0 -1 1 0 0\nT: 0 0 0.3\n")
    assert names_beside(tmp_path) == ["calibration.json"] and "calib_old.yaml" in caplog.text


@pytest.mark.parametrize("others", [[], ["calibration.json"]])
def test_an_unreadable_file_is_an_error_if_it_is_the_only_one_or_holds_distortion(tmp_path, others):
    for name in others:
        write_json(tmp_path / name, RIG)
    (tmp_path / ("calib_distortion.yaml" if others else "calib.yaml")).write_text("D1: [")
    with pytest.raises(InputError, match="cannot be parsed"):
        files_beside(tmp_path)


def test_files_with_other_names_count_if_they_hold_a_camera(tmp_path):
    (tmp_path / "scope.ini").write_text(INI)
    (tmp_path / "desktop.ini").write_text("[View]\nwidth = 640\n")
    (tmp_path / "settings.yaml").write_text("R: 3\n")
    assert names_beside(tmp_path) == names_beside(tmp_path / "video.mp4") == ["scope.ini"]


def test_a_video_takes_the_file_of_its_own_name(tmp_path):
    write_json(tmp_path / "one.yaml", RIG)
    write_json(tmp_path / "two.yaml", RIG)
    assert names_beside(tmp_path / "two.mp4") == ["two.yaml"] and names_beside(tmp_path / "three.mp4") == []
