import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import eyes_of, write_eyes


def test_help_and_prediction_load_no_heavy_library(depth_model, footage):
    script = "import sys, atexit; atexit.register(lambda: print(*sys.modules)); from fathomer.cli import main; main()"

    def loaded(*arguments):
        done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
        return set(done.stdout.splitlines()[-1].split())

    assert not loaded("depth", "train", "--help") & {"numpy", "cv2", "torch"}
    frame = footage / "left" / "00000.png"
    assert not loaded("depth", "predict", depth_model, frame, "--out", "o", "--engine", "onnxruntime") & {
        "torch",
        "matplotlib",
        "scipy",
    }


COMMANDS = [
    "info {}",
    "export {} --out m.onnx",
    "depth calibrate {} --board 9x6:5 --out c.yaml",
    "depth check {}",
    "depth train {} --out m",
    "depth train FOOTAGE --calibration {} --out m",
    "depth train FOOTAGE --config {} --out m",
    "depth predict MODEL {} --out o",
    "depth predict {} FOOTAGE --out o",
    "depth evaluate MODEL {}",
    "sonar pairs {} --out p.h5",
    "sonar train {} --out m",
    "sonar evaluate {}",
    "sonar match {} {}",
    "sonar convert {} --out o",
    "sonar find {} {} --out o",
    "sonar register {} {}",
    "sonar mosaic {} --out o",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_unusable_input_exits_2_and_is_named(cli, command, footage, depth_model):
    Path("empty folder").mkdir()
    Path("empty.png").touch()
    junk = [f"junk.{suffix}" for suffix in ("png", "mp4", "h5", "csv", "yaml", "aris")]
    for name in junk:
        Path(name).write_bytes(b"\x00\x01 not what it says \xff")
    for name in ("missing", "empty folder", "empty.png", *junk):
        words = {"{}": name, "FOOTAGE": footage, "MODEL": depth_model}
        result = cli(*(words.get(word, word) for word in command.split()))
        assert result.status == 2 and name in result.err and not result.out, (name, result.err)
    assert not Path("m").exists()


def test_depth_commands(cli, footage, depth_model, tmp_path):
    facts = cli("info", depth_model, "--json", "--wiring", "w.png").json
    assert (facts["task"], facts["preset"], facts["format_version"]) == ("depth", "fast", 1)
    assert facts["parameters"] > 1000 and facts["flops"] > 1e5 and Path("w.png").exists()
    assert "baseline_mm: 5" in cli("info", depth_model).out
    assert cli("depth", "check", footage, "--json", "--frames", ":3").json["ok"] and list(
        Path("fathomer-reports").glob("*/report.html")
    )
    swapped = cli("depth", "check", write_eyes(tmp_path, [pair[::-1] for pair in eyes_of(footage)[:2]]), "--json")
    assert swapped.status == 2 and not swapped.json["ok"] and swapped.json["disparity_px"][1] < 0
    assert (
        "Mean absolute error, mm" in cli("depth", "evaluate", depth_model, footage, "--frames", ":2", "--out", "e").out
    )
    assert "fathomer depth evaluate" in Path("e/report.html").read_text()
    assert cli("depth", "predict", depth_model, footage / "left", "--out", "o", "--range", "20:90", "--json").json[
        "colour_range"
    ] == [20, 90]
    assert len(list(Path("o").glob("*_depth.npy"))) == len(list(Path("o").glob("*_preview.png"))) == 12


def test_sonar_commands(cli, labelled, pairs_file, pair_model, survey):
    assert cli("sonar", "pairs", labelled, "--out", "p.h5", "--test-classes", " Tyre,", "--json").json["test"][
        "classes"
    ] == ["tyre"]
    assert cli("sonar", "pairs", labelled, "--out", "p.h5").status == 2
    scores = cli(
        "sonar",
        "evaluate",
        pairs_file,
        "--model",
        pair_model,
        "--model",
        "bundled",
        "--passes",
        2,
        "--out",
        "e",
        "--json",
    ).json
    assert scores["auc_interval"][0] < scores["auc"] < scores["auc_interval"][1] and len(scores["others"]) == 3
    assert (
        scores["auc_object_object"] > 0.6
        and scores["auc_object_background"] > 0.6
        and Path("e/roc-curves.png").exists()
    )
    frames = sorted(survey.glob("*.png"))
    match = cli("sonar", "match", frames[0], frames[0], "--json").json
    assert set(match) == {"probability", "std"} and match["probability"] > 0.9
    motion = cli("sonar", "register", frames[0], frames[1], "--json").json
    assert motion["ok"] and [len(row) for row in motion["matrix"]] == [3, 3]
    assert cli("sonar", "convert", survey, "--out", "fans", "--frames", ":2", "--json").json["plane"] == "ground"
    assert cli("sonar", "find", "0", "fans", "--box", "240,150,96,96", "--out", "f", "--json").json["frames"] == 2
    assert "segments" in cli("sonar", "mosaic", "fans", "--out", "m").out


@pytest.mark.slow
def test_demo(cli):
    result = cli("demo", "--out", "d", "--minutes", 0.2)
    assert result.status == 0 and "simulated" in result.out and "fathomer depth train" in result.out
    assert Path("d/demo.png").stat().st_size > 1e5 and "simulated" in Path("d/report.html").read_text()
    shutil.move("d/.fathomer-demo", "elsewhere")
    assert cli("demo", "--out", "d").status == 2
