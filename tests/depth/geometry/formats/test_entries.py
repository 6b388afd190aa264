import pickle
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

from fathomer import InputError
from fathomer.depth import read_calibration
from fathomer.depth.geometry.formats.entries import read_entries
from tests.depth.rigs import RIG, SIZE

ORB_SLAM = """%YAML:1.0
Camera.fx: 600.0
Camera.fy: 600.0
Camera.cx: 320
Camera.cy: 240
Camera.width: 640
Camera.height: 480
Camera.bf: 3000.0
"""
MIDDLEBURY = "cam0=[600 0 320; 0 600 240; 0 0 1]\ndoffs=12.5\nbaseline=5\nwidth=640\nheight=480\n"
INI = "[Camera]\nfx = 600\nfy = 600\ncx = 320\ncy = 240\nwidth = 640\nheight = 480\n; wide\n[Stereo]\nbaseline = 5\n"


def opencv_text(suffix, flags=0):
    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY | flags)
    for name, value in RIG.items():
        storage.write(name, value)
    return storage.releaseAndGetString()


def assert_holds_the_rig(path):
    entries = read_entries(path)
    assert list(entries) == list(RIG)
    for name, value in RIG.items():
        np.testing.assert_allclose(entries[name].ravel(), value.ravel())


@pytest.mark.parametrize("suffix", [".yaml", ".xml", ".json"])
@pytest.mark.parametrize("flags", [0, cv2.FILE_STORAGE_BASE64])
def test_opencvs_own_files(tmp_path, suffix, flags):
    (tmp_path / f"rig{suffix}").write_text(opencv_text(suffix, flags))
    assert_holds_the_rig(tmp_path / f"rig{suffix}")


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_binary_files_are_read_without_their_maps_and_pickles(tmp_path):
    large = {"map": np.zeros((100, 100))}
    np.savez_compressed(tmp_path / "rig.npz", **RIG, **large, notes=np.array([Trap()]))
    scipy.io.savemat(tmp_path / "rig.mat", RIG | large)
    assert_holds_the_rig(tmp_path / "rig.npz")
    assert_holds_the_rig(tmp_path / "rig.mat")
    (tmp_path / "rig.pkl").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match="pickle"):
        read_entries(tmp_path / "rig.pkl")
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(("name", "text"), [("c.yaml", ORB_SLAM), ("calib.txt", MIDDLEBURY), ("c.ini", INI)])
@pytest.mark.parametrize(
    "save",
    [
        str,
        str.upper,
        lambda t: "\ufeff" + t.replace("\n", "\r\n\r\n"),
        lambda t: "# Rig 1\n" + t.replace("\n", "  \n# note\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text, save):
    (tmp_path / name).write_text(save(text), newline="", encoding="utf-8")
    rig = read_calibration(tmp_path / name, (320, 240)).rig
    assert (rig.focal_px, rig.baseline_mm) == (300, 5)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("calib.txt", MIDDLEBURY.replace("12.5", "12,5"), "points for decimals"),
        ("c.yaml", ORB_SLAM.replace("600.0", "600,5"), "points for decimals"),
        ("c.yaml", ORB_SLAM + "Camera.bf: 2000\n", "Camera.bf is given twice"),
        ("c.ini", INI + "baseline = 6\n", "Stereo.baseline is given twice"),
        ("c.yaml", ORB_SLAM + "a: " + "[" * 100_000, "nested deeper"),
        ("c.xml", "<opencv_storage>" + "<a>" * 100_000, "nested deeper"),
        ("c.npz", "no archive", "not a whole NumPy file"),
        ("c.mat", "no matrices" * 20, "not a MATLAB file"),
    ],
    ids=range(8),
)
def test_what_could_be_misread_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_calibration(tmp_path / name)


NOISE = st.sampled_from([*"0-9e.,:[]{}<>\n #", "nan", "1e999", "-0"])
SAMPLES = [
    ("c.yaml", ORB_SLAM),
    ("calib.txt", MIDDLEBURY),
    *((f"c{s}", opencv_text(s)) for s in (".yml", ".xml", ".json")),
]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(st.sampled_from(SAMPLES), st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 8), NOISE), max_size=4))
def test_a_mangled_file_is_read_or_refused_cleanly(tmp_path, sample, edits):
    name, text = sample
    for start, length, inserted in edits:
        text = text[: start % len(text)] + inserted + text[start % len(text) + length :]
    (tmp_path / name).write_text(text)
    with suppress(InputError):
        rig = read_calibration(tmp_path / name, SIZE).rig
        assert rig.baseline_mm >= 1 and np.isfinite(rig.matrix).all()
