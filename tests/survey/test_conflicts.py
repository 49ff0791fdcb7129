"""Copies that change one thing, unaware of each other, are listed until settled."""

import getpass
from datetime import timedelta

import pytest

from helpers import (
    MODEL_ID,
    NOON,
    box,
    count_entry,
    exchange,
    fix_flower,
    lines,
    log,
    run,
)
from survey.records.corrections import Edit
from survey.records.entries import Plot, Species
from survey.records.folder import SurveyFolder
from survey.records.queries import Scope
from survey.records.status import read_status
from survey.records.tallies import lacking_count


@pytest.fixture
def rig(survey, tmp_path, monkeypatch):
    monkeypatch.setenv("SURVEY_DATA", str(survey.folder))
    return SurveyFolder(tmp_path / "rig", create=True)


@pytest.fixture
def frame(survey, rig):
    frame = log(rig, b"1", {"daisy": 2})
    exchange(survey, rig)
    return frame


def keep(words):
    (conflict,) = lines("edit", "conflicts")
    (number,) = [
        number
        for number, side in enumerate(conflict["sides"], 1)
        if words in side["says"]
    ]
    run("edit", "settle", conflict["conflict"], number)
    return conflict["conflict"]


def standing(survey, frame):
    state = survey.existing(frame)
    return state.plot, state.taken, state.left_out, state.counts


EDITS = {
    "plot": lambda edit, state, side: edit.move(state, "Dommel", str(7 + side)),
    "time": lambda edit, state, side: edit.retime(state, NOON + timedelta(1 + side)),
    "ruling": lambda edit, state, side: edit.rule(state, ["voided", "accepted"][side]),
    "flower": lambda edit, state, side: edit.fix_flower(
        state, state.flowers[0].id, box(0), ["rose", None][side]
    ),
}


@pytest.mark.parametrize("kept", ["ana", "ben"])
@pytest.mark.parametrize("topic", EDITS)
def test_conflicting_edits_are_listed_until_either_side_is_kept(
    survey, rig, frame, topic, kept
):
    wanted = {}
    for side, (copy, author) in enumerate([(survey, "ana"), (rig, "ben")]):
        EDITS[topic](Edit(copy, author), copy.existing(frame), side)
        wanted[author] = standing(copy, frame)
    exchange(survey, rig)
    assert "Conflicts: 1" in run("status").stdout
    assert "1 unsettled conflict" in run("report").output
    assert f"{topic}\n" in run("edit", "conflicts").stdout

    conflict = keep(kept)
    exchange(survey, rig)
    for copy in (survey, rig):
        assert standing(copy, frame) == wanted[kept]
        assert read_status(copy.db).conflicts == 0
    assert "no conflict" in run("edit", "settle", conflict, 1, status=1).stderr
    run("edit", "undo")
    assert lines("status")[0]["conflicts"] == 1


@pytest.mark.parametrize("topic", EDITS)
def test_edits_that_agree_or_follow_each_other_are_no_conflict(
    survey, rig, frame, topic
):
    for copy in (survey, rig):
        EDITS[topic](Edit(copy, "ana"), copy.existing(frame), 0)
    exchange(survey, rig)
    assert lines("edit", "conflicts") == []
    EDITS[topic](Edit(rig, "ben"), rig.existing(frame), 1)
    exchange(survey, rig)
    assert lines("edit", "conflicts") == []


@pytest.mark.parametrize("review_sorts_last", [True, False])
def test_a_review_does_not_swallow_a_fix_that_it_never_saw(
    survey, rig, frame, review_sorts_last
):
    log(survey if review_sorts_last else rig, b"advances the logical clock", {})
    fix_flower(rig, frame, box(0), box(0), "rose", "ben")
    Edit(survey, "ana").review(survey.existing(frame))
    exchange(survey, rig)
    assert survey.existing(frame).counts == {"daisy": 1, "rose": 1}
    keep("ana reviewed")
    assert survey.existing(frame).counts == {"daisy": 2}
    assert lines("edit", "conflicts") == []


