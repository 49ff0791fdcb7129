import random
import shutil
import sqlite3
from datetime import timedelta

import pytest

from helpers import MODEL_ID, NOON, box, count_entry, fix_flower, frame_entry, log
from survey.errors import SurveyError
from survey.records import browsing
from survey.records.corrections import Edit
from survey.records.entries import ModelEntry, Plot
from survey.records.folder import SurveyFolder
from survey.records.journal import JournalRow
from survey.records.status import read_status

NEWER = "b" * 64


def rows(survey):
    return [
        JournalRow(*row)
        for row in survey.db.execute(
            "SELECT writer, seq, clock, kind, key, body FROM journal"
        )
    ]


def derived(survey):
    return [
        [
            tuple(row)
            for row in survey.db.execute(f"SELECT * FROM {table} ORDER BY 1, 2")
        ]
        for table in ("frames", "frame_counts", "conflicts")
    ]


def clone(survey, folder):
    survey.db.close()
    return SurveyFolder(shutil.copytree(survey.folder, folder))


def model(model_id, trial_only=False):
    return ModelEntry(id=model_id, name="m", species=("daisy",), trial_only=trial_only)


def test_commits_are_synced_and_use_the_write_ahead_log(survey):
    assert survey.db.value("PRAGMA journal_mode") == "wal"
    assert survey.db.value("PRAGMA synchronous") == 2


def test_a_zero_count_and_a_frame_not_assessed_never_mix(survey):
    empty = log(survey, b"1", {})
    broken = log(survey, b"2")
    log(survey, b"3")
    survey.add(count_entry(broken, {}, reason="too coarse"))
    status = read_status(survey.db)
    assert status.frames == 3
    assert status.counted == 1
    assert status.not_assessed == 1
    assert status.waiting == 1
    assert survey.frame(empty).status == "counted"
    assert survey.frame(broken).reason == "too coarse"


def test_places_that_differ_in_case_or_spacing_are_one(survey):
    log(survey, b"1", site="De Dommel", plot="A 1")
    log(survey, b"2", site=" de  dommel", plot="a 1")
    assert [
        (plot.site, plot.name) for plot in survey.journal.latest(Plot).values()
    ] == [("De Dommel", "A 1")]
    assert survey.db.value("SELECT count(DISTINCT plot_id) FROM frames") == 1


def test_corrections_to_flowers_survive_a_recount_without_doubling(survey):
    frame = log(survey, b"1", {"daisy": 3})
    fix_flower(survey, frame, box(0), box(0), "tulip")
    fix_flower(survey, frame, box(1), box(1), None)
    fix_flower(survey, frame, None, box(3), "rose")
    assert survey.frame(frame).counts == {"daisy": 1, "tulip": 1, "rose": 1}
    survey.add(count_entry(frame, {"daisy": 5}, shift=9, model_id=NEWER))
    assert survey.frame(frame).counts == {"daisy": 2, "tulip": 1, "rose": 1}


def test_a_flower_fixed_before_and_after_a_recount_keeps_the_later_fix(survey):
    frame = log(survey, b"1", {"daisy": 1})
    fix_flower(survey, frame, box(0), box(0), "rose")
    survey.add(count_entry(frame, {"daisy": 1}, shift=3, model_id=NEWER))
    fix_flower(survey, frame, box(0, 3), box(0, 3), "tulip")
    assert survey.frame(frame).counts == {"tulip": 1}


def test_a_named_flower_stays_when_a_recount_misses_it(survey):
    frame = log(survey, b"1", {"daisy": 2})
    fix_flower(survey, frame, box(0), box(0), "rose")
    survey.add(count_entry(frame, {}, model_id=NEWER))
    assert survey.frame(frame).counts == {"rose": 1}


def test_local_state_keeps_its_stored_names_and_json(survey):
    assert survey.local.plot is None
    log(survey, b"12345")
    survey.local.plot = ("Dommel", "7")
    survey.local.last_frame = "f"
    survey.local.served_at = "u"
    survey.local.hub_model = "m"
    assert dict(survey.db.execute("SELECT * FROM local").fetchall()) == {
        "demo": "false",
        "photo_bytes": "5",
        "plot": '["Dommel", "7"]',
        "last_frame": '"f"',
        "served_at": '"u"',
        "hub_model": '"m"',
    }
    assert SurveyFolder(survey.folder).local.plot == ("Dommel", "7")


