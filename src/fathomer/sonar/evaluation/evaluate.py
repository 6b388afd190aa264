"""Scoring a matcher on labelled pairs, beside band-pass correlation."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.io.frames import spread
from fathomer.io.images import write_image
from fathomer.io.results import Results
from fathomer.reports.page import Report
from fathomer.reports.table import Table
from fathomer.sonar.data.options import ArrayKeys
from fathomer.sonar.data.pairs import BACKGROUND, OTHER_CLASS, PARTS, PairSet
from fathomer.sonar.data.sources import scoring_pairs
from fathomer.sonar.evaluation.figures import pairs_picture, roc_picture
from fathomer.sonar.evaluation.metrics import RocCurve, auc, auc_interval, calibration_error
from fathomer.sonar.matching.loading import load_member
from fathomer.sonar.matching.matcher import Matcher, load_matcher
from fathomer.sonar.matching.scores import PASSES, Scores, ensemble

_MATCHER, _BASELINE, _WITH_CONTEXT = "matcher", "band-pass", "with context"
_PAGE = "report.html"
_PICTURES = {
    "ROC curves": "roc-curves.png",
    "Least certain pairs": "least-certain-pairs.png",
    "Most certain pairs": "most-certain-pairs.png",
    "Sample of pairs": "sample-of-pairs.png",
}
_FIGURES = {  # the heading of each of `Metrics`: what it says, and which way is good
    "AUC": "How often a matching pair outscores one that does not match. Higher is better: 1 is perfect, 0.5 chance.",
    "95% interval": "Of that AUC, from resampling the patches.",
    "AUC, other objects": "The AUC against pairs of two different kinds of object alone. Higher is better.",
    "AUC, seabed": "The AUC against pairs of an object and seabed alone. Higher is better.",
    "accuracy": "The share of pairs on the right side of 0.5. Higher is better.",
    "calibration error": "The mean gap between a probability and how often such pairs match. Lower is better.",
    "doubt finds mistakes": "How often a mistake has a wider spread than a right answer. Higher is better: 0.5 chance.",
}


@dataclass(frozen=True)
class Metrics:
    """One method's figures; NaN where the pairs do not allow one."""

    auc: float
    auc_interval: tuple[float, float]
    auc_object_object: float  # matches against pairs of two classes
    auc_object_background: float
    accuracy: float
    calibration_error: float
    mistake_auc: float  # how well the spread ranks the mistakes; 0.5 is chance

    @classmethod
    def of(cls, data: PairSet, scores: Scores) -> Self:
        """Measure some scores."""
        labels, curve = data.labels, RocCurve(data.labels, scores.probability)
        wrong = (scores.probability > 0.5) != labels
        return cls(
            auc=curve.area(),
            auc_interval=auc_interval(labels, scores.probability, data.pairs),
            auc_object_object=curve.area(weights=labels | (data.kinds == OTHER_CLASS)),
            auc_object_background=curve.area(weights=labels | (data.kinds == BACKGROUND)),
            accuracy=float(1 - wrong.mean()),
            calibration_error=calibration_error(labels, scores.probability),
            mistake_auc=auc(wrong, scores.std) if scores.std.any() else np.nan,
        )

    def cells(self) -> list[object]:
        """For a table."""
        low, high = self.auc_interval
        return list((asdict(self) | {"auc_interval": f"{low:.3f}-{high:.3f}"}).values())


@dataclass(frozen=True)
class Evaluation:
    """The matcher's figures pair by pair, as in the paper; each member's if it is an ensemble; and the baseline's."""

    pairs: int
    model: Metrics
    others: dict[str, Metrics]
    with_context: Metrics | None = None  # a separate protocol, in which the matcher sees all patches without labels

    def to_json(self) -> dict[str, Any]:
        """As plain values, with the matcher's own at the top level."""
        values = asdict(self)
        return values.pop("model") | values

    def table(self) -> Table:
        """For people."""
        methods = {_MATCHER: self.model} | self.others
        return _table(f"{self.pairs:,} pairs, each scored by itself", methods)

    def tables(self) -> list[Table]:
        """That table, and the other protocol's if it was run."""
        if self.with_context is None:
            return [self.table()]
        title = "A separate protocol: the same pairs, with all their patches as unlabelled context"
        return [self.table(), _table(title, {_WITH_CONTEXT: self.with_context})]


