import fathomer
from fathomer.sonar.data.simulation.recordings import SonarPose
from fathomer.sonar.mapping.motion import Prior
from fathomer.sonar.mapping.registration.features import FrameFeatures
from fathomer.sonar.mapping.registration.proposals import PlaceMatcher
from tests.sonar.mapping.simulated import FLAWED, fans, gap, true_motion


def test_the_bundled_descriptors_propose_the_true_motion_under_artefacts():
    poses = SonarPose(0, 0, 0), SonarPose(-2, 1, 0.5)
    a, b = fans(poses, FLAWED)
    places = PlaceMatcher(fathomer.load_matcher())
    [motion] = places.proposals(FrameFeatures(a), FrameFeatures(b), Prior(turn_deg=45))
    assert gap(b, motion, true_motion(*poses)) < 0.1
