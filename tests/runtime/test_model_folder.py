import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest

import fathomer
from fathomer import InputError
from fathomer.runtime.model_folder import ModelFolder, save_model
from fathomer.sonar.data.pairs import read_pairs

STORED = Path(__file__).parent.parent / "stored"


@pytest.fixture
def copy(depth_model, tmp_path):
    return Path(shutil.copytree(depth_model, tmp_path / "model"))


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors", "depth.onnx"])
def test_a_damaged_file_is_refused_by_name(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:-9])
    with pytest.raises(InputError, match=f"{name}.*damaged"):
        fathomer.load_depth(copy)


def test_a_newer_format_and_the_other_task_are_refused(copy):
    with pytest.raises(InputError, match="this is a depth model"):
        fathomer.load_matcher(copy)
    (copy / "model.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="format 2 is newer"):
        fathomer.load_depth(copy)


@pytest.mark.parametrize("survived", range(8))
def test_a_save_that_dies_at_any_rename_leaves_a_whole_model(copy, monkeypatch, survived):
    manifest = ModelFolder.open(copy).manifest
    renames, rename = iter(range(100)), Path.replace

    def dying(self, target):
        if next(renames) >= survived:
            raise OSError(28, "No space left on device")
        return rename(self, target)

    files = {name: lambda path: path.write_text("new") for name in ("depth.onnx", "weights.safetensors")}
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        try:
            save_model(copy, manifest.model_copy(update={"preset": "new"}), files)
        except OSError:
            assert survived < 6
    folder = ModelFolder.open(copy)
    assert (folder.file("depth.onnx").read_bytes() == b"new") == (folder.manifest.preset == "new") == (survived >= 3)


def test_a_stored_int8_copy_is_not_used_and_goes_with_its_model(tmp_path):
    folder = Path(shutil.copytree(STORED / "depth-v1", tmp_path / "model"))
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "depth-int8.onnx").write_bytes(b"no engine could run this")
    manifest["checksums"]["depth-int8.onnx"] = zlib.crc32(b"no engine could run this")
    (folder / "model.json").write_text(json.dumps(manifest))
    image = np.full((96, 120, 3), 99, np.uint8)
    with_copy, without = (fathomer.load_depth(path).predict(image).depth for path in (folder, STORED / "depth-v1"))
    np.testing.assert_array_equal(with_copy, without)
    save_model(folder, ModelFolder.open(folder).manifest, {"depth.onnx": lambda path: path.write_text("new")})
    assert sorted(file.name for file in folder.iterdir()) == ["depth.onnx", "model.json"]


def test_files_of_format_version_1_still_open():
    expected = json.loads((STORED / "expected.json").read_text())
    image = (np.indices((96, 120, 3)).prod(axis=0) % 200 + 30).astype(np.uint8)
    test = read_pairs(STORED / "pairs-v1.h5")["test"]
    assert test.pairs.tolist() == expected["pairs"] and test.class_names == expected["classes"]
    for engine in ("onnxruntime", "torch"):
        assert fathomer.load_depth(STORED / "depth-v1", engine).predict(image).depth.mean() == pytest.approx(
            expected["depth_mm"], rel=1e-3
        )
        scores = fathomer.load_matcher(STORED / "sonar-v1", engine=engine).score(*test.patches[test.pairs.T])
        assert scores.raw == pytest.approx(expected["raw"], abs=1e-3)
        scores = fathomer.load_matcher(STORED / "descriptors-v1", engine=engine).score(*test.patches[test.pairs.T])
        assert scores.probability == pytest.approx(expected["descriptors_probability"], abs=1e-3)
