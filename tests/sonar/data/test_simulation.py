import numpy as np
import pytest

from fathomer.core.errors import InputError
from fathomer.sonar import open_recording, register, simulate_survey
from fathomer.sonar.data.simulation.recordings import Seabed, SonarPose
from fathomer.sonar.data.simulation.sensor import SimulatedSonar


def test_artefacts_are_the_same_in_every_ping_wherever_it_is():
    bed, rng = Seabed(0, "harbour"), np.random.default_rng(0)

    def likeness(sonar):
        a, b = (np.median(bed.ping(SonarPose(0, 0, heading), rng, sonar), axis=0) for heading in (3, 4.7))
        return np.corrcoef(a, b)[0, 1]

    assert likeness(SimulatedSonar(artefacts=True)) > 0.9 > 0.5 > likeness(SimulatedSonar())


@pytest.mark.parametrize("grid", [False, True])
def test_a_run_with_a_change_of_range_opens_in_metres(grid, tmp_path):
    a, b = open_recording(simulate_survey(tmp_path, 2, share_of_loop=0.025, grid=grid, ranges_m=(15, 10)))
    assert [fan.sector.far_px * fan.unit_per_px for fan in (a, b)] == pytest.approx([14.8, 9.7], abs=0.1)
    assert a.scale_known and b.scale_known
    assert register(a, b).forward == pytest.approx(0.63, abs=0.02)


def test_one_run_is_not_mixed_with_another(tmp_path):
    simulate_survey(tmp_path, 2, scene="harbour")
    with pytest.raises(InputError, match="another recording"):
        simulate_survey(tmp_path, 1, scene="harbour")
    assert len(open_recording(simulate_survey(tmp_path, 1, scene="harbour", overwrite=True))) == 1
