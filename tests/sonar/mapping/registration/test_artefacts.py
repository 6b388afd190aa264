import numpy as np

from fathomer.sonar.data.simulated_sonar import SimulatedSonar, with_grid
from fathomer.sonar.data.simulation import SonarPose
from fathomer.sonar.mapping.registration.artefacts import without_drawing
from fathomer.sonar.mapping.registration.features import FrameFeatures
from fathomer.sonar.patches import blur
from tests.sonar.mapping.simulated import fans


def test_a_grid_and_its_text_are_erased_and_a_clean_frame_is_left_alone():
    [fan] = fans([SonarPose(0, 0, 0)], scene="harbour")
    assert without_drawing(fan.image) is fan.image
    drawn = with_grid(fan).image
    ink = drawn.astype(int) - fan.image > 60
    cleaned = without_drawing(drawn)
    assert abs(cleaned[ink].mean() - fan.image[ink].mean()) < 0.1 * (drawn[ink].mean() - fan.image[ink].mean())
    assert np.array_equal(cleaned > 0, fan.image > 0)


def test_stripes_and_rings_leave_the_scene_as_a_flawless_sonar_shows_it():
    far_field = np.s_[30:250, 170:390]
    sonars = SimulatedSonar(), SimulatedSonar(artefacts=True)
    clean, striped = (FrameFeatures(fans([SonarPose(0, 0, 0)], sonar, "harbour")[0]) for sonar in sonars)

    def likeness(one, other):
        return np.corrcoef(blur(one, 1.5)[far_field].ravel(), blur(other, 1.5)[far_field].ravel())[0, 1]

    assert likeness(clean.image.astype(np.float32), striped.image.astype(np.float32)) < 0.85
    assert likeness(clean.scene(), striped.scene()) > 0.93
