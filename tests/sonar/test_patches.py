from pathlib import Path

import numpy as np
import pytest

from fathomer import InputError
from fathomer.sonar.patches import as_batches, as_patches


@pytest.mark.parametrize("side", [40, 150, 192, 500])
def test_resizing_a_patch_does_not_darken_the_rim(side):
    patch = as_patches([np.triu(np.full((side, side), 200, np.uint8))])[0]
    assert patch[patch > 0].min() >= 196 and 0.45 < np.mean(patch == 0) < 0.55


def test_patches_that_are_compared_share_one_intensity_scale():
    dim, bright = np.full((96, 96), 800, np.uint16), np.full((96, 96), 3200, np.uint16)
    assert as_patches([dim, bright])[:, 0, 0].tolist() == [50, 199]
    assert [batch[0, 0, 0] for batch in as_batches([dim], [bright])] == [50, 199]
    assert [batch[0, 0, 0] for batch in as_batches([np.full((96, 96), 0.2)], [bright])] == [51, 199]


@pytest.mark.parametrize("one", ["patch.png", Path("patch.png"), np.ones((96, 96), np.uint8)])
def test_one_patch_is_not_taken_for_a_sequence(one):
    with pytest.raises(InputError, match="one patch"):
        as_patches(one)
