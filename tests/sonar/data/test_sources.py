import cv2
import numpy as np
import pytest

import fathomer
from fathomer import InputError
from fathomer.sonar.data.options import ArrayKeys, TrainingDataOptions
from fathomer.sonar.data.sources import scoring_pairs, training_pairs


def test_pairs_replace_no_file_unasked_and_never_an_input(labelled, tmp_path):
    (tmp_path / "p.h5").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        fathomer.sonar.make_pairs(labelled, tmp_path / "p.h5")
    assert (tmp_path / "p.h5").read_text() == "mine"
    for data in (labelled, labelled / "annotations.json"):
        for name in ("annotations.json", "00000.png"):
            with pytest.raises(InputError, match="one of the inputs"):
                fathomer.sonar.make_pairs(data, labelled / name, overwrite=True)


@pytest.mark.parametrize("option", [{"fov_deg": 130}, {"frames": "0:4"}, {"pairs_key": "X"}])
def test_an_option_that_no_source_needs_is_an_error(pairs_file, option):
    with pytest.raises(InputError, match="no effect"):
        training_pairs([pairs_file], TrainingDataOptions.of(option))


def test_array_keys_are_an_error_for_a_pairs_file(pairs_file):
    with pytest.raises(InputError, match="--labels-key"):
        scoring_pairs(pairs_file, "test", ArrayKeys(labels_key="y"))


def test_a_recording_gives_pairs_whose_matches_look_alike(pairs_file, survey):
    _, labelled_only = training_pairs([pairs_file], TrainingDataOptions())
    _, both = training_pairs([pairs_file, survey], TrainingDataOptions.of({"frames": "0:2"}))
    pairs, labels = both.pairs[len(labelled_only.pairs) :], both.labels[len(labelled_only.pairs) :]
    smooth = np.array([cv2.blur(patch, (9, 9)).ravel() for patch in both.patches])
    likeness = np.array([np.corrcoef(smooth[a], smooth[b])[0, 1] for a, b in pairs])
    assert np.median(likeness[labels]) > 0.6 > 0.3 > np.median(likeness[~labels])
