"""An evaluation's figures, as the JSON that `survey-train evaluate` writes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from survey.counting.config import OTHER_FLOWER, CountingConfig
from survey.geometry import Floats, Ints, iou
from survey_trainer.evaluation import metrics
from survey_trainer.evaluation.inference import Run
from survey_trainer.evaluation.metrics import PhotoOutcome

CONFUSION_SCORE = 0.5
RESAMPLES = 2000


def score(run: Run, config: CountingConfig) -> dict[str, Any]:
    ap = metrics.average_precision(run.outcomes, np.linspace(0.5, 0.95, 10).tolist())
    counted, true = metrics.count_tables(run.outcomes, config.thresholds)
    confusion = confusion_matrix(run.outcomes)
    present = true.sum(axis=0) > 0
    named = np.array(config.species) != OTHER_FLOWER
    richness_errors = np.abs(
        (counted[:, named] > 0).sum(axis=1) - (true[:, named] > 0).sum(axis=1)
    )
    errors, flowers = np.abs(counted - true).sum(axis=1), true.sum(axis=1)
    return {
        "photos": len(run.outcomes),
        "boxes": int(true.sum()),
        "ap50": float(ap[0, present].mean()) if present.any() else None,
        "ap50_95": float(ap[:, present].mean()) if present.any() else None,
        "percent_correct": float(100 * confusion.trace() / true.sum())
        if present.any()
        else None,
        "count_error": _ratio(errors, flowers),
        "count_bias": _ratio(counted.sum(axis=1) - flowers, flowers),
        "richness_error": _ratio(richness_errors, np.ones_like(flowers)),
        "species": {
            name: {
                "true": int(true[:, label].sum()),
                "counted": int(counted[:, label].sum()),
                "threshold": config.thresholds[label],
                "ap50": float(ap[0, label]) if present[label] else None,
                "ap50_95": float(ap[:, label].mean()) if present[label] else None,
                "count_bias": _ratio(
                    counted[:, label] - true[:, label], true[:, label]
                ),
            }
            for label, name in enumerate(config.species)
        },
        "confusion": {
            "labels": [*config.species, "background"],
            "rows_are_true": confusion.tolist(),
        },
        "worst_photos": [
            {
                "index": int(index),
                "photo": str(run.photos[index].path),
                "true": int(flowers[index]),
                "counted": int(counted[index].sum()),
            }
            for index in np.argsort(-errors, kind="stable")[:8]
            if errors[index]
        ],
        "not_assessed": run.not_assessed,
    }


def confusion_matrix(outcomes: Sequence[PhotoOutcome]) -> Ints:
    """The paper's: at score 0.5 and IoU 0.5, with a last row of spurious boxes and a last column of missed ones."""
    background = outcomes[0].found.class_scores.shape[1]
    matrix = np.zeros((background + 1, background + 1), int)
    for outcome in outcomes:
        found = outcome.found[outcome.found.scores >= CONFUSION_SCORE]
        claimed = metrics.match(iou(found.boxes, outcome.true_boxes), found.scores, 0.5)
        np.add.at(
            matrix,
            (np.append(outcome.true_labels, background)[claimed], found.labels),
            1,
        )
        np.add.at(
            matrix,
            (np.delete(outcome.true_labels, claimed[claimed >= 0]), background),
            1,
        )
    return matrix


def _ratio(above: Ints, below: Ints) -> dict[str, float] | None:
    """Σ above / Σ below, with a 95% interval from resampling whole photos."""
    if not below.any():
        return None
    picks = np.random.default_rng(0).integers(len(below), size=(RESAMPLES, len(below)))
    sums = below[picks].sum(axis=1)
    ratios: Floats = above[picks].sum(axis=1)[sums > 0] / sums[sums > 0]
    low, high = np.percentile(ratios, [2.5, 97.5]).tolist()
    return {"value": float(above.sum() / below.sum()), "low": low, "high": high}
