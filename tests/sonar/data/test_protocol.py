import numpy as np

import fathomer
from fathomer.io.images import write_image
from fathomer.sonar.data.pairs import BACKGROUND, MATCH, OTHER_CLASS, read_pairs


def test_twenty_pairs_an_object_with_each_patch_stored_once(pairs_file):
    for part in read_pairs(pairs_file).values():
        first, second = part.classes[part.pairs.T]
        assert (first == second)[part.kinds == MATCH].all() and (part.pairs[:, 0] != part.pairs[:, 1]).all()
        assert (second[part.kinds == BACKGROUND] == -1).all() and (first != second)[part.kinds == OTHER_CLASS].all()
        assert np.bincount(part.pairs[:, 0]).max() == 20 and len({patch.tobytes() for patch in part.patches}) == len(
            part.patches
        )


def test_all_parts_share_one_intensity_scale(tmp_path):
    for name, level in {"a": 4000, "b": 200, "c": 200, "d": 200, "e": 200, "f": 200}.items():
        (tmp_path / name).mkdir()
        for number in range(2):
            write_image(tmp_path / name / f"{number}.png", np.full((20, 20), level, np.uint16))
    fathomer.sonar.make_pairs(tmp_path, tmp_path / "p.h5", ["e", "f"], ["c", "d"])
    levels = {name: np.unique(part.patches).tolist() for name, part in read_pairs(tmp_path / "p.h5").items()}
    assert levels == {"train": [12, 249], "validation": [12], "test": [12]}
