"""Scores for detections against labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from survey.counting.config import CountingConfig
from survey.counting.detections import Detections
from survey.geometry import Floats, Ints, sides

THRESHOLDS = np.round(np.arange(0.05, 0.96, 0.01), 2)
"""The thresholds that calibration chooses from."""
BORROWED_FLOWERS = 30
"""In calibration, the errors of all species weigh as much as this many of one's own."""


@dataclass(frozen=True, slots=True)
class PhotoOutcome:
    """One photo's candidates beside its truth. Labels index the same species list."""

    found: Detections
    true_boxes: Floats
    true_labels: Ints

    @property
    def species_count(self) -> int:
        return self.found.species_scores.shape[1]

    def true_totals(self) -> Ints:
        return np.bincount(self.true_labels, minlength=self.species_count)


def match(overlap: Floats, scores: Floats, min_iou: float) -> Ints:
    """For each detection, the true box that it claims, or -1. The surest goes first."""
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
    """COCO's AP with no cap on boxes. Shape (IoUs, species); NaN with no true box."""
    true, found = [], []
    for number, outcome in enumerate(outcomes):
        certain = np.ones(len(outcome.true_labels))
        true += _annotations(number, outcome.true_boxes, outcome.true_labels, certain)
        own = outcome.found
        found += _annotations(number, own.boxes, own.labels, own.label_scores)
    species = outcomes[0].species_count
    evaluation = COCOeval_faster(
        _as_coco(true, len(outcomes), species),
        _as_coco(found, len(outcomes), species),
        "bbox",
    )
    evaluation.params.iouThrs = np.array(min_ious)
    evaluation.params.areaRng = [[0, np.inf]]
    evaluation.params.maxDets = [max(1, len(found))]
    evaluation.evaluate()
    evaluation.accumulate()
    # The axes are IoU, recall, species, area and cap. -1 means that there is no truth.
    precision = evaluation.eval["precision"][..., 0, 0].mean(axis=1)
    return np.where(precision < 0, np.nan, precision)


def _annotations(
    photo: int, boxes: Floats, labels: Ints, scores: Floats
) -> list[dict[str, Any]]:
    corners_and_sides = np.hstack([boxes[:, :2], sides(boxes)]).tolist()
    return [
        {"image_id": photo, "bbox": box, "category_id": label, "score": score}
        for box, label, score in zip(
            corners_and_sides, labels.tolist(), scores.tolist(), strict=True
        )
    ]


def _as_coco(annotations: list[dict[str, Any]], photos: int, species: int) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": number} for number in range(photos)],
        "categories": [{"id": label} for label in range(species)],
        "annotations": [
            {**annotation, "id": number, "area": 1, "iscrowd": 0}
            for number, annotation in enumerate(annotations, start=1)
        ],
    }
    coco.createIndex()
    return coco


def ap50(outcomes: Sequence[PhotoOutcome]) -> float:
    """The mean AP at IoU 0.5, over the species that have a true box."""
    per_species = average_precision(outcomes)[0]
    if np.isnan(per_species).all():
        return 0.0
    return float(np.nanmean(per_species))


def count_tables(
    outcomes: Sequence[PhotoOutcome], config: CountingConfig
) -> tuple[Ints, Ints]:
    """Counted and true FCUs, each of shape (photos, species).

    A flower that is counted as unknown adds to no species.
    """
    counted = [outcome.found.totals(config) for outcome in outcomes]
    return np.array(counted), np.array([outcome.true_totals() for outcome in outcomes])


def unknown_flowers(outcomes: Sequence[PhotoOutcome], config: CountingConfig) -> int:
    """The number of boxes that count as flowers, but are given no name."""
    counted = [outcome.found.above(config.thresholds) for outcome in outcomes]
    return sum(int((~found.named(config)).sum()) for found in counted)


def count_error(counted: Ints, true: Ints) -> float:
    """Σ|counted − true| over photos and species, divided by Σ true."""
    return float(np.abs(counted - true).sum() / max(true.sum(), 1))


def choose_thresholds(
    outcomes: Sequence[PhotoOutcome], config: CountingConfig
) -> tuple[float, ...]:
    """For each species, the threshold with the least count error.

    A few photos give a ragged error curve, whose lowest point is luck. So each
    species' curve is smoothed, and a little of the curve of all species is added.
    """
    species = outcomes[0].species_count
    errors = np.zeros((len(THRESHOLDS), species))
    for row, threshold in enumerate(THRESHOLDS):
        counted, true = count_tables(outcomes, config.with_threshold(threshold))
        errors[row] = np.abs(counted - true).sum(axis=0)
    flowers = max(1, sum(len(outcome.true_labels) for outcome in outcomes))
    errors += BORROWED_FLOWERS * errors.sum(axis=1, keepdims=True) / flowers
    kernel = np.exp(-0.5 * ((THRESHOLDS[:, None] - THRESHOLDS) / 0.05) ** 2)
    smooth = kernel @ errors / kernel.sum(axis=1, keepdims=True)
    # Where errors tie, the middle is safest.
    smooth += 1e-3 * np.abs(THRESHOLDS[:, None] - 0.5)
    return tuple(THRESHOLDS[smooth.argmin(axis=0)].tolist())
