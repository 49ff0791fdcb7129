import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from helpers import STARTER
from survey.counting.config import CountingConfig
from survey.counting.detections import Detections
from survey_trainer.datasets.model import LabelledPhoto
from survey_trainer.datasets.reader import read_datasets
from survey_trainer.datasets.writer import write_coco
from survey_trainer.evaluation import metrics
from survey_trainer.evaluation.inference import Run, open_model, run_model
from survey_trainer.evaluation.scores import score

FLOWERS5 = Path(__file__).parents[3] / "shared/data/flowers5/valid"
CONFIG = CountingConfig(
    lowest_objectness=0.1,
    objectness_weight=0,
    species=("a", "b", "other flower"),
    thresholds=(0.5,) * 3,
    naming_score=0.6,
    pixels_per_m2=1,
    coarsest_pixels_per_m2=1,
    largest_fcu_px=1,
    max_tile_px=1,
    strides=(1,),
)


def boxes(*numbers):
    return np.array([(20 * n, 0, 20 * n + 10, 10) for n in numbers], float).reshape(
        -1, 4
    )


def outcome(found, truth, species=3):
    """`found` is (place, label, score) each, and `truth` (place, label)."""
    scores = np.array(
        [np.eye(species)[label] * value for _, label, value in found]
    ).reshape(-1, species)
    labels = np.array([label for _, label in truth], int)
    return metrics.PhotoOutcome(
        Detections.from_class_scores(boxes(*[f[0] for f in found]), scores),
        boxes(*[t[0] for t in truth]),
        labels,
    )


@pytest.mark.parametrize("real_photos", [False, True])
def test_average_precision_agrees_with_pycocotools_on_a_networks_predictions(
    real_photos, request, tmp_path
):
    if real_photos and not FLOWERS5.exists():
        pytest.skip("the public datasets are not beside the checkout")
    counter, card = open_model(STARTER)
    run = run_model(
        counter,
        read_datasets(
            [FLOWERS5 if real_photos else request.getfixturevalue("dataset")]
        ).photos,
    )
    write_coco(run.photos, tmp_path / "truth.json")
    ids = {
        c["name"]: c["id"]
        for c in json.loads((tmp_path / "truth.json").read_text())["categories"]
    }
    results = [
        {
            "image_id": number,
            "category_id": ids[card.species[label]],
            "score": float(value),
            "bbox": [*box[:2], *(box[2:] - box[:2])],
        }
        for number, found in enumerate((outcome.found for outcome in run.outcomes), 1)
        for box, label, value in zip(
            found.boxes, found.labels, found.label_scores, strict=True
        )
        if card.species[label] in ids
    ]
    truth = COCO(tmp_path / "truth.json")
    theirs = COCOeval(truth, truth.loadRes(results), "bbox")
    theirs.params.maxDets = [10000]
    theirs.evaluate()
    theirs.accumulate()
    precision, ours = theirs.eval["precision"][:, :, :, 0, 0], score(run, card)
    assert 0.1 < precision.mean() < 0.99
    assert (ours["ap50"], ours["ap50_95"]) == pytest.approx(
        (precision[0].mean(), precision.mean()), abs=1e-4
    )


def test_average_precision_is_not_capped_at_100_boxes():
    assert (
        metrics.ap50(
            [outcome([(n, 0, 0.9) for n in range(704)], [(n, 0) for n in range(704)])]
        )
        == 1
    )


def test_thresholds_are_chosen_per_species_for_the_least_count_error():
    found = [(0, 0, 0.95), (1, 0, 0.7), (2, 1, 0.35), (3, 1, 0.1)]
    outcomes = [outcome(found, [(0, 0), (2, 1)])] * 100
    thresholds = metrics.choose_thresholds(outcomes, CONFIG)
    assert 0.7 < thresholds[0] <= 0.95 and 0.1 < thresholds[1] <= 0.35
    chosen = CONFIG.model_copy(update={"thresholds": thresholds})
    assert metrics.count_error(*metrics.count_tables(outcomes, chosen)) == 0


def test_the_figures_of_a_worked_example():
    outcomes = [
        outcome([(0, 0, 0.9), (1, 1, 0.8), (2, 0, 0.2)], [(0, 0), (1, 0), (2, 0)]),
        outcome([(0, 0, 0.9), (5, 2, 0.9), (6, 2, 0.9)], [(0, 0)]),
    ]
    scores = score(
        Run([LabelledPhoto(Path("a"), None, None, ())] * 2, outcomes, {}), CONFIG
    )
    assert scores["confusion"]["rows_are_true"] == [
        [2, 1, 0, 1],
        [0] * 4,
        [0] * 4,
        [0, 0, 2, 0],
    ]
    assert scores["percent_correct"] == 50
    assert scores["count_error"] == {"value": 5 / 4, "low": 1, "high": 2}
    assert scores["count_bias"]["value"] == 1 / 4
    assert (
        scores["richness_error"]["value"] == 1 / 2
    )  # "other flower" adds no richness.
    assert scores["species"]["b"]["ap50"] is None
