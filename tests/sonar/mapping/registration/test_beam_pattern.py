import numpy as np

from fathomer.sonar.data.simulation.recordings import SonarPose
from fathomer.sonar.data.simulation.sensor import SimulatedSonar
from fathomer.sonar.mapping.registration.features import FrameFeatures
from fathomer.sonar.patches import blur
from tests.sonar.mapping.simulated import fans


def test_stripes_and_rings_leave_the_scene_as_a_flawless_sonar_shows_it():
    far_field = np.s_[30:250, 170:390]
    sonars = SimulatedSonar(), SimulatedSonar(artefacts=True)
    clean, striped = (FrameFeatures(fans([SonarPose(0, 0, 0)], sonar, "harbour")[0]) for sonar in sonars)

    def likeness(one, other):
        return np.corrcoef(blur(one, 1.5)[far_field].ravel(), blur(other, 1.5)[far_field].ravel())[0, 1]

    assert likeness(clean.image.astype(np.float32), striped.image.astype(np.float32)) < 0.85
    assert likeness(clean.scene(), striped.scene()) > 0.93
