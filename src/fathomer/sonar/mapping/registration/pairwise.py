"""The motion between two frames' features: a contest of candidates, and then the refinement of a clear winner."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fathomer.core.arrays import Array
from fathomer.reports.table import Table
from fathomer.sonar.mapping.motion import Motion, Prior
from fathomer.sonar.mapping.registration.alignment import align
from fathomer.sonar.mapping.registration.contest import Attempt, FramePair, Outcome
from fathomer.sonar.mapping.registration.detail import Detail
from fathomer.sonar.mapping.registration.evidence import climb, evidence, likeness
from fathomer.sonar.mapping.registration.features import FrameFeatures
from fathomer.sonar.mapping.registration.uncertainty import motion_covariance
from fathomer.sonar.mapping.rigid import angle_of, moved

# A textured bed shows at a glance, and then no rival comes near. Sparse piles and stones need the fine search.
GLANCE = Attempt(search_px=8, weighed_px=(4, 2), least_evidence=9.0, least_lead=1.75, most_candidates=6)
FINE = Attempt(search_px=2, weighed_px=(2, 1), least_evidence=7.0, least_lead=1.4, most_candidates=12)
# Up to a threefold change of range, in steps that one peak of the correlation spans.
ANY_SCALE = GLANCE._replace(scales=tuple(2 ** (step / 7) for step in range(-11, 12)))
_KNOWN_MOTION = GLANCE._replace(weighed_px=(4,))

_LEAST_SCALE_CHANGE = 0.03  # no range setting is closer than this to another
_LEAST_SCALE_GAIN = 1.35  # in evidence; relief and a change of height also stretch a frame a little
_LONGEST_REFINEMENT_PX = 3.0  # beyond this, alignment has slid off the peak for which there was evidence
_WINNER_STEPS = 10  # a few piles far away make a long ridge of the peak
_LEAST_RINGING_EVIDENCE, _RINGING_FIT = 4.0, 0.95
_LEAST_OVERLAP = 0.1
_COARSE_PX = 4  # a resolution at which speckle hardly counts


@dataclass(frozen=True)
class Registration:
    """How a frame B lies on a frame A. Unless `ok`, there is no matrix, motion or covariance."""

    ok: bool
    matrix: Array | None = None  # 2 x 3, from pixels of A to pixels of B
    quality: float = 0.0  # the correlation of the aligned frames' detail, from 0 to 1
    overlap: float = 0.0  # the share of the smaller fan that both show
    motion: Motion | None = None  # B's pose in A's axes
    covariance: Array | None = None  # 3 x 3, of the motion's forward, starboard and turn_deg
    unit: str = "px"  # of forward and starboard
    evidence: float = 0.0  # for the best motion, in standard deviations of what unrelated frames give
    rival_evidence: float = 0.0  # for the best other motion

    @property
    def forward(self) -> float | None:
        """How far ahead of A's sonar B's is, in `unit`."""
        return None if self.motion is None else self.motion.forward

    @property
    def starboard(self) -> float | None:
        """How far to starboard of A's sonar B's is, in `unit`."""
        return None if self.motion is None else self.motion.starboard

    @property
    def turn_deg(self) -> float | None:
        """From A's heading to B's, clockwise."""
        return None if self.motion is None else self.motion.turn_deg

    @property
    def scale(self) -> float | None:
        """The length of one unit of B in units of A."""
        return None if self.motion is None else self.motion.scale

    @property
    def verdict(self) -> str:
        """The conclusion, in a plain sentence."""
        if self.motion is None:
            return "Not registered: no motion between these frames stands out clearly from the others."
        forward, starboard, turn_deg, _ = self.motion
        return (
            f"Registered: the second frame's sonar is {abs(forward):.2f} {self.unit} "
            f"{'ahead of' if forward >= 0 else 'behind'} the first's and {abs(starboard):.2f} {self.unit} to "
            f"{_side(starboard)}, and is turned {abs(turn_deg):.1f} degrees to {_side(turn_deg)}."
        )

    def table(self) -> Table:
        """The figures in words, each with its unit and its good direction."""
        rows: list[tuple[str, float, str]] = []
        if self.motion is not None and self.covariance is not None:
            names = f"Forward, {self.unit}", f"To starboard, {self.unit}", "Turn to starboard, degrees"
            for name, value, deviation in zip(names, self.motion, np.sqrt(np.diag(self.covariance)), strict=False):
                rows.append((name, value, f"uncertain by {deviation:.2g} (one standard deviation)"))
            rows += [
                ("Scale of the second frame", self.motion.scale, "1 unless the range was changed"),
                ("Overlap, %", 100 * self.overlap, f"at least {100 * _LEAST_OVERLAP:.0f}"),
                ("Correlation of the aligned detail", self.quality, "up to 1; low in a sparse scene"),
            ]
        rows += [
            ("Evidence for the best motion", self.evidence, f"at least {FINE.least_evidence:g}; chance gives 4 to 6"),
            ("Evidence for the next best", self.rival_evidence, f"the best needs {FINE.least_lead:g} times as much"),
        ]
        return Table("Registration", ["Figure", "Measured", "Meaning"], rows)

    def to_json(self) -> dict[str, Any]:
        """As plain values."""
        return {
            "ok": self.ok,
            "forward": self.forward,
            "starboard": self.starboard,
            "unit": self.unit,
            "turn_deg": self.turn_deg,
            "scale": self.scale,
            "covariance": None if self.covariance is None else self.covariance.tolist(),
            "matrix": None if self.matrix is None else self.matrix.tolist(),
            "rotation_deg": None if self.matrix is None else float(np.degrees(angle_of(self.matrix))),
            "quality": self.quality,
            "overlap": self.overlap,
            "evidence": self.evidence,
            "rival_evidence": self.rival_evidence,
        }


def _side(value: float) -> str:
    return "starboard" if value >= 0 else "port"


def open_prior(a: FrameFeatures, b: FrameFeatures) -> Prior:
    """Any turn and shift, and any scale unless both frames state theirs."""
    scale = 1.0 if a.unit == b.unit else a.reach / b.reach
    return Prior(Motion(scale=scale), scale_known=a.scale_known and b.scale_known)


def register_features(
    a: FrameFeatures,
    b: FrameFeatures,
    prior: Prior | None = None,
    attempts: Iterable[Attempt] = (GLANCE, FINE, ANY_SCALE),
    proposals: Sequence[Motion] = (),
) -> Registration:
    """The result of the first attempt that has a clear winner. `proposals` are motions that compete in each."""
    pair, prior = FramePair(a, b), prior or open_prior(a, b)
    closest = Outcome(prior.motion)
    for attempt in attempts:
        if attempt.finds_scale and prior.scale_known:
            continue
        outcome = pair.contest(prior, attempt, proposals)
        if pair.is_decisive(outcome, attempt):
            return _refined(pair, outcome, prior, attempt)
        if outcome.evidence > closest.evidence:
            closest = outcome
    return _refusal(pair, closest)


def remeasure(a: FrameFeatures, b: FrameFeatures, motion: Motion) -> Registration:
    """Measure directly a motion that a chain of other registrations gives to a few pixels, so that it has no rival."""
    pair = FramePair(a, b)
    best = pair.weighed(motion, _KNOWN_MOTION)
    outcome = Outcome(best.motion, best.evidence)
    return (
        _refined(pair, outcome, Prior(motion), _KNOWN_MOTION)
        if pair.is_decisive(outcome, _KNOWN_MOTION)
        else _refusal(pair, outcome)
    )


def _refusal(pair: FramePair, outcome: Outcome) -> Registration:
    return Registration(ok=False, unit=pair.a.unit, evidence=outcome.evidence, rival_evidence=outcome.rival_evidence)


def _refined(pair: FramePair, outcome: Outcome, prior: Prior, attempt: Attempt) -> Registration:
    a, b, motion, is_rescaled = pair.a, pair.b, outcome.motion, False
    detail_a, detail_b = pair.details(motion.scale, attempt.weighed_px[-1])
    has_ringing = _has_ringing(detail_a, detail_b, motion)
    if has_ringing:
        detail_a = replace(detail_a, values=detail_a.values * detail_a.far_field)
    motion = climb(detail_a, detail_b, motion, attempt.finds_scale, most_steps=_WINNER_STEPS)
    if not prior.scale_known:
        motion, is_rescaled = _likeliest_scale(pair, motion, prior.motion.scale)
    quality, overlap = likeness(*pair.details(motion.scale, _COARSE_PX), motion)
    if overlap < _LEAST_OVERLAP:
        return _refusal(pair, outcome)

    unit_per_px = pair.unit_per_px(motion.scale)
    texture_a, texture_b = a.texture(unit_per_px), b.texture(unit_per_px / motion.scale)
    if has_ringing:
        texture_a = replace(texture_a, inside=texture_a.inside * texture_a.far_field)
    aligned, speckle_covariance = align(texture_a, texture_b, motion, free_scale=is_rescaled)
    disagreement_px = pair.gap_px(motion, aligned)
    if disagreement_px < _LONGEST_REFINEMENT_PX:
        motion = aligned
    if has_ringing and pair.judged(motion, attempt).evidence < attempt.least_evidence / 2:
        return _refusal(pair, outcome)  # without the ringing to hold it, the motion has slid away
    covariance = motion_covariance(a, motion, speckle_covariance, outcome.evidence, disagreement_px, is_rescaled)
    if covariance is None:
        return _refusal(pair, outcome)
    return Registration(
        ok=True,
        matrix=(b.fan_from_axes @ np.linalg.inv(a.fan_from_axes @ motion.matrix))[:2],
        quality=quality,
        overlap=overlap,
        motion=motion,
        covariance=covariance,
        unit=a.unit,
        evidence=outcome.evidence,
        rival_evidence=outcome.rival_evidence,
    )


def _has_ringing(a: Detail, b: Detail, motion: Motion) -> bool:
    """Whether the near field fits no motion as well as it fits this one. It would bend a short step into a turn."""
    near_field = ~a.far_field
    if_fixed = evidence(a, b, Motion(scale=motion.scale), weights=near_field)
    return if_fixed > _LEAST_RINGING_EVIDENCE and if_fixed > _RINGING_FIT * evidence(a, b, motion, weights=near_field)


def _likeliest_scale(pair: FramePair, motion: Motion, expected_scale: float) -> tuple[Motion, bool]:
    """The motion at the expected scale unless another scale is clearly better, and whether one is."""
    coarse = pair.details(motion.scale, _COARSE_PX)
    free = climb(*coarse, motion, free_scale=True)
    if np.isclose(motion.scale, expected_scale):
        is_slight = np.isclose(free.scale, expected_scale, rtol=_LEAST_SCALE_CHANGE)
        if is_slight or evidence(*coarse, free) < ANY_SCALE.least_evidence:
            return motion, False
    fixed = climb(*coarse, _rescaled(free, expected_scale, pair.b.outline.mean(axis=0)), free_scale=False)
    is_rescaled = evidence(*coarse, free) > _LEAST_SCALE_GAIN * evidence(*coarse, fixed)
    fine = pair.details(motion.scale, _COARSE_PX / 2)
    return climb(*fine, free if is_rescaled else fixed, free_scale=is_rescaled), is_rescaled


def _rescaled(motion: Motion, scale: float, fixed_point: Array) -> Motion:
    """A motion at another scale that takes one point of B to the same place."""
    forward, starboard = moved(motion.matrix, fixed_point) - moved(
        Motion(0, 0, motion.turn_deg, scale).matrix, fixed_point
    )
    return Motion(forward, starboard, motion.turn_deg, scale)
