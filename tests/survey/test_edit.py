"""`survey frames` and `survey edit`."""

import pytest

from helpers import lines, log, run


@pytest.fixture(autouse=True)
def ids(survey, monkeypatch):
    monkeypatch.setenv("SURVEY_DATA", str(survey.folder))
    return [
        log(survey, b"a", {"daisy": 2}),
        log(survey, b"b", {"daisy": 3}, doubts=("blurred",)),
        log(survey, b"c", {}, plot="2"),
    ]


def column(name, *arguments):
    return [line[name] for line in lines("frames", *arguments)]


def test_frames_are_listed_by_place_and_day():
    assert column("fcus") == [2, 3, 0]
    assert column("fcus", "--site", "dommel", "--plot", 2) == [0]
    assert column("fcus", "--from", "2026-06-02") == []
    assert "doubtful" in run("frames").stdout
    assert "has no plot 9" in run("frames", "--plot", 9, status=1).stderr


def test_edits_are_undone_one_by_one_latest_first(ids):
    run("edit", "move", "--plot", 1, "--to-plot", 7)
    run("edit", "move", ids[0][:6], "--to-site", "Heath", "--to-plot", "A")
    assert (column("site"), column("plot")) == (
        ["Heath", "Dommel", "Dommel"],
        ["A", "7", "2"],
    )
    run("edit", "undo")
    assert column("plot") == ["7", "7", "2"]
    run("edit", "undo")
    assert column("plot") == ["1", "1", "2"]
    assert "no edit left" in run("edit", "undo", status=1).stderr


def test_an_earlier_edit_is_undone_by_its_name():
    batch = run("edit", "void", "last", "--by", "Anna").stdout.split()[-1]
    run("edit", "accept", "--plot", 1)
    assert column("left_out") == [None, None, "voided"]
    assert [lines("edit", "log")[0][key] for key in ("edit", "author")] == [
        batch,
        "Anna",
    ]
    run("edit", "undo", batch)
    assert column("left_out") == [None] * 3


@pytest.mark.parametrize(
    "how",
    [
        ["--add=-1d1h30m"],
        ["--was", "2026-06-01 11:00:00", "--really", "2026-05-31 09:30:00"],
    ],
)
def test_shift_mends_a_wrong_clock(how):
    run("edit", "shift", "last", *how)
    assert [taken[:16] for taken in column("taken")[1:]] == [
        "2026-06-01T12:00",
        "2026-05-31T10:30",
    ]


def test_a_shift_off_the_calendar_is_refused():
    assert (
        "calendar"
        in run(
            "edit",
            "shift",
            "last",
            "--was",
            "9000-01-01",
            "--really",
            "1000-01-01",
            status=1,
        ).stderr
    )


def test_accept_reports_only_the_frames_that_it_changed():
    assert "Changed 1 frame" in run("edit", "accept", "--site", "Dommel").stdout
    assert run("edit", "accept", "--site", "Dommel").stdout == "Changed 0 frame(s).\n"


def test_an_edit_that_fails_for_one_frame_changes_none(ids):
    assert "in the totals already" in run("edit", "accept", *ids, status=1).stderr
    assert column("left_out") == [None, "doubtful", None]


def test_an_edit_that_chooses_no_frames_does_not_mean_all():
    run("edit", "void", status=2)
    assert "voided" not in column("left_out")
