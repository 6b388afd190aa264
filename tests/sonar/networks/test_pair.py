import pytest
import torch

from fathomer.sonar.config import PIPELINE, NetworkSettings
from fathomer.sonar.details import dropout_masks
from fathomer.sonar.networks.dropout import Dropout, SampledDropout
from fathomer.sonar.networks.pair import PairNetwork
from fathomer.training.options import RecipeOptions


@pytest.mark.parametrize(
    ("preset", "count"),
    [("densenet-two-channel", 51_430), ("densenet-siamese", 16_725_485), ("vgg-siamese", 3_281_840)],
)
def test_the_papers_parameter_counts_as_keras_counts(preset, count):
    network = PairNetwork(PIPELINE.configure(RecipeOptions(preset=preset)).network)
    assert sum(values.numel() for values in network.state_dict().values() if values.is_floating_point()) == count


@pytest.mark.parametrize("trunk", ["densenet", "vgg", "cnn", "wired"])
@pytest.mark.parametrize("comparison", ["two-channel", "siamese", "contrastive"])
def test_sampling_all_passes_at_once_equals_one_pass_at_a_time(trunk, comparison):
    torch.manual_seed(0)
    sizes = {"filters": 4, "growth": 3, "dense": 8}
    settings = NetworkSettings(trunk=trunk, comparison=comparison, dropout=0.5, trunk_dropout=0.3, **sizes)
    network, (a, b) = PairNetwork(settings).eval(), torch.rand(2, 3, 1, 96, 96)
    masks = [torch.from_numpy(mask) for mask in dropout_masks(network.dropout_layers(), passes=2, seed=0)]
    rows_into_trunk = []
    network.trunk.register_forward_pre_hook(lambda _, inputs: rows_into_trunk.append(len(inputs[0])))
    together = network(a, b, SampledDropout(masks)).view(3, 3)
    assert rows_into_trunk == [3 if comparison == "two-channel" else 6]
    torch.testing.assert_close(together[:, 0], network(a, b))
    torch.testing.assert_close(together[:, 2], network(a, b, SampledDropout([mask[2:] for mask in masks])))


def test_training_dropout_drops_its_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(training=True)(torch.ones(8, 9, 30, 30).contiguous(memory_format=torch.channels_last), 0.4)
    assert ((dropped == 0).float().mean().item(), dropped.mean().item()) == pytest.approx((0.4, 1), abs=0.02)


def test_dropout_off_the_cpu_draws_no_full_range_integers(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "random_", lambda *_: pytest.fail("older MPS builds refuse this"))
    dropped = Dropout(training=True)(torch.ones(8, 9, device="meta"), 0.4)
    assert (dropped.shape, dropped.device.type) == ((8, 9), "meta")


def test_contrastive_loss_is_equation_2():
    network = PairNetwork(NetworkSettings(comparison="contrastive", dense=4))
    loss = network.loss(torch.tensor([0.4, 0.4, 1.5]), torch.tensor([True, False, False]))
    assert loss.item() == pytest.approx((0.08 + 0.18) / 3)
