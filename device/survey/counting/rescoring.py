"""A second opinion on doubtful species: from confident neighbours, the date and the habitat."""

from datetime import date
from typing import NamedTuple

import numpy as np

from survey.counting.config import CountingConfig
from survey.counting.detections import Detections
from survey.geometry import Floats, Mask, centres
from survey.names import place_key

FORTNIGHTS = 26
SURE_SHARE = 0.8
"""A box that gives this share of its scores to one species is never changed: a flower out of season is a finding."""
VOTERS = 5


class Occasion(NamedTuple):
    day: date | None = None
    habitat: str | None = None


UNKNOWN_OCCASION = Occasion()


def fortnight(day: date) -> int:
    return min(FORTNIGHTS - 1, (day.timetuple().tm_yday - 1) // 14)


def rescore(
    found: Detections, config: CountingConfig, occasion: Occasion
) -> Detections:
    """Moves score between a box's species, and never so that a flower which counted no longer does."""
    cues = config.rescoring
    if not (cues.neighbours or cues.season or cues.habitat):
        return found
    flower = found.class_scores.sum(axis=1, keepdims=True)
    sure = found.scores >= SURE_SHARE * flower[:, 0]
    counted = found.passing(config.thresholds)
    weights = np.ones_like(found.class_scores)
    if cues.neighbours:
        weights[~sure] *= (1 + _votes(found, ~sure, sure & counted)) ** cues.neighbours
    if cues.season and occasion.day:
        weights *= np.array(cues.by_fortnight[fortnight(occasion.day)]) ** cues.season
    if cues.habitat and (
        odds := cues.by_habitat.get(place_key(occasion.habitat or ""))
    ):
        weights *= np.array(odds) ** cues.habitat
    weighed = found.class_scores * weights
    rescored = Detections(
        found.boxes, weighed * flower / weighed.sum(axis=1, keepdims=True)
    )
    unchanged = sure | (counted & ~rescored.passing(config.thresholds))
    return Detections(
        found.boxes,
        np.where(unchanged[:, None], found.class_scores, rescored.class_scores),
    )


def _votes(found: Detections, asking: Mask, voting: Mask) -> Floats:
    """For each asking box, how many of its nearest voters are of each species."""
    species, labels, places = (
        found.class_scores.shape[1],
        found.labels[voting],
        centres(found.boxes) @ (1, 1j),
    )
    voters = places[voting]
    nearest = (np.abs(voters - place).argsort()[:VOTERS] for place in places[asking])
    return np.array(
        [np.bincount(labels[rows], minlength=species) for rows in nearest], float
    ).reshape(-1, species)
