"""The paper's kinds of figure: ROC curves, and pairs with their scores."""

from collections.abc import Mapping

import numpy as np

from fathomer.core.arrays import Array
from fathomer.reports.pictures import captioned, grid, new_figure, rendered
from fathomer.sonar.data.pairs import PairSet
from fathomer.sonar.evaluation.metrics import Ranking
from fathomer.sonar.matching.members import Scores


def roc_picture(labels: Array, scores: Mapping[str, Array]) -> Array:
    """One curve for each method."""
    figure = new_figure(6, 4.5)
    axes = figure.subplots()
    for name, values in scores.items():
        ranking = Ranking(labels, values)
        axes.plot(*ranking.rates(), label=f"AUC {ranking.auc():.3f}: " + name[-40:].replace("$", r"\$"))
    axes.set(xlabel="false positive rate", ylabel="true positive rate")
    axes.legend(loc="lower right", fontsize=9)
    return rendered(figure)


def pairs_picture(data: PairSet, chosen: Array, scores: Mapping[str, Scores]) -> Array:
    """Some pairs, each with its label and every method's probability and spread."""
    cells = [
        captioned(
            np.hstack(list(data.patches[data.pairs[n]])),
            "match" if data.labels[n] else "no match",
            *(f"{one.probability[n]:.2f} +- {one.std[n]:.2f} {name[-11:]}" for name, one in scores.items()),
        )
        for n in chosen
    ]
    return grid(cells, 5)