def test_a_missed_flower_added_over_its_neighbour_leaves_the_neighbour(survey):
    frame = log(survey, b"1", {"daisy": 1})
    fix_flower(survey, frame, None, box(0, shift=20), "daisy")
    assert survey.frame(frame).counts == {"daisy": 2}
    fix_flower(survey, frame, box(0, shift=20), box(0, shift=20), None)
    assert [flower.box for flower in survey.frame(frame).flowers] == [box(0)]


def test_a_reviewed_frames_boxes_are_final(survey):
    frame = log(survey, b"1", {"daisy": 2})
    Edit(survey, "ana").review(survey.frame(frame))
    survey.add(count_entry(frame, {"rose": 9}, model_id=NEWER))
    assert survey.frame(frame).counts == {"daisy": 2}


def test_a_correction_names_what_it_supersedes_and_is_undone_by_another_row(survey):
    frame = log(survey, b"1", {})
    first = Edit(survey, "ana")
    second = Edit(survey, "ben")
    first.move(survey.frame(frame), "Dommel", "2")
    second.move(survey.frame(frame), "Dommel", "3")
    *_, earlier, later = survey.frame(frame).history
    assert later.entry.supersedes == earlier.stamp
    before = rows(survey)
    Edit(survey, "ben").undo(second.batch)
    assert survey.frame(frame).plot == "2"
    assert rows(survey)[:-1] == before


def test_starter_counts_are_never_current_once_a_real_model_is_installed(survey):
    frame = log(survey, b"1")
    survey.add(
        model(MODEL_ID, trial_only=True),
        count_entry(frame, {"daisy": 4}, trial_only=True),
    )
    assert survey.waiting() == []
    survey.add(model(NEWER), model(MODEL_ID, trial_only=True))
    assert survey.waiting() == [frame]
    assert survey.frame(frame).counts == {}
    assert derived(survey)[1] == []


def test_the_current_models_count_outranks_a_later_one_from_an_older_model(survey):
    frame = log(survey, b"1")
    survey.add(
        model(NEWER),
        count_entry(frame, {"daisy": 4}, model_id=NEWER),
        count_entry(frame, {"daisy": 1}),
    )
    assert survey.frame(frame).counts == {"daisy": 4}


def test_cloned_folders_cannot_collide_and_agree_whatever_order_rows_arrive_in(
    survey, tmp_path
):
    frame = log(survey, b"1", {"daisy": 2})
    twin = clone(survey, tmp_path / "twin")
    for copy, name in ((survey, "rose"), (twin, "tulip")):
        log(copy, name.encode(), {name: 1})
        fix_flower(copy, frame, box(0), box(0), name)
        Edit(copy, name).retime(copy.frame(frame), NOON + timedelta(days=len(name)))
    everything = rows(survey) + rows(twin)
    results = []
    for seed in range(4):
        random.Random(seed).shuffle(everything)
        hub = SurveyFolder(tmp_path / f"hub{seed}", create=True)
        for row in everything:
            hub.receive([row])
        results.append(derived(hub))
    hub.rebuild()
    assert all(result == derived(hub) for result in results)
    assert read_status(hub.db).frames == 3
    assert sum(hub.frame(frame).counts.values()) == 2


def test_demo_frames_and_real_ones_never_share_a_folder(survey):
    log(survey, b"1")
    with pytest.raises(SurveyError, match="holds real frames"):
        log(survey, b"2", demo=True)
    assert read_status(survey.db).frames == 1


def test_a_folder_from_a_newer_release_is_refused_untouched(survey):
    survey.db.close()
    with sqlite3.connect(survey.db.path) as connection:
        connection.execute("PRAGMA user_version = 99")
    connection.close()
    before = {path: path.read_bytes() for path in survey.folder.iterdir()}
    with pytest.raises(SurveyError, match="newer release"):
        SurveyFolder(survey.folder)
    assert {path: path.read_bytes() for path in survey.folder.iterdir()} == before


def test_a_failed_recount_keeps_a_real_count_but_not_the_starters(
    survey,
):
    real = log(survey, b"1", {"daisy": 2})
    trial = log(survey, b"2")
    survey.add(count_entry(trial, {"daisy": 2}, trial_only=True), model(NEWER))
    survey.add(
        *(
            count_entry(frame, {}, model_id=NEWER, reason="too coarse")
            for frame in (real, trial)
        )
    )
    assert survey.frame(real).counts == {"daisy": 2}
    assert survey.frame(real).count.model_id == MODEL_ID
    assert survey.frame(trial).status == "not_assessed"


