"""A second opinion on a doubtful species, from its neighbours, the date and the habitat."""

from dataclasses import replace
from datetime import date
from typing import NamedTuple

import numpy as np

from survey.counting.config import CountingConfig
from survey.counting.detections import Detections
from survey.geometry import Floats, Mask, centres
from survey.names import place_key

FORTNIGHTS = 26
SURE_SCORE = 0.8
"""A box with this species score is never changed. A flower out of season is news."""
VOTERS = 5


class Occasion(NamedTuple):
    """When and in what habitat a photo was taken, as far as that is known."""

    day: date | None = None
    habitat: str | None = None


UNKNOWN_OCCASION = Occasion()


def fortnight(day: date) -> int:
    return min(FORTNIGHTS - 1, (day.timetuple().tm_yday - 1) // 14)


def rescore(
    found: Detections, config: CountingConfig, occasion: Occasion
) -> Detections:
    """Reweighs the species scores of doubtful boxes. The same boxes count as before."""
    cues = config.rescoring
    if not (cues.neighbours or cues.season or cues.habitat):
        return found
    sure = found.species_scores.max(axis=1) >= SURE_SCORE
    counted = found.passing(config.thresholds)

    scores = found.species_scores.copy()
    if cues.neighbours:
        votes = _votes(found, asking=~sure, voting=sure & counted)
        scores[~sure] *= (1 + votes) ** cues.neighbours
    if cues.season and occasion.day:
        scores *= np.array(cues.by_fortnight[fortnight(occasion.day)]) ** cues.season
    habitat_odds = cues.by_habitat.get(place_key(occasion.habitat or ""))
    if cues.habitat and habitat_odds:
        scores *= np.array(habitat_odds) ** cues.habitat
    scores /= scores.sum(axis=1, keepdims=True)

    # Another species may have another threshold.
    would_count = replace(found, species_scores=scores).passing(config.thresholds)
    unchanged = sure | (would_count != counted)
    scores[unchanged] = found.species_scores[unchanged]
    return replace(found, species_scores=scores)


def _votes(found: Detections, asking: Mask, voting: Mask) -> Floats:
    """For each asking box, how many of its nearest voters are of each species."""
    places = centres(found.boxes)
    voter_places = places[voting]
    voter_labels = found.labels[voting]
    votes = np.zeros_like(found.species_scores[asking])
    for row, place in enumerate(places[asking]):
        nearest = np.hypot(*(voter_places - place).T).argsort()[:VOTERS]
        votes[row] = np.bincount(voter_labels[nearest], minlength=votes.shape[1])
    return votes
