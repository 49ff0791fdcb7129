"""Backups stay sound, a damaged database is salvaged, and a bad disk can be read."""

import gc
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest

from helpers import lines, log, run, write_meadow
from survey.errors import Unwritable
from survey.records.entries import Plot
from survey.records.folder import SurveyFolder
from survey.records.pages import PAGE_BYTES
from survey.records.tokens import Holder, holder_of, issue_token

FRAMES = 24
RELEASED = min(Path(__file__).parents[1].glob("fixtures/stored-*.zip"))


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    return write_meadow(tmp_path_factory.mktemp("photo") / "a.jpg", {}).read_bytes()


@pytest.fixture
def folder(survey, photo):
    """This closed survey's journal has many pages, and a row that overflows one."""
    for number in range(FRAMES):
        flowers = 400 if number == 3 else 10
        log(survey, photo + bytes(number), {"poppy": flowers}, width=960, height=640)
    survey.db.close()
    return survey.folder


def query(folder, sql):
    with closing(sqlite3.connect(folder / "survey.db")) as db:
        return db.execute(sql).fetchall()


def journal(folder):
    return query(folder, "SELECT * FROM journal")


def root_page(folder, name):
    return query(folder, f"SELECT rootpage FROM sqlite_master WHERE name = '{name}'")[
        0
    ][0]


def journal_leaves(folder):
    """Return the numbers of the journal's leaf pages that hold a frame's row."""
    data = (folder / "survey.db").read_bytes()
    pages = [data[at : at + PAGE_BYTES] for at in range(0, len(data), PAGE_BYTES)]
    return [
        number
        for number, page in enumerate(pages, 1)
        if page[0] == 0x0D and b'"area_basis"' in page
    ]


def zero_page(folder, number):
    gc.collect()  # This closes the connections that earlier commands left.
    with (folder / "survey.db").open("r+b") as file:
        file.seek((number - 1) * PAGE_BYTES)
        file.write(bytes(PAGE_BYTES))


def rebuild(folder, status=0):
    return run("check", "--rebuild", "--data", folder, status=status).stderr


def plots_of_frames(folder):
    return [frame["plot"] for frame in lines("frames", "--data", folder)]


def sync_by_stick(rig, hub, stick):
    stick.mkdir(exist_ok=True)
    for _ in range(2):
        run("sync", stick, "--data", rig)
        run("sync", "--collect", stick, "--data", hub)


def test_a_damaged_database_never_replaces_a_sound_backup(folder, tmp_path):
    backup = tmp_path / "backup"
    run("backup", backup, "--data", folder)
    before = (backup / "survey.db").read_bytes()
    zero_page(folder, journal_leaves(folder)[1])
    refusal = run("backup", backup, "--data", folder, status=1).stderr
    assert "is left as it was" in refusal and "check --rebuild" in refusal
    assert (backup / "survey.db").read_bytes() == before


def test_the_previous_backup_is_kept_and_can_be_restored(folder, tmp_path):
    backup = tmp_path / "backup"
    run("backup", backup, "--data", folder)
    before = journal(folder)
    run("edit", "void", "last", "--data", folder)
    run("backup", backup, "--data", folder)
    assert journal(backup) == journal(folder) != before
    (backup / "survey.db.previous").replace(backup / "survey.db")
    assert journal(backup) == before


@pytest.mark.parametrize("page", [1, 3])
def test_a_backup_mends_its_own_damaged_photos_and_database(folder, tmp_path, page):
    backup = tmp_path / "backup"
    for _ in range(2):
        run("backup", backup, "--data", folder)
    previous = (backup / "survey.db.previous").read_bytes()
    rotten = next(backup.glob("photos/*/*"))
    rotten.write_bytes(bytes(rotten.stat().st_size))
    zero_page(backup, page)
    run("backup", backup, "--data", folder)
    assert lines("check", "--data", backup)[0]["verified"] == FRAMES
    assert (backup / "survey.db.previous").read_bytes() == previous


