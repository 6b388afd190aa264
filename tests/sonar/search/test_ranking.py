import numpy as np
import pytest

from fathomer.sonar.details import Logistic
from fathomer.sonar.search.ranking import against_background, reordered_by_walks, shared_among_views

SAME_KIND = Logistic(gain=14, bias=-11)


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def test_what_the_background_shares_with_the_query_counts_for_less():
    rng = np.random.default_rng(0)
    line, ring, shadow = np.eye(40)[:3]
    query, other_view = unit(line + 0.8 * ring), unit(ring + 0.5 * shadow)
    walls = unit(rng.normal(0, 0.1, (300, 40)) + rng.uniform(-1, 2, (300, 1)) * line)
    candidates = np.vstack([query, other_view, walls])
    assert np.sum(walls @ query > other_view @ query) > 50
    scores = against_background(query[None, None], candidates, is_likely=np.arange(302) == 0)
    assert scores[0] == pytest.approx(1, abs=1e-3) and np.sum(scores[2:] > scores[1]) == 0


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_few_copies_of_the_query_stay_copies(count):
    query = unit(np.ones(8))
    copies = np.tile(query, (count, 1))
    scores = against_background(query[None, None], copies, is_likely=np.ones(count, bool))
    assert shared_among_views(scores, copies, SAME_KIND) == pytest.approx(1, abs=1e-3)


def test_a_chain_of_views_carries_a_sure_score_and_leaves_strangers_alone():
    turns = np.linspace(0, 1.2, 8)
    views = np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
    candidates = np.vstack([views, (0, 0, 1)]).astype(np.float32)
    plain = np.r_[np.cos(turns), 0.5]
    shared = shared_among_views(plain, candidates, SAME_KIND)
    assert plain[7] < plain[8] and shared[7] > 0.7 and shared[8] == pytest.approx(0.5, abs=0.01)


def test_walks_put_the_querys_own_group_first_and_raise_no_score():
    rng = np.random.default_rng(0)
    own, other = (unit(axis + rng.normal(0, 0.12, (30, 40))) for axis in np.eye(40)[:2])
    scores = np.r_[rng.uniform(0.6, 0.7, 29), rng.uniform(0.65, 0.75, 30)]
    reordered = reordered_by_walks(scores, own[:1], np.vstack([own[1:], other]))
    assert reordered[:29].min() > reordered[29:].max() and sorted(reordered) == sorted(scores)
