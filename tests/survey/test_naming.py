"""From a detector's scores to named flowers, in the results and in the journal."""

import numpy as np

from helpers import MODEL_ID, box, log
from survey.counting.detections import Detections
from survey.models.file import BUILT_IN, ModelFile
from survey.records.entries import Count
from survey.records.flowers import found_flowers, near_threshold, stored_form

CONFIG = ModelFile.load(BUILT_IN).card.model_copy(
    update={
        "species": ("daisy", "chamomile"),
        "thresholds": (0.5, 0.5),
        "naming_score": 0.6,
    }
)
CLASS_SCORES = [(0.9, 0.05), (0.49, 0.49), (0.02, 0.4), (0.1, 0.05)]
"""A daisy, a sure flower of either species, a near miss, and ground."""


def found():
    boxes = np.array([box(number) for number in range(len(CLASS_SCORES))])
    candidates = Detections.from_class_scores(boxes, np.array(CLASS_SCORES))
    return found_flowers(candidates, CONFIG)


def test_a_flower_that_is_split_between_two_species_counts_as_unknown():
    daisy, unknown = found().counted
    assert (daisy.species, daisy.score) == ("daisy", 0.95)
    assert (unknown.species, unknown.score) == ("unknown flower", 0.98)
    assert unknown.species_scores == {"daisy": 0.5, "chamomile": 0.5}


def test_a_model_of_format_2_names_only_the_flowers_that_it_always_named():
    released = CONFIG.model_copy(update={"naming_score": None})
    class_scores = np.array([(0.52, 0.45), (0.48, 0.06)])
    candidates = Detections.from_class_scores(np.array([box(0), box(1)]), class_scores)
    counted = found_flowers(candidates, released).counted
    assert [flower.species for flower in counted] == ["daisy", "unknown flower"]


def test_review_offers_an_unsure_species_before_a_sure_one():
    daisy, unknown = found().counted
    assert unknown.certainty < 0.5 < daisy.certainty


def test_a_box_near_the_threshold_is_stored_and_does_not_count(survey):
    frame_id = log(survey, b"1")
    made_by = {"model_id": MODEL_ID, "trial_only": False, "backend": "cpu"}
    survey.add(Count(frame_id=frame_id, **made_by, **stored_form(found(), CONFIG)))
    state = survey.existing(frame_id)
    assert state.counts == {"daisy": 1, "unknown flower": 1}
    assert [flower.score for flower in state.flowers] == [0.95, 0.98]
    (near,) = near_threshold(state.count)
    assert (near.species, near.score, near.box) == ("chamomile", 0.42, box(2))
