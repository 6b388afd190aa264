import numpy as np
import torch

from fathomer.depth.details import ErrorModel
from fathomer.depth.known_views import KnownViews
from fathomer.depth.networks.network import DepthGraph, DepthNetwork
from fathomer.io.images import as_image, resize
from fathomer.runtime.model_folder import ModelFolder


def test_no_training_frame_is_unfamiliar_however_many_there_are():
    appearances = 0.3 * np.random.default_rng(0).standard_normal((1000, 64))
    known = KnownViews.fit(appearances, held_out_distances=np.array([0.05]))
    assert len(known.views) == 160 and known.novelty(appearances).max() < 1


def test_a_frame_further_out_than_any_that_was_tested_is_unfamiliar():
    known = KnownViews.fit(np.zeros((3, 64)), held_out_distances=np.array([0.2, 0.2]))
    frames = np.outer([0.2, 0.3], np.ones(64)).astype(np.float32)
    assert (known.novelty(frames) > 1).tolist() == [False, True]
    assert np.allclose(known.novelty(torch.from_numpy(frames), torch.tensor), known.novelty(frames))


def test_a_frame_far_from_the_known_views_keeps_its_shape_and_takes_the_usual_distance(depth_model, footage):
    network = DepthNetwork.load(ModelFolder.open(depth_model)).eval()
    image = torch.from_numpy(resize(as_image(footage / "left" / "00000.png"), (64, 48)))[None]
    own, _, embedding = DepthGraph(network, ErrorModel())(image)

    def predicted(distance, doubt):
        known = KnownViews(views=(embedding + distance).tolist(), limit=1, usual=1, usual_log_parallax=0, doubt=doubt)
        return DepthGraph(network, ErrorModel(), known)(image)[0]

    torch.testing.assert_close(predicted(0, doubt=1), own)
    torch.testing.assert_close(predicted(5, doubt=0), own)
    far = predicted(5, doubt=1)
    assert (far / own).log().std() < 1e-4 and abs(far.log().mean()) < 0.05