@pytest.mark.parametrize(
    "name", ["frames", "frame_counts", "frames_by_day", "journal_by_key", "journal"]
)
def test_damage_to_anything_but_the_rows_themselves_loses_nothing(folder, name):
    token = issue_token(SurveyFolder(folder), Holder("rig-1", "rig"))
    rows = journal(folder)
    zero_page(folder, root_page(folder, name))
    damaged = (folder / "survey.db").read_bytes()
    assert "check --rebuild" in run("check", "--data", folder, status=1).stderr
    assert "Nothing was lost" in rebuild(folder)
    assert journal(folder) == rows
    assert (folder / "survey.db.damaged-1").read_bytes() == damaged
    survey = SurveyFolder(folder)
    assert holder_of(survey, token)
    log(survey, b"a new shot")
    assert lines("check", "--data", folder)[0]["verified"] == FRAMES + 1


def test_a_damaged_folder_of_the_released_format_is_salvaged_whole(tmp_path):
    shutil.unpack_archive(RELEASED, tmp_path)
    folder = tmp_path / "data"
    rows = journal(folder)
    zero_page(folder, root_page(folder, "frames"))
    assert "Nothing was lost" in rebuild(folder)
    assert journal(folder) == rows


def test_a_command_that_meets_damage_names_the_way_out(folder):
    zero_page(folder, root_page(folder, "frames"))
    assert "check --rebuild" in run("frames", "--data", folder, status=1).stderr


def test_a_shot_that_meets_damage_says_so_and_is_taken_in_later(folder, tmp_path):
    zero_page(folder, root_page(folder, "frame_counts"))
    shot = write_meadow(tmp_path / "b.jpg", {}, seed=1)
    refusal = run("capture", "--source", shot, "--data", folder, status=1).stderr
    assert "NOT saved" in refusal and "check --rebuild" in refusal
    rebuild(folder)
    assert len(plots_of_frames(folder)) == FRAMES + 1


def test_a_damaged_schema_loses_no_record(folder):
    rows = journal(folder)
    path = folder / "survey.db"
    path.write_bytes(path.read_bytes().replace(b"(plot_id, day)", b"(plot_id, \xe4ay)"))
    assert "Nothing was lost" in rebuild(folder)
    assert journal(folder) == rows


def test_the_journal_and_its_last_commits_outlive_the_first_page(folder, tmp_path):
    running = SurveyFolder(folder)
    running.add(Plot(site="Heath", name="only in the write-ahead log"))
    rows = journal(folder)
    crashed = shutil.copytree(folder, tmp_path / "crashed")
    zero_page(crashed, 1)
    rebuild(crashed, status=1)
    assert journal(crashed) == rows
    assert plots_of_frames(crashed) == ["1"] * FRAMES


def test_a_file_that_is_cut_short_keeps_its_earlier_rows(folder):
    rows = journal(folder)
    with (folder / "survey.db").open("r+b") as file:
        file.truncate((journal_leaves(folder)[-1] - 1) * PAGE_BYTES + 100)
    assert "Lost:" in rebuild(folder, status=1)
    assert journal(folder)[:30] == rows[:30]
    assert lines("check", "--data", folder)[0]["verified"] == FRAMES


def test_a_lost_journal_page_is_named_and_costs_only_its_own_rows(folder):
    rows = journal(folder)
    zero_page(folder, journal_leaves(folder)[2])
    said = rebuild(folder, status=1)
    lost = set(rows) - set(journal(folder))
    lost_frames = [key for *_, kind, key, _ in lost if kind == "frame"]
    assert 0 < len(lost) < 12
    assert f"Lost: {len(lost_frames)} record(s) of kind frame" in said
    assert all(frame_id[:12] in said for frame_id in lost_frames)
    assert plots_of_frames(folder).count("unassigned") == len(lost_frames)


def test_a_hub_that_is_running_sees_the_salvaged_database(folder):
    zero_page(folder, root_page(folder, "frames"))
    running = SurveyFolder(folder)
    rebuild(folder)
    log(running, b"a new shot")
    assert lines("check", "--data", folder)[0]["verified"] == FRAMES + 1


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_lost_database_beside_photos_is_not_an_empty_survey(folder, spoil):
    spoil(folder / "survey.db")
    for command in (["check"], ["status"], ["capture", "--source", "demo"]):
        refusal = run(*command, "--data", folder, status=1).stderr
        assert "survey.db is empty or missing" in refusal
    assert "Lost: every record" in rebuild(folder, status=1)
    assert plots_of_frames(folder) == ["unassigned"] * FRAMES


