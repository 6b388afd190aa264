"""How far a measured motion may be from the true one."""

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.mapping.motion import Motion
from fathomer.sonar.mapping.registration.features import FrameFeatures

# Speckle is the smaller part of the error. The rest comes of taking a scene with heights for a flat one, and grows
# with the motion. These shares are fitted to simulated runs, and `benchmarks/sonar_registration.py` checks them.
_FAINT_EVIDENCE = 22.0  # below about this, speckle passes for structure and makes alignment seem surer than it is
_DISAGREEMENT_SHARE = 0.2  # of the gap between the peak of the evidence and the result of alignment
_LEAST_ERROR_PX = 0.03  # of resampling, even between copies of one frame
_RELIEF_SHARES = {"ground": 0.004, "slant": 0.04}  # of the sonar's step; the slant plane also leaves out its height
_TURN_SHARES = {"ground": 0.001, "slant": 0.01}  # of the turn
_RESCALED_SHARE = 0.005  # of the range; a step ahead and a change of scale look much alike
_LOOSEST_SHARE = 0.02  # of the range; if speckle alone leaves more open, the frames do not pin the motion


def motion_covariance(
    a: FrameFeatures, motion: Motion, speckle: Array, evidence: float, disagreement_px: float, is_rescaled: bool
) -> Array | None:
    """3 x 3, of forward, starboard and turn_deg, from the part that speckle accounts for.

    It is None if the frames leave one of the three open, as a bare wall leaves the motion along it.
    """
    deg_per_unit = np.degrees(1 / a.reach)  # the turn that moves the farthest range by one unit
    per_unit = np.array([1, 1, deg_per_unit])
    loosest = np.sqrt(np.linalg.eigvalsh(speckle / np.outer(per_unit, per_unit)).max())
    if loosest > _LOOSEST_SHARE * a.reach:
        return None
    step = np.hypot(motion.forward, motion.starboard)
    sweep = abs(motion.turn_deg) / deg_per_unit  # how far the turn moves the farthest range
    errors = [
        _LEAST_ERROR_PX * a.unit_per_px,
        _DISAGREEMENT_SHARE * disagreement_px * a.unit_per_px,
        _RELIEF_SHARES[a.plane] * step,
        _TURN_SHARES[a.plane] * sweep,
    ]
    if is_rescaled:
        errors.append(_RESCALED_SHARE * a.reach)
    faintness = 1 + (_FAINT_EVIDENCE / evidence) ** 2
    covariance = faintness * speckle + np.square(errors).sum() * np.diag(per_unit**2)
    return (covariance + covariance.T) / 2
