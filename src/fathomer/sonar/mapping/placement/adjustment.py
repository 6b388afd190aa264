"""Placing every frame. Navigation is believed: where a link contradicts it, the link gives way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.mapping.links import Link, members_of
from fathomer.sonar.mapping.navigation.comparison import consistent_links
from fathomer.sonar.mapping.navigation.fixes import Fixes
from fathomer.sonar.mapping.pose_graph import PoseGraph, Priors, chained, components
from fathomer.sonar.mapping.poses import (
    HEADING,
    LOG_SCALE,
    between,
    compose,
    displacement,
    make_poses,
    position_of,
)

_HELD = 1e4  # the weight of what must not move
_MOST_MISFIT_SIGMAS = 6.0  # a link is contradicted when the map is further from it than this,
_MOST_MISFIT_SHARE = 0.02  # and by more than this share of the frame's reach, which would show in the picture
_LEAST_SPREAD_SIGMAS = 10.0  # positions must lie this far apart to give a segment its heading
_MOST_TIGHTENINGS = 12  # each doubles the weight of a fix
_MOST_SCALE_MISFIT = np.log(1.15)  # links find a scale to a few percent, and range settings differ by more


@dataclass(frozen=True)
class Survey:
    """What is known of each frame without the links."""

    reach: Array  # its farthest range, in its own lengths
    scale_known: Array  # whether its lengths are the map's
    fixes: Fixes | None = None


@dataclass(frozen=True)
class Placement:
    """Every frame's pose within its segment."""

    poses: Array  # frames x 4
    segments: Array  # numbered in the order of their first frames
    navigated: Array  # whether the pose is in the navigation's axes; all such frames share one segment
    scale_known: Array  # whether the frame is linked to one whose lengths are the map's
    misstated: Array  # whether the links show that the frame does not have its stated range
    links: list[Link]  # those that were kept


def adjust(survey: Survey, links: Sequence[Link]) -> Placement:
    """The poses that best fit the links and the navigation, without the links that these poses contradict."""
    kept = list(links)
    if survey.fixes is not None:
        kept = consistent_links(kept, survey.fixes, survey.reach)
    while True:
        placement = _solve(survey, kept)
        contradicted = _contradicted(survey, placement)
        if not contradicted.any():
            return placement
        kept = [link for link, dropped in zip(kept, contradicted, strict=True) if not dropped]


def _contradicted(survey: Survey, placement: Placement) -> Array:
    """Which links to drop. Odometry gives way to navigation only, and a loop closure to anything."""
    graph, poses = PoseGraph(placement.links), placement.poses
    gaps = displacement(between(poses[graph.starts], poses[graph.ends]), graph.motions, survey.reach[graph.ends])
    far = (graph.misfits(poses) > _MOST_MISFIT_SIGMAS) & (gaps > _MOST_MISFIT_SHARE * survey.reach[graph.starts])
    is_loop_closure = np.array([link.is_loop_closure for link in placement.links], bool)
    if (far & is_loop_closure).any():
        return far & is_loop_closure
    return far & placement.navigated[graph.starts]


def _solve(survey: Survey, links: list[Link]) -> Placement:
    frames = len(survey.reach)
    labels = components(frames, links)
    relative = chained(frames, links)
    misstated = _misstated_ranges(survey.scale_known, relative, labels)
    survey = replace(survey, scale_known=survey.scale_known & ~misstated)
    guess, priors, navigated = _first_guess(survey, relative, labels)
    graph = PoseGraph(links)
    # Drift makes a true loop closure look like an outlier at first, so every link gets its full say once.
    poses = graph.solve(graph.solve(guess, priors, robust=False), priors)
    if survey.fixes is not None:
        poses = _near_fixes(graph, poses, priors, survey.fixes, navigated)

    numbers: dict[int, int] = {}
    segments = [numbers.setdefault(label, len(numbers)) for label in np.where(navigated, -1, labels).tolist()]
    scale_known = np.isin(labels, labels[survey.scale_known])
    return Placement(poses, np.array(segments), navigated, scale_known, misstated, links)


def _misstated_ranges(scale_known: Array, relative: Array, labels: Array) -> Array:
    """The frames of stated range that the links put at another scale than the first such frame of their component.

    One range may have been stated for a whole recording in which the pilot changed it.
    """
    misstated = np.zeros(len(labels), bool)
    for frames in members_of(labels):
        known = frames[scale_known[frames]]
        log_scales = relative[known, LOG_SCALE]
        misstated[known] = np.abs(log_scales - log_scales[:1]) > _MOST_SCALE_MISFIT
    return misstated


def _first_guess(survey: Survey, relative: Array, labels: Array) -> tuple[Array, Priors, Array]:
    """Poses to start from, what holds them, and which frames the navigation places."""
    guess, weights = relative.copy(), np.zeros_like(relative)
    navigated, fixes = np.zeros(len(labels), bool), survey.fixes
    for frames in members_of(labels):
        # The frames of known range set a component's scale. Without any, its first frame does.
        known = frames[survey.scale_known[frames]]
        scaled = known if len(known) else frames[:1]
        rescaling = make_poses(0j, 0.0, log_scale=-relative[scaled[0], LOG_SCALE])
        guess[frames] = compose(rescaling, relative[frames])
        guess[scaled, LOG_SCALE] = 0
        weights[scaled, LOG_SCALE] = _HELD

        origin = _origin_on_fixes(guess[frames], fixes, frames) if fixes is not None and len(known) else None
        if fixes is None or origin is None:
            weights[frames[0], :LOG_SCALE] = _HELD
        else:
            navigated[frames] = True
            stated = fixes.weights(frames)
            guess[frames] = np.where(stated > 0, fixes.poses[frames], compose(origin, guess[frames]))
            weights[frames] += stated
    return guess, Priors(guess, weights), navigated


def _origin_on_fixes(poses: Array, fixes: Fixes, frames: Array) -> Array | None:
    """The motion that lays connected frames on their fixes, or None if those do not fix both place and heading."""
    stated = fixes.poses[frames]
    has_position, has_heading = np.isfinite(position_of(stated)), np.isfinite(stated[:, HEADING])
    if not has_position.any():
        return None
    own, wanted = position_of(poses[has_position]), position_of(stated[has_position])
    if has_heading.any():
        turn = np.exp(-1j * (stated[has_heading, HEADING] - poses[has_heading, HEADING])).mean()
    elif np.abs(own - own[0]).max() > _LEAST_SPREAD_SIGMAS * fixes.sigma_m:
        turn = np.vdot(own - own.mean(), wanted - wanted.mean())
    else:
        return None
    heading = -np.angle(turn)
    return make_poses(wanted.mean() - np.exp(-1j * heading) * own.mean(), heading)


def _near_fixes(graph: PoseGraph, poses: Array, priors: Priors, fixes: Fixes, navigated: Array) -> Array:
    """Tighten each fix that the links have pulled its frame too far from. A frame that still strays is put on it."""
    for _ in range(_MOST_TIGHTENINGS):
        strayed = fixes.strayed(poses) & navigated[:, None]
        if not strayed.any():
            break
        priors = Priors(priors.poses, np.where(strayed, 2 * priors.weights, priors.weights))
        poses = graph.solve(poses, priors)
    return np.where(fixes.strayed(poses) & navigated[:, None], fixes.poses, poses)
