"""An evaluation's figures, as the JSON that `survey-train evaluate` writes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from survey.counting.config import CountingConfig
from survey.geometry import Floats, Ints, iou
from survey.names import UNNAMED
from survey_trainer.evaluation import metrics
from survey_trainer.evaluation.inference import Run
from survey_trainer.evaluation.metrics import PhotoOutcome

CONFUSION_SCORE = 0.5
RESAMPLES = 2000
WORST_PHOTOS = 8


def score(run: Run, config: CountingConfig) -> dict[str, Any]:
    ap = metrics.average_precision(run.outcomes, np.linspace(0.5, 0.95, 10).tolist())
    counted, true = metrics.count_tables(run.outcomes, config)
    confusion = confusion_matrix(run.outcomes)
    errors = np.abs(counted - true).sum(axis=1)
    flowers = true.sum(axis=1)
    is_species = ~np.isin(config.species, UNNAMED)
    richness_error = None
    if is_species.any():
        counted_richness = (counted[:, is_species] > 0).sum(axis=1)
        true_richness = (true[:, is_species] > 0).sum(axis=1)
        difference = np.abs(counted_richness - true_richness)
        richness_error = _ratio(difference, np.ones_like(flowers))
    percent_correct = None
    if true.any():
        percent_correct = float(100 * confusion.trace() / true.sum())
    return {
        "photos": len(run.outcomes),
        "boxes": int(true.sum()),
        "ap50": _mean(ap[0]),
        "ap50_95": _mean(ap),
        "percent_correct": percent_correct,
        "count_error": _ratio(errors, flowers),
        "count_bias": _ratio(counted.sum(axis=1) - flowers, flowers),
        "richness_error": richness_error,
        "unknown_flowers": metrics.unknown_flowers(run.outcomes, config),
        "species": {
            name: {
                "true": int(true[:, label].sum()),
                "counted": int(counted[:, label].sum()),
                "threshold": config.thresholds[label],
                "ap50": _mean(ap[:1, label]),
                "ap50_95": _mean(ap[:, label]),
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
            for index in np.argsort(-errors, kind="stable")[:WORST_PHOTOS]
            if errors[index]
        ],
        "not_assessed": run.not_assessed,
    }


def confusion_matrix(outcomes: Sequence[PhotoOutcome]) -> Ints:
    """The paper's matrix, at score 0.5 and IoU 0.5, with true species as rows.

    The last row holds the spurious boxes, and the last column the missed flowers.
    """
    background = outcomes[0].species_count
    matrix = np.zeros((background + 1, background + 1), int)
    for outcome in outcomes:
        found = outcome.found[outcome.found.label_scores >= CONFUSION_SCORE]
        overlap = iou(found.boxes, outcome.true_boxes)
        claimed = metrics.match(overlap, found.label_scores, 0.5)
        # A box that claims nothing has the index -1, which picks the background.
        true_labels = np.append(outcome.true_labels, background)[claimed]
        np.add.at(matrix, (true_labels, found.labels), 1)
        missed_labels = np.delete(outcome.true_labels, claimed[claimed >= 0])
        np.add.at(matrix[:, background], missed_labels, 1)
    return matrix


def _mean(ap: Floats) -> float | None:
    """The mean over the species that have a true box, if any has."""
    return None if np.isnan(ap).all() else float(np.nanmean(ap))


def _ratio(above: Ints, below: Ints) -> dict[str, float] | None:
    """Σ above / Σ below, with a 95% interval from resampling whole photos."""
    if not below.any():
        return None
    picks = np.random.default_rng(0).integers(len(below), size=(RESAMPLES, len(below)))
    sums = below[picks].sum(axis=1)
    ratios: Floats = above[picks].sum(axis=1)[sums > 0] / sums[sums > 0]
    low, high = np.percentile(ratios, [2.5, 97.5]).tolist()
    return {"value": float(above.sum() / below.sum()), "low": low, "high": high}
