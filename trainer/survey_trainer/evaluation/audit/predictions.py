"""This module holds the audit's check of the labels against a model's predictions."""

from collections.abc import Sequence

from survey.counting.counter import FlowerCounter
from survey.geometry import iou
from survey_trainer.datasets.model import Finding, LabelledPhoto
from survey_trainer.evaluation.audit.findings import box_finding
from survey_trainer.evaluation.inference import run_model

UNLABELLED_BELOW_IOU = 0.3
SAME_FLOWER_IOU = 0.5


def model_findings(
    photos: Sequence[LabelledPhoto], counter: FlowerCounter
) -> list[Finding]:
    """Find likely missed and mislabelled flowers, with the highest scores first."""
    photos = [photo for photo in photos if photo.path.exists()]
    # The run's photos may lack the boxes of species that the model does not know.
    all_boxes = {photo.path: photo.boxes for photo in photos}
    run = run_model(counter, photos)
    scored_findings = []
    for photo, outcome in zip(run.photos, run.outcomes, strict=True):
        found = outcome.found.above(counter.config.thresholds)
        best_ious = iou(found.boxes, all_boxes[photo.path]).max(axis=1, initial=0)
        overlaps = iou(found.boxes, photo.boxes)
        predictions = zip(found.boxes, found.labels, found.label_scores, strict=True)
        for row, (box, label, score) in enumerate(predictions):
            guess = f"{counter.config.species[label]} ({score:.2f})"
            if best_ious[row] < UNLABELLED_BELOW_IOU:
                edges = tuple(box.tolist())
                finding = Finding("likely missed", photo.path, guess, edges)
                scored_findings.append((score, finding))
            elif overlaps[row].max(initial=0) >= SAME_FLOWER_IOU:
                index = overlaps[row].argmax()
                if outcome.true_labels[index] != label:
                    detail = f"looks like {guess}"
                    finding = box_finding("likely mislabelled", photo, index, detail)
                    scored_findings.append((score, finding))
    scored_findings.sort(key=lambda pair: pair[0], reverse=True)
    return [finding for _, finding in scored_findings]
