import numpy as np
import pytest

import fathomer
from fathomer import InputError
from fathomer.sonar.data.pairs import read_pairs
from fathomer.sonar.evaluation.metrics import auc
from fathomer.sonar.matching import context


@pytest.fixture(scope="module")
def part(pairs_file):
    return read_pairs(pairs_file, ["train"])["train"]


def error_of(matcher, part):
    return 1 - auc(part.labels, matcher.score_members(part.patches, part.pairs)[0].probability)


@pytest.mark.parametrize("copies", [1, 6])
def test_walks_join_unlike_views_by_those_between_even_among_near_duplicates(copies):
    rng = np.random.default_rng(0)
    run = np.exp(-np.square(np.arange(40)[:, None] - np.arange(40)) / 4)  # each view is like the next few
    views = np.kron(np.eye(3), run / np.linalg.norm(run, axis=1, keepdims=True)).repeat(copies, axis=0)
    overlaps, distinct = context.walk_overlaps(views + rng.normal(0, 0.01, views.shape))
    first, seventh, of_other_runs = 0, 6 * copies, slice(40 * copies, None)
    assert views[first] @ views[seventh] < 0.02 and 50 < distinct < 60
    assert overlaps[first, seventh] > overlaps[first, of_other_runs].max() + 0.1


def test_context_lowers_the_error_with_or_without_near_duplicates(part):
    matcher = fathomer.load_matcher()
    plain = error_of(matcher, part)
    assert error_of(matcher.with_context(part.patches), part) < 0.8 * plain
    shifted = [np.roll(part.patches[part.classes >= 0], shift, axis=2) for shift in (1, 2)]
    assert error_of(matcher.with_context(np.concatenate([part.patches, *shifted])), part) < 0.8 * plain


def test_all_pairs_in_context_are_symmetric_and_equal_each_pair_alone(part, patches):
    matcher = fathomer.load_matcher("bundled", "band-pass").with_context(part.patches[:150])
    a, b = part.patches[140:152], patches[1]
    grid = matcher.score_all(a, b).probability
    assert grid.diagonal() == pytest.approx(matcher.score(a, b).probability, abs=1e-4)
    np.testing.assert_allclose(grid, matcher.score_all(b, a).probability.T, atol=1e-4)


def test_a_context_with_nothing_to_say_changes_nothing(part, patches):
    matcher, speckle = fathomer.load_matcher(), np.random.default_rng(0).integers(1, 256, (20, 96, 96), np.uint8)
    plain = matcher.score(*patches).probability
    for collection in ([], speckle, patches[0, :1]):
        replaced = matcher.with_context(part.patches[:50]).with_context(collection)
        assert replaced.score(*patches).probability == pytest.approx(plain, abs=1e-4)
    assert matcher.with_context(speckle).score(speckle[:10], speckle[10:]).probability.max() < 0.05


def test_a_stranger_to_the_context_keeps_its_plain_scores(part):
    matcher, ring = fathomer.load_matcher(), np.abs(np.hypot(*np.ogrid[-48:48, -20:76]) % 24 - 12) < 3
    stranger, others = [np.where(ring, 250, 40).astype(np.uint8)], part.patches[:20]
    in_context = matcher.with_context(part.patches[:150]).score_all(stranger, others).probability
    assert in_context == pytest.approx(matcher.score_all(stranger, others).probability, abs=1e-4)


def test_seabed_does_not_outnumber_the_objects_among_the_anchors(part, monkeypatch):
    monkeypatch.setattr(context, "_FEWEST_ANCHORS", 1)
    objects, seabed = part.patches[part.classes >= 0][:20], part.patches[part.classes < 0][:100]
    descriptors = fathomer.load_matcher().members[0].describe(np.concatenate([objects, seabed]))
    kept = context.mostly_objects(descriptors)
    assert len(kept) < len(descriptors) / 2
    assert sum((kept == one).all(axis=1).any() for one in descriptors[:20]) >= 18


def test_a_large_collection_is_sampled_from_end_to_end(part, monkeypatch):
    monkeypatch.setattr(context, "MOST_ANCHORS", 3)
    objects = part.patches[part.classes >= 0][:9]
    np.testing.assert_array_equal(context.choose_anchors(objects), objects[[0, 4, 8]])


def test_a_matcher_without_descriptors_refuses_a_context(patches):
    with pytest.raises(InputError, match="no descriptors"):
        fathomer.load_matcher("band-pass").with_context(patches[0])
