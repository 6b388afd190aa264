"""Sonar patch matching, and the search, registration and mosaics built on it."""

from typing import TYPE_CHECKING

from fathomer.core.lazy import lazy_names

if TYPE_CHECKING:
    from fathomer.sonar.data.sources import make_pairs as make_pairs
    from fathomer.sonar.evaluation import evaluate as evaluate
    from fathomer.sonar.matcher import Matcher as Matcher
    from fathomer.sonar.members import Scores as Scores
    from fathomer.sonar.mosaics.build import mosaic as mosaic
    from fathomer.sonar.recordings.convert import convert as convert
    from fathomer.sonar.recordings.recording import open_recording as open_recording
    from fathomer.sonar.registration import register as register
    from fathomer.sonar.search import find as find
    from fathomer.sonar.simulation import simulate_labelled as simulate_labelled
    from fathomer.sonar.simulation import simulate_survey as simulate_survey
    from fathomer.sonar.training.train import train as train
    from fathomer.sonar.tuning import tune as tune

__getattr__ = lazy_names(
    __name__,
    {
        "make_pairs": ".data.sources",
        "train": ".training.train",
        "evaluate": ".evaluation",
        "Matcher": ".matcher",
        "Scores": ".members",
        "open_recording": ".recordings.recording",
        "convert": ".recordings.convert",
        "find": ".search",
        "register": ".registration",
        "mosaic": ".mosaics.build",
        "tune": ".tuning",
        "simulate_survey": ".simulation",
        "simulate_labelled": ".simulation",
    },
)
