import numpy as np
import pytest

import fathomer
from fathomer.core.settings import merged
from tests.support import TINY_PAPER


@pytest.mark.slow
def test_the_papers_model_learns_depth_from_view_synthesis_alone(tmp_path):
    """It is scored on the scenes whose images it trains on. benchmarks/depth_ablation.py has unseen ones."""
    footage = fathomer.depth.simulate_stereo(tmp_path / "footage", scenes=9, frames_each=1, size=(240, 192), seed=500)
    training = {"learning_rate": 5e-3, "schedule": "cosine", "batch_size": 8, "precision": "float32", "validations": 1}
    config = merged(TINY_PAPER, {"network": {"local_contrast": True, "heads": 2}, "training": training})
    trained = fathomer.depth.train(footage, tmp_path / "model", preset="paper", steps=80, config=config)

    model = fathomer.load_depth(trained.path)
    depths = np.array([model.predict(file).depth for file in sorted(footage.glob("left/*"))])
    truths = np.array([np.load(file) for file in sorted(footage.glob("depth/*"))])
    error, error_of_a_constant = np.nanmean(np.abs(depths - truths)), np.abs(np.median(truths) - truths).mean()
    assert error < 0.8 * error_of_a_constant
