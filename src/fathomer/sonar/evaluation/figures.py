"""The paper's kinds of figure: ROC curves, and pairs with their scores."""

from collections.abc import Mapping

import numpy as np

from fathomer.core.arrays import Array
from fathomer.reports.pictures import captioned, grid, new_figure, rendered
from fathomer.sonar.data.pairs import PairSet
from fathomer.sonar.evaluation.metrics import RocCurve
from fathomer.sonar.matching.scores import Scores

_LEGEND_LETTERS = 40  # of the end of a name, which for a folder is the part that differs
_CAPTION_LETTERS = 12


def roc_picture(labels: Array, scores: Mapping[str, Array]) -> Array:
    """One curve for each method."""
    figure = new_figure(6, 4.5)
    axes = figure.subplots()
    for name, values in scores.items():
        curve = RocCurve(labels, values)
        plain_name = name[-_LEGEND_LETTERS:].replace("$", r"\$")  # Matplotlib would read a formula
        axes.plot(*curve.rates(), label=f"AUC {curve.area():.3f}: {plain_name}")
    axes.set(xlabel="false positive rate", ylabel="true positive rate")
    axes.legend(loc="lower right", fontsize=9)
    return rendered(figure)


def pair_caption(is_match: bool, pair: int, scores: Mapping[str, Scores]) -> list[str]:
    """The first method's verdict, the truth, and every method's probability and spread.

    >>> pair_caption(True, 0, {"matcher": Scores(np.array([0.2]), std=np.array([0.1]))})
    ['says no match: WRONG', 'true label: match', '0.20 +- 0.10 matcher']
    """
    says_match = next(iter(scores.values())).probability[pair] > 0.5
    verdict = f"says {_in_words(says_match)}: {'right' if says_match == is_match else 'WRONG'}"
    figures = [
        f"{one.probability[pair]:.2f} +- {one.std[pair]:.2f} {name[-_CAPTION_LETTERS:]}" for name, one in scores.items()
    ]
    return [verdict, f"true label: {_in_words(is_match)}", *figures]


def _in_words(is_match: bool) -> str:
    return "match" if is_match else "no match"


def pairs_picture(data: PairSet, chosen: Array, scores: Mapping[str, Scores]) -> Array:
    """Some pairs, each side by side above its `pair_caption`."""
    labels, cells = data.labels, []
    for pair in chosen:
        side_by_side = np.hstack(list(data.patches[data.pairs[pair]]))
        cells.append(captioned(side_by_side, *pair_caption(labels[pair], pair, scores)))
    return grid(cells, columns=5)