@pytest.mark.parametrize("shift", [0, 3])
@pytest.mark.parametrize("order", [1, -1])
def test_a_box_deleted_and_drawn_again_is_one_flower(survey, order, shift):
    frame = log(survey, b"1", {"daisy": 1})
    for fix in [(box(0), box(0), None), (None, box(0, shift), "rose")][::order]:
        fix_flower(survey, frame, *fix)
    assert survey.frame(frame).counts == {"rose": 1}
    survey.add(count_entry(frame, {"daisy": 1}, shift=2, model_id=NEWER))
    assert survey.frame(frame).counts == {"rose": 1}


def test_flowers_added_in_one_spot_and_moved_away_all_stay(survey):
    frame = log(survey, b"1", {})
    for number in (1, 2, 3):
        fix_flower(survey, frame, None, box(0), "rose")
        fix_flower(
            survey,
            frame,
            box(0),
            box(number),
            "rose",
        )
    assert [flower.box for flower in survey.frame(frame).flowers] == [
        box(1),
        box(2),
        box(3),
    ]


@pytest.mark.parametrize("recounted", [False, True])
def test_a_missed_flower_marked_on_two_copies_is_one_flower(
    survey, tmp_path, recounted
):
    frame = log(survey, b"1", {})
    twin = clone(survey, tmp_path / "twin")
    fix_flower(survey, frame, None, box(0), "rose")
    if recounted:
        twin.add(count_entry(frame, {"daisy": 1}, shift=3, model_id=NEWER))
    fix_flower(twin, frame, box(0, 3) if recounted else None, box(0, 3), "rose")
    survey.receive(rows(twin))
    assert survey.frame(frame).counts == {"rose": 1}


def test_undoing_a_review_does_not_double_a_flower_corrected_before_and_after_it(
    survey,
):
    frame = log(survey, b"1", {"daisy": 1})
    review = Edit(survey, "ana")
    fix_flower(survey, frame, box(0), box(0, 20), "rose")
    review.review(survey.frame(frame))
    fix_flower(survey, frame, box(0, 20), box(0, 20), "tulip")
    Edit(survey, "ana").undo(review.batch)
    assert survey.frame(frame).counts == {"tulip": 1}
    with pytest.raises(SurveyError, match="no edit"):
        Edit(survey, "ana").undo(review.batch)


def steps(survey, action):
    """Count SQLite's instructions, which unlike seconds do not depend on the load."""
    taken = []
    survey.db.connection.set_progress_handler(lambda: taken.append(1), 1)
    action()
    survey.db.connection.set_progress_handler(None, 1)
    return len(taken)


def test_undo_queue_and_grid_stay_quick_among_many_edits_and_freed_photos(
    survey,
):
    frame = log(survey, b"1", {"daisy": 1})

    def work():
        edit = Edit(survey, "ana")
        other = log(survey, edit.batch.encode())
        edit.rule(survey.frame(other), "voided")
        actions = [
            lambda: edit.undo(edit.batch),
            lambda: browsing.review_queue(survey, 60),
            lambda: browsing.most_doubtful_frames(survey, "daisy", 12),
        ]
        survey.set_photo_state(other, "freed")
        return [steps(survey, action) for action in actions]

    before = work()
    with survey.db.transaction():
        for entry in (frame_entry(b"other %d" % number) for number in range(200)):
            survey.add(entry, count_entry(entry.frame_id, {"daisy": 1}))
            survey.set_photo_state(entry.frame_id, "freed")
            Edit(survey, "ben").rule(survey.frame(entry.frame_id), "accepted")
    assert all(
        later < earlier + 100 for earlier, later in zip(before, work(), strict=True)
    )
    assert [row["id"] for row in browsing.review_queue(survey, 60)] == [frame]


@pytest.mark.parametrize("few", [0, 100])
def test_queue_and_grid_put_the_least_certain_photo_first(survey, monkeypatch, few):
    monkeypatch.setattr(browsing, "FEW_PHOTOS", few)
    frames = [log(survey, bytes([number])) for number in range(4)]
    for frame, score in zip(frames, (0.3, 0.4, 0.5, 0.6), strict=True):
        survey.add(
            count_entry(frame, {"daisy": 1}).model_copy(
                update={"detections": ((box(0), ((0, score),)),)}
            )
        )
    survey.set_photo_state(frames[0], "freed")
    assert [row["id"] for row in browsing.review_queue(survey, 2)] == frames[1:3]
    assert browsing.most_doubtful_frames(survey, "daisy", 2) == frames[1:3]
