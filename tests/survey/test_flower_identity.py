"""A fix changes its own flower and no other, before and after a recount."""

import random

import pytest

from helpers import NOON, box, count_entry, exchange, fix_flower, log
from survey.records.corrections import Edit
from survey.records.entries import FlowerFix, Review
from survey.records.folder import SurveyFolder


def count(survey, frame, *shifts):
    """Log a count with a daisy at each of these shifts from the first box."""
    detections = tuple((box(0, shift), ((0, 0.9),)) for shift in shifts)
    entry = count_entry(frame, {"daisy": 1})
    survey.add(entry.model_copy(update={"detections": detections}))


def fix_number(survey, frame, number, species):
    state = survey.existing(frame)
    flower = state.flowers[number]
    Edit(survey, "ana").fix_flower(state, flower.id, flower.box, species)


def names(survey, frame):
    return [flower.species for flower in survey.existing(frame).flowers]


def add_of_format_1(survey, frame, kind, supersedes, **fields):
    signed = {"author": "ana", "made": NOON, "batch": "b", "supersedes": supersedes}
    survey.add(kind(frame_id=frame, **signed, **fields))
    return survey.existing(frame).history[-1].stamp


@pytest.fixture
def frame(survey):
    return log(survey, b"1")


@pytest.mark.parametrize("duplicate", [0, 10])
@pytest.mark.parametrize("recounted", [[0], [9], [1, 9]])
def test_deleting_a_duplicate_spares_the_real_flower_after_a_recount(
    survey, frame, duplicate, recounted
):
    count(survey, frame, 0, duplicate)
    fix_number(survey, frame, 1, None)
    assert names(survey, frame) == ["daisy"]
    count(survey, frame, *recounted)
    assert names(survey, frame) == ["daisy"]


def test_a_deleted_false_flower_stays_deleted_after_a_recount(survey, frame):
    count(survey, frame, 0, 200)
    fix_number(survey, frame, 1, None)
    count(survey, frame, 203, 3)
    assert [flower.box for flower in survey.existing(frame).flowers] == [box(0, 3)]


def test_two_flowers_in_one_box_are_fixed_apart(survey, frame):
    count(survey, frame, 0, 0)
    fix_number(survey, frame, 1, "rose")
    fix_number(survey, frame, 0, "tulip")
    assert names(survey, frame) == ["tulip", "rose"]


def test_a_name_does_not_pass_to_a_neighbour_when_a_recount_misses_its_flower(
    survey, frame
):
    count(survey, frame, 0, 25)
    fix_number(survey, frame, 0, "rose")
    count(survey, frame, 25)
    assert names(survey, frame) == ["daisy", "rose"]


def test_deleting_a_flower_named_in_an_earlier_count_spares_its_neighbour(
    survey, frame
):
    count(survey, frame, 0)
    fix_number(survey, frame, 0, "rose")
    count(survey, frame, 2, 20)
    fix_number(survey, frame, 0, None)
    assert names(survey, frame) == ["daisy"]


def test_a_flower_that_a_recount_missed_can_be_moved_onto_a_neighbour(survey, frame):
    count(survey, frame, 300)
    fix_number(survey, frame, 0, "rose")
    count(survey, frame, 0)
    fix_flower(survey, frame, box(0, 300), box(0, 5), "rose")
    assert names(survey, frame) == ["daisy", "rose"]


def test_a_deletion_does_not_bring_back_a_box_deleted_in_an_earlier_count(
    survey, frame
):
    count(survey, frame, 0, 10)
    fix_number(survey, frame, 1, None)
    count(survey, frame, 1, 11)
    fix_number(survey, frame, 0, None)
    assert names(survey, frame) == []


def test_an_added_flower_does_not_take_a_neighbours_earlier_name(survey, frame):
    count(survey, frame, 0)
    fix_number(survey, frame, 0, "rose")
    count(survey, frame, 9)
    fix_flower(survey, frame, None, box(0, 1), "tulip")
    assert names(survey, frame) == ["rose", "tulip"]


def test_a_flower_moved_onto_one_that_a_recount_missed_leaves_both(survey, frame):
    count(survey, frame, 0)
    fix_number(survey, frame, 0, "rose")
    count(survey, frame, 300)
    fix_flower(survey, frame, box(0, 300), box(0, 5), "tulip")
    assert names(survey, frame) == ["tulip", "rose"]


