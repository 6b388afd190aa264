import numpy as np
import pytest

import fathomer
from fathomer import InputError
from fathomer.io.images import write_image
from fathomer.sonar.data.boxes import Box
from fathomer.sonar.data.labelled import Labelled
from fathomer.sonar.data.splits import split

FRAME = np.random.default_rng(0).integers(1, 255, (100, 200), np.uint8)


def test_the_real_split_keeps_test_frames_out_of_training(real):
    data = Labelled.find(real / "sonar" / "watertank")
    parts = split(data)
    assert parts["test"][1] == {"valve", "shampoo-bottle", "standing-bottle"} and parts["validation"][1] == {
        "can",
        "hook",
    }
    assert sum(len(data.frames[frame]) for frame in parts["train"][0]) == 1607
    assert (
        sum(len(frames) for frames, _ in parts.values())
        == len({frame for frames, _ in parts.values() for frame in frames})
        == 1868
    )


def test_too_few_classes_split_by_frames_and_say_so(tmp_path, caplog):
    for name in ("a", "=b"):
        (tmp_path / "crops" / name).mkdir(parents=True)
        for number in range(12):
            write_image(
                tmp_path / "crops" / name / f"{number}.png",
                (FRAME[number : 40 + 2 * number, :50] * 257.0).astype(np.uint16),
            )
    summary = fathomer.sonar.make_pairs(tmp_path / "crops", tmp_path / "p.h5")
    assert [part["objects"] for part in summary.values()] == [16, 4, 4] and "too few classes" in caplog.text
    with pytest.raises(InputError, match="no class valve"):
        fathomer.sonar.make_pairs(tmp_path / "crops", tmp_path / "q.h5", ["Valve"])


def test_classes_held_out_stay_apart():
    names = "abcdefgh"
    frames = {
        f"{a}{b}{n}": [Box(a, 0, 0, 1, 1), Box(b, 0, 0, 1, 1)]
        for a, b in zip(names, "bacdefgh", strict=True)
        for n in range(12)
    }
    parts = split(Labelled("x", frames, False), ["a", "g"])
    assert not {box.name for frame in parts["train"][0] for box in frames[frame]} & (
        parts["test"][1] | parts["validation"][1]
    )
    assert len(parts["validation"][1]) == 2 and set(parts["test"][0]) >= {"ba0", "ab0"}
