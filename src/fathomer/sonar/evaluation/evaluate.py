"""Scoring a matcher on labelled pairs, beside band-pass correlation."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fathomer.core.arrays import Array, PathLike
from fathomer.core.errors import InputError
from fathomer.io.files import output_folder
from fathomer.io.frames import spread
from fathomer.io.images import write_image
from fathomer.reports.page import Report
from fathomer.reports.table import Table
from fathomer.sonar.data.options import ArrayKeys
from fathomer.sonar.data.pairs import BACKGROUND, OTHER_CLASS, PARTS, PairSet
from fathomer.sonar.data.sources import scoring_pairs
from fathomer.sonar.evaluation.figures import pairs_picture, roc_picture
from fathomer.sonar.evaluation.metrics import Ranking, auc, auc_interval, calibration_error
from fathomer.sonar.matching.matcher import PASSES, Matcher, combined, load_matcher
from fathomer.sonar.matching.members import Scores

_BASELINE = "band-pass"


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
    def of(cls, data: PairSet, scores: Scores) -> "Metrics":
        """Measure some scores."""
        labels, ranking = data.labels, Ranking(data.labels, scores.probability)
        wrong = (scores.probability > 0.5) != labels
        return cls(
            ranking.auc(),
            auc_interval(labels, scores.probability, data.pairs),
            ranking.auc(1.0 * (labels | (data.kinds == OTHER_CLASS))),
            ranking.auc(1.0 * (labels | (data.kinds == BACKGROUND))),
            float(1 - wrong.mean()),
            calibration_error(labels, scores.probability),
            auc(wrong, scores.std) if scores.std.any() else np.nan,
        )


@dataclass(frozen=True)
class Evaluation:
    """The matcher's figures, each member's if it is an ensemble, and the baseline's."""

    pairs: int
    model: Metrics
    others: dict[str, Metrics]

    def to_json(self) -> dict[str, Any]:
        """As plain values, with the matcher's own at the top level."""
        return asdict(self.model) | {
            "pairs": self.pairs,
            "others": {name: asdict(one) for name, one in self.others.items()},
        }

    def table(self) -> Table:
        """For people."""
        header = (
            "",
            "AUC",
            "95% interval",
            "object-object",
            "object-background",
            "accuracy",
            "calibration error",
            "mistake AUC",
        )
        rows = [
            [name, *(asdict(one) | {"auc_interval": "{:.3f}-{:.3f}".format(*one.auc_interval)}).values()]
            for name, one in ({"matcher": self.model} | self.others).items()
        ]
        return Table(f"{self.pairs:,} pairs", header, rows)


def evaluate(
    pairs: PathLike,
    matcher: Matcher | None = None,
    out: PathLike | None = None,
    part: str = "test",
    passes: int = PASSES,
    seed: int = 0,
    **keys: Any,
) -> Evaluation:
    """Score a pairs file's test part, or a pair list. With `out`, write the figures and a page."""
    if part not in PARTS:
        raise InputError(f"--part {part}", "unknown", f"Choose among {', '.join(PARTS)}")
    matcher = matcher or load_matcher()
    data = scoring_pairs(pairs, part, ArrayKeys.of(keys))
    each = matcher.score_members(data.patches, data.pairs, passes, seed)
    whole = combined(each)
    members = {
        f"{n}. {m.name}": one for n, (m, one) in enumerate(zip(matcher.members, each, strict=True), 1) if len(each) > 1
    }
    others = members | {_BASELINE: load_matcher(_BASELINE).score_members(data.patches, data.pairs)[0]}
    result = Evaluation(
        len(data.pairs), Metrics.of(data, whole), {name: Metrics.of(data, one) for name, one in others.items()}
    )
    if out is not None:
        _write_report(
            output_folder(out),
            Report(f"Sonar evaluation: {pairs}").tables(result.table()),
            data,
            {"matcher": whole} | others,
        )
    return result


def _write_report(out: Path, report: Report, data: PairSet, scores: dict[str, Scores]) -> None:
    by_spread = np.argsort(scores["matcher"].std)
    pictures: dict[str, Array] = {
        "ROC curves": roc_picture(data.labels, {name: one.probability for name, one in scores.items()}),
        "Least certain pairs": pairs_picture(data, by_spread[::-1][:10], scores),
        "Most certain pairs": pairs_picture(data, by_spread[:10], scores),
        "Sample of pairs": pairs_picture(data, np.array(spread(range(len(data.pairs)), 20)), scores),
    }
    for title, picture in pictures.items():
        write_image(out / f"{title.lower().replace(' ', '-')}.png", picture)
        report.picture(title, picture)
    report.write(out / "report.html")
