import json
from contextlib import suppress

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fathomer
from fathomer import InputError
from fathomer.io.images import write_image
from fathomer.sonar.data.annotations import Box, read_annotated
from fathomer.sonar.data.options import ArrayKeys
from fathomer.sonar.data.pairs import BACKGROUND, MATCH, OTHER_CLASS, read_pairs
from fathomer.sonar.data.protocol import Labelled, split
from fathomer.sonar.data.sources import scoring_pairs, training_pairs

FRAME = np.random.default_rng(0).integers(1, 255, (100, 200), np.uint8)
COCO = {
    "images": [{"id": 7, "file_name": "x\\f.png"}],
    "categories": [{"id": 2, "name": "Tin can"}],
    "annotations": [{"image_id": 7, "category_id": 2, "bbox": [20, 10, 40, 30]}],
}
FORMATS = {
    "Boxes/f.xml": "<annotation><object><name>Tin_Can</name>"
    "<bndbox><x>20</x><y>10</y><w>40</w><h>30</h></bndbox></object>"
    "<object><name>Wall</name><bndbox><x>1</x><y>1</y><w>4</w><h>3</h></bndbox></object></annotation>",
    "Annotations/F.XML": "\ufeff<annotation><object><name> tin can </name>"
    "<bndbox><xmin>20</xmin><ymin>10</ymin><xmax>60</xmax><ymax>40</ymax></bndbox></object></annotation>",
    "coco.json": json.dumps(COCO),
    "annotations.json": json.dumps(
        {
            "f.png": {
                "bounding-boxes": [{"class": "tin-can", "top-left-x": 20, "top-left-y": 10, "width": 40, "height": 30}]
            }
        }
    ),
    "labels/f.txt": "\r\n1 0.2 0.25 0.2 0.3\r\n",
}


def annotated(folder, name, text):
    for file in (folder / "images" / "f.png", folder / "Masks" / "f.png", folder / name):
        file.parent.mkdir(exist_ok=True, parents=True)
        write_image(file, FRAME) if file.suffix == ".png" else file.write_text(text, newline="")
    (folder / "classes.txt").write_text("tyre\nTin can\n")
    return read_annotated(folder)


@pytest.mark.parametrize("name", FORMATS)
def test_every_box_format_gives_the_same_box(tmp_path, name):
    ((image, (box,)),) = annotated(tmp_path, name, FORMATS[name]).items()
    assert image == tmp_path / "images" / "f.png" and box.name == "tin-can"
    assert (box.x, box.y, box.width, box.height) == pytest.approx((20, 10, 40, 30))


@given(
    st.sampled_from(list(FORMATS)),
    st.integers(0, 400),
    st.integers(0, 12),
    st.sampled_from([*'<>/"{}[],:- \n', "nan", "null", "1e400", "<a>" * 5000]),
)
def test_a_mangled_annotation_is_read_or_refused_cleanly(tmp_path, name, start, length, inserted):
    text = FORMATS[name]
    with suppress(InputError):
        frames = annotated(
            tmp_path / str(list(FORMATS).index(name)),
            name,
            text[: start % len(text)] + inserted + text[start % len(text) + length :],
        )
        assert all(box.width > 0 and np.isfinite(box.x) for boxes in frames.values() for box in boxes)


def test_twenty_pairs_an_object_with_each_patch_stored_once(pairs_file):
    for part in read_pairs(pairs_file).values():
        first, second = part.classes[part.pairs.T]
        assert (first == second)[part.kinds == MATCH].all() and (part.pairs[:, 0] != part.pairs[:, 1]).all()
        assert (second[part.kinds == BACKGROUND] == -1).all() and (first != second)[part.kinds == OTHER_CLASS].all()
        assert np.bincount(part.pairs[:, 0]).max() == 20 and len({patch.tobytes() for patch in part.patches}) == len(
            part.patches
        )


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


def test_a_pair_list_cuts_windows_that_are_zero_beyond_the_frame(tmp_path):
    (tmp_path / "Images").mkdir()
    write_image(tmp_path / "Images" / "f.png", FRAME)
    (tmp_path / "p.csv").write_text(
        "Frame A;x_a;y_a;Frame B;x_b;y_b;Label;kind\n"
        "f.png;100;50;f.png;10;50;TRUE;\nf.png;100;50;f.png;150,0;50;0;Background\n"
    )
    pairs = scoring_pairs(tmp_path / "p.csv", "test", ArrayKeys())
    assert pairs.pairs.tolist() == [[0, 1], [0, 2]] and pairs.kinds.tolist() == [MATCH, BACKGROUND]
    assert np.array_equal(pairs.patches[0], FRAME[2:98, 52:148]) and not pairs.patches[1][:, :38].any()


@pytest.mark.parametrize("channels_last", [False, True])
def test_other_peoples_hdf5_arrays_are_found_by_shape(tmp_path, channels_last):
    patches = np.random.default_rng(0).integers(0, 256, (16, 2, 96, 96), np.uint8)
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file["X"], file["y"] = ((np.moveaxis(patches, 1, 3) if channels_last else patches) / 255, np.arange(16) % 2)
    pairs = scoring_pairs(tmp_path / "a.hdf5", "test", ArrayKeys())
    assert np.array_equal(pairs.patches[pairs.pairs], patches) and pairs.labels[:2].tolist() == [False, True]
    assert [len(part.pairs) for part in training_pairs([tmp_path / "a.hdf5"], {}, {})] == [12, 4]
    with h5py.File(tmp_path / "a.hdf5", "a") as file:
        file["other"] = np.zeros(16)
    with pytest.raises(InputError, match="--labels-key"):
        scoring_pairs(tmp_path / "a.hdf5", "test", ArrayKeys())
    assert scoring_pairs(tmp_path / "a.hdf5", "test", {"labels_key": "y"}).labels.sum() == 8


def test_a_cut_or_newer_pairs_file_is_refused(pairs_file, tmp_path):
    (tmp_path / "p.h5").write_bytes(pairs_file.read_bytes()[:9000])
    with pytest.raises(InputError, match="not a whole HDF5"):
        read_pairs(tmp_path / "p.h5")
    with h5py.File(tmp_path / "q.h5", "w") as file:
        file.attrs.update(format="fathomer-pairs", format_version=2)
    with pytest.raises(InputError, match="newer"):
        read_pairs(tmp_path / "q.h5")
