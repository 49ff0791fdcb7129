"""What is chosen after training: the thresholds, and how far rescoring is trusted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from survey.counting.config import Rescoring
from survey.counting.rescoring import FORTNIGHTS, Occasion, fortnight, rescore
from survey.geometry import Floats, Mask
from survey.models.card import ModelCard
from survey.names import place_key
from survey_trainer.datasets.model import LabelledPhoto
from survey_trainer.evaluation import metrics
from survey_trainer.evaluation.inference import occasion_of
from survey_trainer.evaluation.metrics import PhotoOutcome

STRENGTHS = (0.5, 1.0, 2.0)
LEAST_GAIN = 0.01
"""The rise in AP50 plus the fall in count error that is taken to be more than luck."""
NEUTRAL_PHOTOS = 3
"""Each fortnight and habitat starts with this many average photos.

So one that training never saw favours no species.
"""

Trial = tuple[PhotoOutcome, Occasion]


def calibrate(
    card: ModelCard,
    train: Sequence[LabelledPhoto],
    valid: Sequence[LabelledPhoto],
    outcomes: Sequence[PhotoOutcome],
) -> ModelCard:
    """Completes a card. `outcomes` are the validation photos', before rescoring."""
    update = {
        "thresholds": metrics.choose_thresholds(outcomes, card),
        "rescoring": learn_odds(train, card.species),
    }
    card = card.model_copy(update=update)
    trials = list(zip(outcomes, map(occasion_of, valid), strict=True))
    # In a photo of one species the neighbours are always right, which proves nothing.
    mixed = [
        (outcome, occasion)
        for outcome, occasion in trials
        if len(set(outcome.true_labels)) > 1
    ]
    evidence_for = {"season": trials, "habitat": trials, "neighbours": mixed}
    for cue, evidence in evidence_for.items():
        if evidence:
            stronger = [with_strengths(card, **{cue: value}) for value in STRENGTHS]
            card = clearly_best([_rescored(c, evidence) for c in (card, *stronger)])
    return _rescored(card, trials)


def clearly_best(options: Sequence[ModelCard]) -> ModelCard:
    """The first option, unless another clearly helps and harms neither figure."""
    first = options[0]
    best = first
    best_gain = LEAST_GAIN
    for option in options[1:]:
        ap_gain = option.accuracy["ap50"] - first.accuracy["ap50"]
        count_gain = first.accuracy["count_error"] - option.accuracy["count_error"]
        if ap_gain >= 0 and count_gain >= 0 and ap_gain + count_gain > best_gain:
            best = option
            best_gain = ap_gain + count_gain
    return best


def learn_odds(photos: Sequence[LabelledPhoto], species: Sequence[str]) -> Rescoring:
    """Learns when and where each species flowers.

    It counts photos and not boxes, because one rich patch is still one sighting.
    """
    present = np.array([[name in photo.names for name in species] for photo in photos])
    occasions = [occasion_of(photo) for photo in photos]

    dated = np.array([occasion.day is not None for occasion in occasions])
    taken = np.array(
        [fortnight(occasion.day) for occasion in occasions if occasion.day]
    )
    by_fortnight = []
    for number in range(FORTNIGHTS):
        apart = np.abs(taken - number)
        apart = np.minimum(apart, FORTNIGHTS - apart)  # December is next to January.
        by_fortnight.append(_odds(present[dated], np.exp(-0.5 * apart**2)))

    habitats = np.array([place_key(occasion.habitat or "") for occasion in occasions])
    known = habitats != ""
    by_habitat = {
        name: _odds(present[known], habitats[known] == name)
        for name in sorted(set(habitats[known].tolist()))
    }
    return Rescoring(by_fortnight=tuple(by_fortnight), by_habitat=by_habitat)


def _odds(present: Mask, weights: Floats | Mask) -> tuple[float, ...]:
    """How much more often each species is in the weighted photos than in all."""
    usual_share = (present.sum(axis=0) + 1) / (len(present) + 1)
    sightings = weights.astype(float) @ present + NEUTRAL_PHOTOS * usual_share
    share = sightings / (weights.sum() + NEUTRAL_PHOTOS)
    return tuple((share / usual_share).clip(0.01).round(2).tolist())


def with_strengths(card: ModelCard, **strengths: float) -> ModelCard:
    rescoring = card.rescoring.model_copy(update=strengths)
    return card.model_copy(update={"rescoring": rescoring})


def with_accuracy(card: ModelCard, outcomes: Sequence[PhotoOutcome]) -> ModelCard:
    count_error = metrics.count_error(*metrics.count_tables(outcomes, card))
    accuracy = {"ap50": metrics.ap50(outcomes), "count_error": count_error}
    return card.model_copy(update={"accuracy": accuracy})


def _rescored(card: ModelCard, trials: Sequence[Trial]) -> ModelCard:
    """The card with the accuracy that its rescoring gives."""
    outcomes = [
        replace(outcome, found=rescore(outcome.found, card, occasion))
        for outcome, occasion in trials
    ]
    return with_accuracy(card, outcomes)
