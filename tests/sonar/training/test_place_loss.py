import numpy as np
import torch

from fathomer.runtime.bundled import model_path
from fathomer.runtime.model_folder import ModelFolder
from fathomer.sonar.data.simulation.recordings import Seabed, SonarPose
from fathomer.sonar.networks.build import load_network
from fathomer.sonar.networks.filters import half_size
from fathomer.sonar.networks.places import Places
from fathomer.sonar.patches import cut
from fathomer.sonar.training.place_loss import place_loss
from fathomer.sonar.training.place_views import view_pairs


def test_both_views_of_a_place_carry_one_sensors_pattern():
    torch.manual_seed(0)
    plain = torch.full((200, 1, 48, 48), 0.3)
    first, second = view_pairs(plain, plain)[0].flatten(1).chunk(2)
    likeness = torch.cosine_similarity(first - first.mean(1, keepdim=True), second - second.mean(1, keepdim=True))
    assert (likeness > 0.4).float().mean() > 0.25


def test_trained_descriptors_have_a_far_lower_loss_than_new_ones():
    torch.manual_seed(0)
    image = Seabed(5).fan(SonarPose(0, 0, 0), np.random.default_rng(0)).image
    patches = half_size(torch.from_numpy(np.array([cut(image, x, y) for x in (200, 360) for y in range(60, 260, 25)])))
    trained = load_network(ModelFolder.open(model_path("bundled"))).places.eval()
    with torch.no_grad():
        assert place_loss(trained, patches, patches) < 0.5 * place_loss(Places(), patches, patches)