def _table(title: str, methods: dict[str, Metrics]) -> Table:
    return Table(title, ["", *_FIGURES], [[name, *metrics.cells()] for name, metrics in methods.items()])


def evaluate(
    pairs: PathLike,
    matcher: Matcher | None = None,
    out: PathLike | None = None,
    part: str = "test",
    passes: int = PASSES,
    seed: int = 0,
    context: bool = False,
    overwrite: bool = False,
    **keys: Any,
) -> Evaluation:
    """Score a pairs file's test part, or a pair list. With `out`, write the figures and a page.

    With `context`, also score by `Matcher.with_context` on all the pairs' patches, and report that apart.
    """
    if part not in PARTS:
        raise InputError(f"--part {part}", "unknown", f"Choose among {', '.join(PARTS)}")
    array_keys, matcher = ArrayKeys.of(keys), matcher or load_matcher()
    inputs = [pairs, *(member.name for member in matcher.members)]
    files = [_PAGE, *_PICTURES.values()]
    with Results(out, "sonar evaluate", inputs=inputs, files=files, overwrite=overwrite) as results:
        data = scoring_pairs(pairs, part, array_keys)
        scores = _scores_by_method(data, matcher, passes, seed, context)
        metrics = {name: Metrics.of(data, one) for name, one in scores.items()}
        model, with_context = metrics.pop(_MATCHER), metrics.pop(_WITH_CONTEXT, None)
        evaluation = Evaluation(len(data.pairs), model, others=metrics, with_context=with_context)
        if results.wanted:
            _write_page(results, f"Sonar evaluation: {pairs}", evaluation, data, scores)
    return evaluation


def _scores_by_method(data: PairSet, matcher: Matcher, passes: int, seed: int, context: bool) -> dict[str, Scores]:
    """The matcher's scores come first."""
    in_context = matcher.with_context(data.patches) if context else None  # it may refuse, so before the work
    by_member = matcher.score_members(data.patches, data.pairs, passes, seed)
    scores = {_MATCHER: ensemble(by_member)}
    if len(by_member) > 1:
        for number, (member, own) in enumerate(zip(matcher.members, by_member, strict=True), start=1):
            scores[f"{number}. {member.name}"] = own
    # The baseline is the bare method that a user could write, without the check for evidence.
    scores[_BASELINE] = load_member(_BASELINE).score(data.patches, data.pairs)
    if in_context is not None:
        scores[_WITH_CONTEXT] = ensemble(in_context.score_members(data.patches, data.pairs, passes, seed))
    return scores


def _verdict(evaluation: Evaluation) -> tuple[str, bool | None]:
    low, high = evaluation.model.auc_interval
    baseline = evaluation.others[_BASELINE].auc
    figures = f"its AUC is {evaluation.model.auc:.3f} ({low:.3f} to {high:.3f}), against {baseline:.3f}."
    if baseline < low:
        return f"The matcher ranks these pairs better than band-pass correlation: {figures}", True
    if baseline > high:
        return f"The matcher ranks these pairs worse than band-pass correlation: {figures}", False
    return f"These pairs do not tell the matcher from band-pass correlation: {figures}", None


def _write_page(results: Results, title: str, evaluation: Evaluation, data: PairSet, scores: dict[str, Scores]) -> None:
    report = Report(title).verdict(*_verdict(evaluation)).tables(*evaluation.tables())
    report.tables(Table("What the figures mean", ["figure", "meaning"], list(_FIGURES.items())))
    by_spread = np.argsort(scores[_MATCHER].std)
    pictures = [
        roc_picture(data.labels, {name: one.probability for name, one in scores.items()}),
        pairs_picture(data, by_spread[::-1][:10], scores),
        pairs_picture(data, by_spread[:10], scores),
        pairs_picture(data, np.array(spread(range(len(data.pairs)), 20)), scores),
    ]
    for (heading, name), picture in zip(_PICTURES.items(), pictures, strict=True):
        with results.file(name) as path:
            write_image(path, picture)
        report.picture(heading, picture)
    with results.file(_PAGE) as path:
        report.write(path)
