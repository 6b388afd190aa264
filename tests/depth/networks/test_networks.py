import shutil

import numpy as np
import pytest
import torch

import fathomer
from fathomer.core.settings import merged
from fathomer.depth.config import PIPELINE, PRESETS, LossSettings
from fathomer.depth.networks.discriminator import Discriminator
from fathomer.depth.networks.encoders import local_contrast
from fathomer.depth.networks.network import DepthNetwork
from fathomer.depth.training.paper_job import feature_loss_is_on
from fathomer.depth.training.paper_loss import adversarial_losses
from fathomer.runtime.graphs import count_parameters
from fathomer.training.job import Position
from fathomer.training.options import RecipeOptions
from tests.support import TINY_PAPER


def settings(preset, **options):
    return PIPELINE.configure(RecipeOptions.of({"preset": preset, **options}))


@pytest.mark.parametrize(
    ("preset", "low", "high"),
    [("paper", 21, 23.5), ("monodepth", 31, 32), ("resnet18-unet", 14.2, 14.4), ("fast", 1, 1.5)],
)
def test_sizes_in_millions(preset, low, high):
    with torch.device("meta"):
        assert low < count_parameters(DepthNetwork(settings(preset).network)) / 1e6 < high


def test_both_eyes_at_four_scales_start_at_the_footages_disparity():
    network = DepthNetwork(settings("paper", config=TINY_PAPER).network)
    network.set_range(0.24, 0.26)
    predictions, _ = network(torch.rand(2, 3, 48, 80))
    assert [tuple(p.shape[1:]) for p in predictions] == [(2, 48, 80), (2, 24, 40), (2, 12, 20), (2, 6, 10)]
    assert predictions[0].mean().item() == pytest.approx(0.24, abs=0.02)
    assert network.state_dict()["ceiling"] == pytest.approx(0.39)  # the range is stored with the weights


def test_a_narrower_resnet_has_fewer_weights_by_the_square():
    with torch.device("meta"):
        full, quarter = (
            count_parameters(DepthNetwork(settings("hybrid", config={"network": {"resnet_width": w}}).network).encoder)
            for w in (64, 16)
        )
    assert full / quarter == pytest.approx(16, rel=0.02)


def test_local_contrast_raises_faint_texture_whatever_the_exposure_and_ignores_shading():
    shading = torch.linspace(0.4, 0.8, 32).expand(1, 3, 8, 32)
    textured = shading * (1 + 0.02 * (-1) ** torch.arange(32))
    assert local_contrast(shading)[..., 1:-1].abs().max() < 1e-3
    assert local_contrast(textured)[..., 1:-1].abs().min() > 1.5
    torch.testing.assert_close(local_contrast(textured / 2), local_contrast(textured), rtol=0.1, atol=0.01)


def test_each_adversarial_term_trains_only_its_own_network():
    discriminator = Discriminator(settings("paper", config=TINY_PAPER).network, (8,) * 5)
    real, fake = ([torch.rand(2, 6, 32 >> s, 48 >> s).requires_grad_(grad) for s in range(4)] for grad in (False, True))
    terms = adversarial_losses(discriminator, real, fake, LossSettings(adversarial=1, feature=0.05), True)
    for name, term in terms.items():
        own, images = torch.autograd.grad(
            term, [discriminator.head.weight, fake[3]], retain_graph=True, allow_unused=True
        )
        assert (own is not None, images is not None) == (name == "discriminator", name != "discriminator")
    scores = discriminator(real)[0], discriminator(fake)[0]
    assert terms["discriminator"].item() == pytest.approx(
        0.5 * ((scores[0] - 1) ** 2).mean().item() + 0.5 * (scores[1] ** 2).mean().item()
    )


def test_the_feature_loss_waits_ten_epochs_not_ten_batches():
    def is_on(position, **length):
        return feature_loss_is_on(settings("paper", **length), position)

    assert not is_on(Position(5000, 9.9, 0.0495)) and is_on(Position(5, 10, 0.05))
    assert not is_on(Position(5000, 50, 0.04), minutes=9) and is_on(Position(5, 0.1, 0.05), minutes=9)


@pytest.mark.slow
@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_trains_predicts_and_exports_as_pytorch_does(preset, footage, tmp_path, request):
    options = {"config": {"size": (128, 96), "training": {"batch_size": 2, "validations": 1}}}
    if preset == "accurate":
        options["encoder"] = shutil.copytree(request.getfixturevalue("dinov2_folder"), tmp_path / "encoder")
    out = fathomer.depth.train(footage, tmp_path / "model", preset=preset, steps=2, **options).path
    if preset == "accurate":
        shutil.rmtree(tmp_path / "encoder")
    exact, fast, default = (
        fathomer.load_depth(out, e).predict(footage / "left" / "00001.png").depth
        for e in ("torch", "onnxruntime", "auto")
    )
    np.testing.assert_allclose(fast, exact, rtol=1e-3)
    assert np.nanmedian(np.abs(default / exact - 1)) < 0.005
    assert fathomer.export(out, tmp_path / "model.onnx").difference < 0.005


@pytest.mark.slow
def test_the_paper_preset_takes_full_size_steps_with_every_term(footage, tmp_path):
    config = merged({"training": {"batch_size": 1, "validations": 1}}, {"loss": {"feature_from_epoch": 0}})
    model = fathomer.depth.train(footage, tmp_path, preset="paper", steps=3, config=config)
    assert model.manifest.details["input_size"] == [512, 256] and model.manifest.training["validation"]["loss"] < 0.5
    assert "train_feature" in (tmp_path / "log.csv").read_text()