def test_renaming_a_flower_after_two_recounts_brings_back_no_deleted_box(survey, frame):
    count(survey, frame, 30, 50)
    fix_number(survey, frame, 1, "rose")
    count(survey, frame, 30)
    fix_number(survey, frame, 0, None)
    count(survey, frame, 0)
    assert names(survey, frame) == ["rose"]
    fix_number(survey, frame, 0, "tulip")
    assert names(survey, frame) == ["tulip"]


def test_a_fix_changes_no_other_flower_in_random_crowded_histories(survey):
    def shown(frame):
        flowers = survey.existing(frame).flowers
        return {flower.id: (flower.box, flower.species) for flower in flowers}

    for seed in range(25):
        chance = random.Random(seed)
        frame = log(survey, b"%d" % seed)
        for _ in range(5):
            count(survey, frame, *chance.sample(range(0, 120, 5), 4))
            for species in chance.sample(["rose", "tulip", None], 2):
                expected = shown(frame)
                if not expected:
                    break
                flower_id = chance.choice(list(expected))
                old_box, _ = expected.pop(flower_id)
                if species:
                    expected[flower_id] = (old_box, species)
                state = survey.existing(frame)
                Edit(survey, "ana").fix_flower(state, flower_id, old_box, species)
                assert shown(frame) == expected, f"seed {seed}"


def test_a_duplicate_deleted_on_a_rig_spares_the_flower_named_on_the_hubs_recount(
    survey, frame, tmp_path
):
    rig = SurveyFolder(tmp_path / "rig", create=True)
    count(survey, frame, 0, 10, 300)
    exchange(survey, rig)
    count(survey, frame, 9)
    fix_number(survey, frame, 0, "rose")
    # These put the deletion after the hub's fix in the journal's order.
    fix_number(rig, frame, 2, "poppy")
    fix_number(rig, frame, 2, "tulip")
    fix_number(rig, frame, 1, None)
    exchange(survey, rig)
    assert names(survey, frame) == ["rose", "tulip"]


def test_a_flower_keeps_its_id_through_fixes_and_a_review(survey, frame):
    count(survey, frame, 0)
    (before,) = survey.existing(frame).flowers
    fix_flower(survey, frame, box(0), box(3), "rose")
    Edit(survey, "ana").review(survey.existing(frame))
    assert [flower.id for flower in survey.existing(frame).flowers] == [before.id]


def test_fixes_of_format_1_keep_their_effect(survey, frame):
    def fix(supersedes, origin, new_box, species, **fields):
        fields.update(origin=origin, box=new_box, species=species)
        return add_of_format_1(survey, frame, FlowerFix, supersedes, **fields)

    count(survey, frame, 0, 10, 200)
    base = survey.existing(frame).base
    fix(base, box(0, 10), box(0, 10), None)
    renamed = fix(base, box(2), box(2, 20), "rose")
    fix(renamed, box(2), box(2, 20), "tulip")
    added = fix(base, box(5), box(5), "poppy", added_to=base)
    assert names(survey, frame) == ["daisy", "tulip", "poppy"]
    count(survey, frame, 9, 202, 503)
    assert names(survey, frame) == ["daisy", "tulip", "poppy"]

    state = survey.existing(frame)
    flowers = [(each.box, each.species, each.added) for each in state.flowers]
    add_of_format_1(survey, frame, Review, state.base, model_id=None, flowers=flowers)
    fix(added, box(5), box(5), None, added_to=base)
    assert names(survey, frame) == ["daisy", "tulip"]
    assert not survey.db.value("SELECT count(*) FROM conflicts")


def test_a_box_deleted_and_drawn_again_in_format_1_is_no_conflict(survey, frame):
    count(survey, frame)
    base = survey.existing(frame).base

    def fix(supersedes, at, species):
        fields = {"origin": at, "box": at, "species": species, "added_to": base}
        return add_of_format_1(survey, frame, FlowerFix, supersedes, **fields)

    added = fix(base, box(0), "poppy")
    fix(added, box(0), None)
    fix(base, box(0, 2), "rose")
    assert names(survey, frame) == ["rose"]
    assert not survey.db.value("SELECT count(*) FROM conflicts")