@pytest.mark.parametrize("side", ["rig", "hub"])
@pytest.mark.parametrize("damage", ["one page", "all"])
def test_after_a_salvage_and_a_sync_the_hub_has_what_it_had(
    folder, tmp_path, side, damage
):
    hub = tmp_path / "hub"
    sync_by_stick(folder, hub, tmp_path / "stick")
    before = lines("frames", "--data", hub)
    damaged = folder if side == "rig" else hub
    gc.collect()
    if damage == "all":
        (damaged / "survey.db").write_bytes(b"")
    else:
        zero_page(damaged, journal_leaves(damaged)[-1])
    said = rebuild(damaged, status=1)
    if (side, damage) == ("hub", "all"):
        assert "--join" in said
        run("sync", "--collect", "--join", tmp_path / "stick", "--data", hub)
    sync_by_stick(folder, hub, tmp_path / "stick")
    after = lines("frames", "--data", hub)
    assert sorted(after, key=str) == sorted(before, key=str)


def make_read_only(disk):
    gc.collect()
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)


def fill(disk):
    gc.collect()
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(PAGE_BYTES))


BAD_DISKS = pytest.mark.parametrize(
    ("spoil", "cause"), [(make_read_only, "read-only"), (fill, "disk is full")]
)


@BAD_DISKS
@pytest.mark.parametrize("origin", ["closed", "crashed", "released"])
def test_a_survey_on_a_bad_disk_is_read_whole_and_backed_up(
    folder, small_disk, tmp_path, spoil, cause, origin, caplog
):
    if origin == "released":
        shutil.unpack_archive(RELEASED, tmp_path / "released")
        folder = tmp_path / "released/data"
    if origin == "crashed":
        running = SurveyFolder(folder)
        log(running, b"only in the write-ahead log", {"poppy": 1})
    data = small_disk / "data"
    shutil.copytree(folder, data, ignore=shutil.ignore_patterns("*-shm"))
    spoil(small_disk)

    report = run("report", "--format", "csv", "--data", folder).stdout
    frames = len(plots_of_frames(folder))
    assert lines("status", "--data", data)[0]["frames"] == frames
    assert cause in caplog.text
    assert run("report", "--format", "csv", "--data", data).stdout == report
    run("report", "-o", tmp_path / "report.html", "--data", data)
    assert lines("check", "--data", data)[0]["verified"] == frames
    run("backup", tmp_path / "backup", "--data", data)
    assert (
        run("report", "--format", "csv", "--data", tmp_path / "backup").stdout == report
    )
    assert cause in run("edit", "void", "last", "--data", data, status=1).stderr


def test_an_open_survey_can_be_changed_again_once_there_is_room(folder, small_disk):
    data = shutil.copytree(folder, small_disk / "data")
    fill(small_disk)
    survey = SurveyFolder(data)
    with pytest.raises(Unwritable, match="disk is full"):
        survey.add(Plot(site="Heath", name="2"))
    (small_disk / "filler").unlink()
    survey.add(Plot(site="Heath", name="2"))
    assert len(journal(data)) == len(journal(folder)) + 1


@BAD_DISKS
def test_a_backup_to_a_bad_disk_names_the_cause_and_keeps_the_last_one(
    folder, small_disk, spoil, cause
):
    run("backup", small_disk, "--data", folder)
    before = (small_disk / "survey.db").read_bytes()
    spoil(small_disk)
    assert cause in run("backup", small_disk, "--data", folder, status=1).stderr
    assert (small_disk / "survey.db").read_bytes() == before


def test_a_backup_is_never_put_beside_a_stale_write_ahead_log(survey, tmp_path):
    log(survey, b"1", {"poppy": 1})
    backup = tmp_path / "backup"
    backup.mkdir()
    stale = Path(shutil.copy(survey.folder / "survey.db-wal", backup))
    log(survey, b"2", {"poppy": 1})
    refusal = run("backup", backup, "--data", survey.folder, status=1).stderr
    assert "survey.db-wal" in refusal
    assert list(backup.iterdir()) == [stale]
