"""Scoring a recording's candidates together, which ranks them better than pair by pair.

First, what the recording is full of counts for less. A wall or a ripple that shares a line with the query is a near
miss in every frame, so likeness is measured along the direction that best parts the query from the recording's own
background (a linear discriminant). Then candidates that look alike share their scores, which carries a sure view's
score to the object's other views, and a doubtful one's to the other views of a look-alike. Last,
the best are put in a new order by how well a random walk joins them to the query, as a context does for pairs.
"""

import numpy as np

from fathomer.core.arrays import Array
from fathomer.io.frames import spread
from fathomer.sonar.details import Logistic
from fathomer.sonar.matching.context import walk_overlaps

_BACKGROUND_SHARE = 7 / 8  # of the candidates, at most: the rest may be views of the object that are not yet sure
_MOST_BACKGROUND = 1200  # candidates, from all over
_PRIOR_CANDIDATES = 50  # a few candidates say little about the background, and change little
_RIDGE_SHARE = 0.0125  # of the background's variance; a direction in which it varies less than this is not discounted
_BEST_VARIANT_SHARE = 0.4  # of a score. The rest is from the variants' mean, which speckle sways less.

_MOST_LINKED = 1500  # the best candidates
_NEIGHBOURS = 10
_EVEN_LINK_LOGIT, _LINK_STEEPNESS = 0.4, 1.8  # a link of that logit counts as much as a candidate's own score
_SUREST_LINK_LOGIT = 4.0
_LOWERING_SHARE = 0.5  # an object that is seen only once or twice has none but look-alikes for neighbours
_WALK_WEIGHT = 0.5  # on the root of an overlap, beside a similarity


def against_background(examples: Array, candidates: Array, is_likely: Array) -> Array:
    """Each candidate's similarity to its nearest example, without what the background shares with that.

    `examples` is examples x variants x D and `candidates` N x D, both of unit length. `is_likely` marks those that
    are no background. The result keeps the plain scale: a copy has about 1, and the background keeps its mean.
    """
    variants = np.concatenate([examples.mean(axis=1, keepdims=True), examples], axis=1)
    plain = (candidates @ variants[:, 0].T).max(axis=1)
    rows = np.flatnonzero((plain <= np.quantile(plain, _BACKGROUND_SHARE)) & ~is_likely)
    background = candidates[spread(rows.tolist(), _MOST_BACKGROUND)]
    centre = background.sum(axis=0) / max(len(background), 1)
    offsets = (variants - centre).reshape(-1, candidates.shape[1])
    directions = _discounted(offsets, background - centre)
    directions /= np.maximum((directions * offsets).sum(axis=1, keepdims=True), 1e-6)
    # From 0 at the background's centre to 1 at the variant.
    shares = (candidates @ directions.T - centre @ directions.T).reshape(len(candidates), *variants.shape[:2])
    share = (1 - _BEST_VARIANT_SHARE) * shares[..., 0] + _BEST_VARIANT_SHARE * shares[..., 1:].max(axis=2)
    usual = variants[:, 0] @ centre
    return (usual + (1 - usual) * share).max(axis=1)


def _discounted(vectors: Array, deviations: Array) -> Array:
    """Vectors times the inverse of the deviations' covariance with a ridge, up to a factor, by Woodbury's identity."""
    if len(deviations) < 2:
        return vectors.copy()
    gram = deviations @ deviations.T
    ridge = _RIDGE_SHARE * gram.diagonal().mean() * (len(gram) + _PRIOR_CANDIDATES) + 1e-6
    gram[np.diag_indices_from(gram)] += ridge
    return vectors - np.linalg.solve(gram, deviations @ vectors.T).T @ deviations


def _best(scores: Array) -> Array:
    return np.argsort(-scores, kind="stable")[:_MOST_LINKED]


def shared_among_views(scores: Array, candidates: Array, same_kind: Logistic) -> Array:
    """The scores, each drawn toward those of the candidates that look most like it.

    `same_kind` gives, from two candidates' similarity, the odds that they show one kind of object.

    >>> views = np.array([[1, 0], [0.99, 0.14], [0, 1]], np.float32)
    >>> shared_among_views(np.array([0.9, 0.5, 0.5]), views, Logistic(gain=14, bias=-11)).round(1).tolist()
    [0.8, 0.7, 0.5]
    """
    best = _best(scores)
    if len(best) < 2:
        return scores
    linked = candidates[best]
    similarity = linked @ linked.T
    np.fill_diagonal(similarity, -np.inf)
    count = min(_NEIGHBOURS, len(best) - 1)
    nearest = np.argpartition(-similarity, count - 1, axis=1)[:, :count]
    logits = same_kind.logit(np.take_along_axis(similarity, nearest, axis=1)).clip(
        -_SUREST_LINK_LOGIT, _SUREST_LINK_LOGIT
    )
    links = np.zeros_like(similarity)
    np.put_along_axis(links, nearest, np.exp(_LINK_STEEPNESS * (logits - _EVEN_LINK_LOGIT)), axis=1)
    links = np.maximum(links, links.T)
    # Each score becomes the weighted mean of its own old value and its neighbours' new ones.
    change = np.linalg.solve(np.diag(1 + links.sum(axis=1)) - links, scores[best]) - scores[best]
    shared = scores.copy()
    shared[best] += np.where(change < 0, _LOWERING_SHARE * change, change)
    return shared


def reordered_by_walks(scores: Array, examples: Array, candidates: Array) -> Array:
    """The same scores, dealt out again so that the candidates whose walks overlap an example's get the higher ones.

    A walk from an absent object still ends among its nearest look-alikes. So it may order scores, but not raise them.
    """
    best = _best(scores)
    overlaps, _ = walk_overlaps(np.vstack([examples, candidates[best]]))
    merits = scores[best] + _WALK_WEIGHT * np.sqrt(overlaps[: len(examples), len(examples) :].max(axis=0))
    reordered = scores.copy()
    reordered[best[np.argsort(-merits, kind="stable")]] = scores[best]
    return reordered
