"""What a run may replace, and what it refuses before any work."""

import shutil

import pytest
from filelock import FileLock

import fathomer
from fathomer import InputError
from tests.support import TINY_DEPTH


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr("fathomer.depth.training.train.build_dataset", lambda *_, **__: pytest.fail("work began"))


def test_a_model_is_neither_overwritten_nor_written_twice(train, depth_model, tmp_path, no_work):
    with pytest.raises(InputError, match="already holds a model"):
        train(depth_model, steps=1)
    with FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="another run"):
        train(tmp_path, steps=1)


def test_only_the_same_run_resumes(train, depth_model):
    with pytest.raises(InputError, match="other settings"):
        train(depth_model, resume=True, seed=5)
    with pytest.raises(InputError, match="other data"):
        train(depth_model, resume=True, frames=":6")


@pytest.mark.parametrize("name", ["depth.onnx", "log.csv", "report.html", "run.json", "checkpoint.pt", "model.json"])
@pytest.mark.parametrize("resume", [False, True])
def test_a_users_file_is_not_replaced(train, tmp_path, no_work, name, resume):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError):
        train(tmp_path, steps=1, resume=resume)
    assert (tmp_path / name).read_text() == "{}"


def test_an_input_is_never_replaced(train, footage, depth_model, tmp_path, no_work):
    (tmp_path / "run.json").write_text("{}")
    attempts = [
        lambda: train(footage, overwrite=True),
        lambda: train(depth_model, start_from=depth_model, overwrite=True),
        lambda: train(tmp_path, config=tmp_path / "run.json", overwrite=True),
        lambda: fathomer.depth.train([], footage, config={"sources": [{"data": str(footage)}]}, overwrite=True),
        lambda: fathomer.depth.prune(depth_model, footage, depth_model, overwrite=True),
        lambda: fathomer.depth.tune(footage, footage, overwrite=True),
    ]
    for attempt in attempts:
        with pytest.raises(InputError, match="input"):
            attempt()


def test_an_unusable_folder_is_refused_first(train, tmp_path, no_work):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(InputError, match="nothing can be written here"):
        train(tmp_path / "file" / "model")


def test_overwriting_leaves_nothing_of_the_earlier_model_even_inside_the_footage(footage, pair_model, tmp_path):
    data = shutil.copytree(footage, tmp_path / "footage")
    out = shutil.copytree(pair_model, data / "model")
    (out / "notes.txt").write_text("mine")
    fathomer.depth.train(data, out, config=TINY_DEPTH, steps=1, overwrite=True)
    names = {file.name for file in out.iterdir() if not file.name.startswith(".")}
    model = {"model.json", "weights.safetensors", "depth.onnx", "samples.npy"}
    assert names == model | {"checkpoint.pt", "run.json", "log.csv", "report.html", "notes.txt"}
    assert "Training: depth" in (out / "report.html").read_text() and not (out / ".fathomer-cache").exists()
