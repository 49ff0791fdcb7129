"""Scores for detections against labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survey.counting.detections import Detections
from survey.geometry import Floats, Ints, iou

THRESHOLDS = np.round(np.arange(0.05, 0.96, 0.01), 2)


@dataclass(frozen=True, slots=True)
class PhotoOutcome:
    """One photo's candidates beside its truth. Labels index the same species list."""

    found: Detections
    true_boxes: Floats
    true_labels: Ints

    def true_totals(self) -> Ints:
        return np.bincount(self.true_labels, minlength=self.found.class_scores.shape[1])


def match(overlap: Floats, scores: Floats, min_iou: float) -> Ints:
    """For each detection, the true box it claims, or -1. The most confident claims first, as in COCO."""
    claimed = np.full(len(scores), -1)
    free = np.where(overlap >= min_iou, overlap, 0)
    for row in sorted(np.flatnonzero(free.any(axis=1)), key=lambda row: -scores[row]):
        if free[row].any():
            claimed[row] = free[row].argmax()
            free[:, claimed[row]] = 0
    return claimed


def average_precision(
    outcomes: Sequence[PhotoOutcome], min_ious: Sequence[float] = (0.5,)
) -> Floats:
    """COCO's 101-point AP with no cap on boxes, shape (IoUs, species); NaN for a species with no truth."""
    hits = []
    for outcome in outcomes:
        found = outcome.found
        overlap = iou(found.boxes, outcome.true_boxes) * (
            found.labels[:, None] == outcome.true_labels
        )
        hits.append(
            [match(overlap, found.scores, min_iou) >= 0 for min_iou in min_ious]
        )
    scores = np.concatenate([outcome.found.scores for outcome in outcomes])
    order = np.argsort(-scores, kind="stable")
    labels = np.concatenate([outcome.found.labels for outcome in outcomes])[order]
    ranked_hits = np.concatenate(hits, axis=1)[:, order]
    truth = np.sum([outcome.true_totals() for outcome in outcomes], axis=0)
    result = np.full((len(min_ious), len(truth)), np.nan)
    for label in np.flatnonzero(truth):
        for row, correct in enumerate(ranked_hits[:, labels == label].cumsum(axis=1)):
            precision = np.append(correct / np.arange(1, len(correct) + 1), 0)
            best_later = np.maximum.accumulate(precision[::-1])[::-1]
            result[row, label] = best_later[
                np.searchsorted(correct / truth[label], np.linspace(0, 1, 101))
            ].mean()
    return result


def ap50(outcomes: Sequence[PhotoOutcome]) -> float:
    per_species = average_precision(outcomes)[0]
    return float(np.nanmean(per_species)) if np.isfinite(per_species).any() else 0.0


def count_tables(
    outcomes: Sequence[PhotoOutcome], thresholds: Sequence[float]
) -> tuple[Ints, Ints]:
    """Counted and true FCUs, each of shape (photos, species)."""
    counted = [outcome.found.above(thresholds).totals() for outcome in outcomes]
    return np.array(counted), np.array([outcome.true_totals() for outcome in outcomes])


def count_error(counted: Ints, true: Ints) -> float:
    """Σ|counted − true| over photos and species, divided by Σ true."""
    return float(np.abs(counted - true).sum() / max(true.sum(), 1))


def choose_thresholds(outcomes: Sequence[PhotoOutcome]) -> tuple[float, ...]:
    """Per species, the threshold with the least count error.

    A few photos give a ragged error curve whose lowest point is luck. So each curve is smoothed, and
    leans on the curve of all species as if that were 30 more of its own flowers.
    """
    species = outcomes[0].found.class_scores.shape[1]
    errors = np.zeros((len(THRESHOLDS), species))
    for outcome in outcomes:
        passing = outcome.found.scores >= THRESHOLDS[:, None]
        errors += np.abs(
            passing @ np.eye(species)[outcome.found.labels] - outcome.true_totals()
        )
    flowers = max(1, sum(len(outcome.true_labels) for outcome in outcomes))
    errors += 30 * errors.sum(axis=1, keepdims=True) / flowers
    kernel = np.exp(-0.5 * ((THRESHOLDS[:, None] - THRESHOLDS) / 0.05) ** 2)
    smooth = kernel @ errors / kernel.sum(axis=1, keepdims=True)
    smooth += 1e-3 * np.abs(
        THRESHOLDS[:, None] - 0.5
    )  # Where errors tie, the middle is safest.
    return tuple(THRESHOLDS[smooth.argmin(axis=0)].tolist())
