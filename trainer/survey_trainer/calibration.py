"""What is chosen after training: each species' threshold, and how far rescoring is trusted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from survey.counting.geometry import Floats, Mask
from survey.counting.rescoring import FORTNIGHTS, Occasion, fortnight, rescore
from survey.counting.rules import Rescoring
from survey.models.card import ModelCard
from survey.names import place_key
from survey_trainer import metrics
from survey_trainer.datasets.model import LabelledPhoto
from survey_trainer.evaluation import occasion_of
from survey_trainer.metrics import Outcome

STRENGTHS = (0.5, 1.0, 2.0)
LEAST_GAIN = 0.01
"""In AP50 gained plus count error lost. Less is luck."""
NEUTRAL_PHOTOS = 3
"""Each fortnight and habitat starts with this many average photos, so one that was never seen changes nothing."""


def calibrate(
    card: ModelCard, train: Sequence[LabelledPhoto], valid: Sequence[LabelledPhoto], outcomes: Sequence[Outcome]
) -> ModelCard:
    """`outcomes` are those of `valid`, without rescoring."""
    update = {"thresholds": metrics.choose_thresholds(outcomes), "rescoring": learn_odds(train, card.species)}
    card, trials = card.model_copy(update=update), list(zip(outcomes, map(occasion_of, valid), strict=True))
    # In a photo of one species the neighbours are always right, which says nothing of a meadow.
    mixed = [trial for trial in trials if len(set(trial[0].true_labels)) > 1]
    for cue, evidence in (("season", trials), ("habitat", trials), ("neighbours", mixed)):
        card = _best_strength(card, cue, evidence) if evidence else card
    ap50, count_error = _accuracy(card, trials)
    return card.model_copy(update={"accuracy": {"ap50": ap50, "count_error": count_error}})


def learn_odds(photos: Sequence[LabelledPhoto], species: Sequence[str]) -> Rescoring:
    """By photos and not by boxes, as one rich patch is one sighting."""
    present = np.array([[name in photo.names for name in species] for photo in photos])
    occasions = [occasion_of(photo) for photo in photos]
    dated = np.array([occasion.day is not None for occasion in occasions])
    when = np.array([fortnight(occasion.day) for occasion in occasions if occasion.day])
    apart = (np.arange(FORTNIGHTS)[:, None] - when + FORTNIGHTS // 2) % FORTNIGHTS - FORTNIGHTS // 2
    where = np.array([place_key(occasion.habitat or "") for occasion in occasions])
    placed = where != ""
    return Rescoring(
        by_fortnight=tuple(_odds(present[dated], np.exp(-0.5 * row**2)) for row in apart),
        by_habitat={
            name: _odds(present[placed], where[placed] == name) for name in sorted(set(where[placed].tolist()))
        },
    )


def _odds(present: Mask, weights: Floats | Mask) -> tuple[float, ...]:
    """How much more often each species is in the weighted photos than in all."""
    usual = (present.sum(axis=0) + 1) / (len(present) + 1)
    here = (weights.astype(float) @ present + NEUTRAL_PHOTOS * usual) / (weights.sum() + NEUTRAL_PHOTOS)
    return tuple((here / usual).clip(0.01).round(2).tolist())


def with_strengths(card: ModelCard, **strengths: float) -> ModelCard:
    return card.model_copy(update={"rescoring": card.rescoring.model_copy(update=strengths)})


def _best_strength(card: ModelCard, cue: str, trials: Sequence[tuple[Outcome, Occasion]]) -> ModelCard:
    """The card as it is, unless a strength clearly helps and harms neither figure."""
    ap50, count_error = _accuracy(card, trials)
    best, best_gain = card, LEAST_GAIN
    for strength in STRENGTHS:
        tried = with_strengths(card, **{cue: strength})
        gains = (np.array(_accuracy(tried, trials)) - (ap50, count_error)) * (1, -1)
        if gains.min() >= 0 and gains.sum() > best_gain:
            best, best_gain = tried, gains.sum()
    return best


def _accuracy(card: ModelCard, trials: Sequence[tuple[Outcome, Occasion]]) -> tuple[float, float]:
    outcomes = [replace(outcome, found=rescore(outcome.found, card, occasion)) for outcome, occasion in trials]
    return metrics.ap50(outcomes), metrics.count_error(*metrics.count_tables(outcomes, card.thresholds))
