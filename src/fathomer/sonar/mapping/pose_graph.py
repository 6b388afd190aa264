"""Adjusting all poses together."""

from collections.abc import Mapping

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.mapping.links import Track
from fathomer.sonar.mapping.rigid import angle_of, fit_points, moved, rigid

_LINK_SIGMA_PX = 0.3  # of a link of quality 1
_HEADING_SIGMA_RAD = np.radians(3)


def adjust(track: Track, fixes: Mapping[int, Array], fix_sigma_px: float) -> list[Array]:
    """The poses that best fit the links and the navigation fixes. A segment without a fix starts at zero."""
    from scipy.optimize import least_squares
    from scipy.sparse import coo_array

    poses, held = _placed(track, fixes)
    priors = {node: (pose, _HEADING_SIGMA_RAD, fix_sigma_px) for node, pose in fixes.items()} | {
        node: (poses[node], 1e-3, 0.1) for node in held
    }
    if not track.links:
        return poses
    # Poses are an angle and a complex position. Each link asks that two points land where both frames put them.
    starts, ends = (np.repeat([getattr(link, side) for link in track.links], 2) for side in ("start", "end"))
    here = np.concatenate([track.nodes[link.start].anchors for link in track.links]) @ (1, 1j)
    there = np.concatenate([moved(link.motion, track.nodes[link.start].anchors) for link in track.links]) @ (1, 1j)
    weights = np.repeat([link.quality / _LINK_SIGMA_PX for link in track.links], 2)
    first = np.array([(angle_of(pose), *pose[:2, 2]) for pose in poses])
    fixed = np.array(list(priors))
    targets = np.array([(angle_of(pose), *pose[:2, 2]) for pose, _, _ in priors.values()])
    targets[:, 0] = first[fixed, 0] + np.angle(np.exp(1j * (targets[:, 0] - first[fixed, 0])))
    prior_weights = 1 / np.array([(turn, shift, shift) for _, turn, shift in priors.values()])

    def residuals(change: Array) -> Array:
        values = first + change.reshape(-1, 3)
        turns, positions = np.exp(1j * values[:, 0]), values[:, 1:] @ (1, 1j)
        gaps = weights * (turns[starts] * here + positions[starts] - turns[ends] * there - positions[ends])
        return np.concatenate([gaps.real, gaps.imag, ((values[fixed] - targets) * prior_weights).ravel()])

    def jacobian(change: Array) -> coo_array:
        turns, rows = np.exp(1j * (first[:, 0] + change[::3])), np.arange(len(here))
        entries = [
            (
                2 * len(rows) + np.arange(targets.size),
                (3 * fixed[:, None] + np.arange(3)).ravel(),
                prior_weights.ravel(),
            )
        ]
        for nodes, points, sign in ((starts, here, weights), (ends, there, -weights)):
            swing = sign * 1j * turns[nodes] * points
            entries += [(rows, 3 * nodes, swing.real), (rows, 3 * nodes + 1, sign)]
            entries += [(rows + len(rows), 3 * nodes, swing.imag), (rows + len(rows), 3 * nodes + 2, sign)]
        row, column, value = map(np.concatenate, zip(*entries, strict=True))
        return coo_array((value, (row, column)), (2 * len(rows) + targets.size, first.size)).tocsr()

    options = {"atol": 1e-9, "btol": 1e-9, "maxiter": 4 * first.size}
    solution = least_squares(
        residuals,
        np.zeros(first.size),
        jacobian,
        x_scale="jac",
        loss="soft_l1",
        f_scale=3,
        ftol=1e-5,
        max_nfev=40,
        tr_options=options,
    )
    return [rigid(*values) for values in first + solution.x.reshape(-1, 3)]


def _placed(track: Track, fixes: Mapping[int, Array]) -> tuple[list[Array], list[int]]:
    """The first guess with each segment moved onto its fixes, and the first node of each segment that has none."""
    members: dict[int, list[int]] = {}
    for node, segment in enumerate(track.segments):
        members.setdefault(segment, []).append(node)
    placements, held = {}, []
    for segment, nodes in members.items():
        if known := [node for node in nodes if node in fixes]:
            points = (
                np.concatenate([moved(poses[n], track.nodes[n].anchors) for n in known])
                for poses in (track.poses, fixes)
            )
            placements[segment] = fit_points(*points)
        else:
            held.append(nodes[0])
    return [
        placements.get(segment, np.eye(3)) @ pose for segment, pose in zip(track.segments, track.poses, strict=True)
    ], held