def test_reviews_of_different_counts_are_a_conflict(survey, rig, frame):
    survey.add(count_entry(frame, {"daisy": 3}))
    Edit(survey, "ana").review(survey.existing(frame))
    Edit(rig, "ben").review(rig.existing(frame))
    exchange(survey, rig)
    keep("ben")
    assert survey.existing(frame).counts == {"daisy": 2}
    assert lines("edit", "conflicts") == []


def test_list_conflicts_are_listed_also_after_a_rebuild_and_can_be_settled(survey, rig):
    survey.add(Species(name="Orchid", sensitive=True, family="Orchidaceae"))
    rig.add(Species(name="Orchid", sensitive=False))
    exchange(survey, rig)
    survey.rebuild()
    assert "yes  [holds for now]" in run("edit", "conflicts").stdout
    keep("no")
    (orchid,) = survey.journal.latest(Species).values()
    assert (orchid.sensitive, orchid.family) == (False, "Orchidaceae")

    survey.add(Plot(site="Dommel", name="1", order=1, latitude=51, longitude=5))
    rig.add(Plot(site="Dommel", name="1", order=2, latitude=52, longitude=6))
    exchange(survey, rig)
    keep("52.0, 6.0")
    assert lines("plots", "list")[0]["latitude"] == 52
    assert lines("status")[0]["conflicts"] == 0


def shown():
    (row,) = lines("frames")
    return row["plot"], row["area_m2"], row["fcus"]


@pytest.mark.parametrize("format_1", [True, False])
def test_a_photo_logged_twice_keeps_each_count_with_its_own_area(survey, rig, format_1):
    for copy, plot, area_m2, daisies in [(survey, "1", 1, 2), (rig, "2", 4, 9)]:
        frame = log(copy, b"1", plot=plot, area_m2=area_m2, device=f"rig-{plot}")
        footprint = {} if format_1 else {"area_m2": area_m2}
        copy.add(count_entry(frame, {"daisy": daisies}, **footprint))
    exchange(survey, rig)
    assert shown() in [("1", 1, 2), ("2", 4, 9)]
    keep("rig-2")
    assert shown() == ("2", 4, 9)
    assert lines("edit", "conflicts") == []
    run("edit", "undo")
    keep("rig-1")
    assert shown() == ("1", 1, 2)


def test_a_frame_counted_only_on_another_footprint_waits_for_a_recount(survey, rig):
    frame = log(survey, b"1", device="first", quadrat=((0, 0), (0.5, 0), (0.5, 1)))
    log(rig, b"1", {"daisy": 9}, device="second")
    Edit(rig, "ben").review(rig.existing(frame))
    exchange(survey, rig)
    keep("first")
    assert survey.existing(frame).status == "waiting"
    assert lacking_count(survey, Scope(), MODEL_ID) == [(frame, ".jpg")]


def test_a_bare_undo_spares_other_peoples_and_other_copies_edits(survey, rig, frame):
    own = run("edit", "void", "last").stdout.split()[-1]
    run("edit", "shift", "last", "--add", "1h", "--by", "Anna")
    exchange(survey, rig)
    Edit(rig, getpass.getuser()).move(rig.existing(frame), "Dommel", "7")
    exchange(survey, rig)
    assert own in run("edit", "undo").stdout
    assert "no edit left" in run("edit", "undo", status=1).stderr
    run("edit", "undo", "--by", "Anna")
    assert standing(survey, frame)[:3] == ("7", NOON, None)


def test_a_bare_undo_takes_back_a_retake_at_the_rig(survey, rig, frame):
    Edit(rig, "rig").rule(rig.existing(frame), "retaken", by=log(rig, b"2"))
    run("edit", "undo", "--data", rig.folder)
    assert rig.existing(frame).left_out is None


def test_the_log_says_what_each_edit_did_to_which_frame(survey, frame):
    run("edit", "move", "last", "--to-plot", 7)
    assert f"frame {frame[:12]}: moved it to Dommel / 7" in run("edit", "log").stdout
    assert lines("edit", "log")[0]["changes"] == [
        {"frame_id": frame, "change": "moved it to Dommel / 7"}
    ]
