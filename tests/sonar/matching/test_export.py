import numpy as np
import pytest
import torch

import fathomer
from fathomer.io.images import resize
from fathomer.runtime.engine import onnxruntime_graph


@pytest.fixture(scope="module")
def exported(pair_model, tmp_path_factory):
    """An ensemble of both kinds of network, as an export's graph and as a matcher."""
    path, state = tmp_path_factory.mktemp("export") / "matcher.onnx", torch.get_rng_state()
    fathomer.export([pair_model, "bundled"], path)
    assert torch.equal(torch.get_rng_state(), state)
    return onnxruntime_graph(path), fathomer.load_matcher(pair_model, "bundled")


def test_an_export_scores_as_python_does(exported, patches):
    graph, matcher = exported
    scores = matcher.score(*patches)
    np.testing.assert_allclose(graph(*patches), [scores.probability, scores.std], atol=1e-4)


@pytest.mark.parametrize("side", [60, 150])
def test_an_export_resizes_a_rim_as_python_does(exported, patches, side):
    graph, matcher = exported
    inside = np.tri(side, k=side // 3, dtype=np.uint8)
    a, b = (np.array([resize(patch, (side, side)) * inside for patch in batch]) for batch in patches)
    np.testing.assert_allclose(graph(a, b)[0], matcher.score(a, b).probability, atol=0.01)


def test_an_export_finds_no_match_without_evidence(exported):
    a, b = np.random.default_rng(0).integers(0, 256, (2, 8, 96, 96), np.uint8)
    a[0], b[0] = 0, 255
    assert exported[0](a, b)[0].max() < 0.05
