import numpy as np

from fathomer.sonar.data.simulation.recordings import SonarPose
from fathomer.sonar.data.simulation.sensor import with_grid
from fathomer.sonar.mapping.registration.marks import without_drawing
from tests.sonar.mapping.simulated import fans


def test_a_grid_and_its_text_are_erased_and_a_clean_frame_is_left_alone():
    [fan] = fans([SonarPose(0, 0, 0)], scene="harbour")
    assert without_drawing(fan.image) is fan.image
    drawn = with_grid(fan).image
    ink = drawn.astype(int) - fan.image > 60
    cleaned = without_drawing(drawn)
    assert abs(cleaned[ink].mean() - fan.image[ink].mean()) < 0.1 * (drawn[ink].mean() - fan.image[ink].mean())
    assert np.array_equal(cleaned > 0, fan.image > 0)
