"""What is chosen after training: each species' threshold, and how far rescoring is trusted."""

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
"""In AP50 gained plus count error lost. Less is luck."""
NEUTRAL_PHOTOS = 3
"""Each fortnight and habitat starts with this many average photos, so one that was never seen changes nothing."""


def calibrate(
    card: ModelCard,
    train: Sequence[LabelledPhoto],
    valid: Sequence[LabelledPhoto],
    outcomes: Sequence[PhotoOutcome],
) -> ModelCard:
    """`outcomes` are those of `valid`, without rescoring."""
    update = {
        "thresholds": metrics.choose_thresholds(outcomes),
        "rescoring": learn_odds(train, card.species),
    }
    card, trials = (
        card.model_copy(update=update),
        list(zip(outcomes, map(occasion_of, valid), strict=True)),
    )
    # In a photo of one species the neighbours are always right, which says nothing of a meadow.
    mixed = [trial for trial in trials if len(set(trial[0].true_labels)) > 1]
    for cue, evidence in (
        ("season", trials),
        ("habitat", trials),
        ("neighbours", mixed),
    ):
        options = [
            card,
            *(with_strengths(card, **{cue: strength}) for strength in STRENGTHS),
        ]
        card = (
            clearly_best([_scored(option, evidence) for option in options])
            if evidence
            else card
        )
    return _scored(card, trials)


def clearly_best(options: Sequence[ModelCard]) -> ModelCard:
    """The first, unless another clearly helps and harms neither figure."""
    figures = np.array(
        [(card.accuracy["ap50"], -card.accuracy["count_error"]) for card in options]
    )
    gains = figures - figures[0]
    return options[
        int(
            np.argmax(
                gains.sum(axis=1)
                * ((gains.min(axis=1) >= 0) & (gains.sum(axis=1) > LEAST_GAIN))
            )
        )
    ]


def learn_odds(photos: Sequence[LabelledPhoto], species: Sequence[str]) -> Rescoring:
    """By photos and not by boxes, as one rich patch is one sighting."""
    present = np.array([[name in photo.names for name in species] for photo in photos])
    occasions = [occasion_of(photo) for photo in photos]
    dated = np.array([occasion.day is not None for occasion in occasions])
    when = np.array([fortnight(occasion.day) for occasion in occasions if occasion.day])
    apart = (
        np.arange(FORTNIGHTS)[:, None] - when + FORTNIGHTS // 2
    ) % FORTNIGHTS - FORTNIGHTS // 2
    where = np.array([place_key(occasion.habitat or "") for occasion in occasions])
    placed = where != ""
    return Rescoring(
        by_fortnight=tuple(
            _odds(present[dated], np.exp(-0.5 * row**2)) for row in apart
        ),
        by_habitat={
            name: _odds(present[placed], where[placed] == name)
            for name in sorted(set(where[placed].tolist()))
        },
    )


def _odds(present: Mask, weights: Floats | Mask) -> tuple[float, ...]:
    """How much more often each species is in the weighted photos than in all."""
    usual = (present.sum(axis=0) + 1) / (len(present) + 1)
    here = (weights.astype(float) @ present + NEUTRAL_PHOTOS * usual) / (
        weights.sum() + NEUTRAL_PHOTOS
    )
    return tuple((here / usual).clip(0.01).round(2).tolist())


def with_strengths(card: ModelCard, **strengths: float) -> ModelCard:
    return card.model_copy(
        update={"rescoring": card.rescoring.model_copy(update=strengths)}
    )


def _scored(
    card: ModelCard, trials: Sequence[tuple[PhotoOutcome, Occasion]]
) -> ModelCard:
    outcomes = [
        replace(outcome, found=rescore(outcome.found, card, occasion))
        for outcome, occasion in trials
    ]
    count_error = metrics.count_error(*metrics.count_tables(outcomes, card.thresholds))
    return card.model_copy(
        update={
            "accuracy": {"ap50": metrics.ap50(outcomes), "count_error": count_error}
        }
    )
