import numpy as np

from fathomer.runtime.out_of_distribution import FeatureDistribution


def test_a_new_combination_of_usual_values_is_unfamiliar():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(3, 100))
    trained_on, held_out, later = (rng.normal(size=(40, 3)) @ mixing for _ in range(3))
    known = FeatureDistribution.fit(trained_on, held_out, 2.5)
    assert known.novelty(later).max() < 1 < known.novelty(rng.permuted(trained_on, axis=0)).min()
