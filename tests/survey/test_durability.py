"""What is acknowledged survives kills, power cuts and a full disk."""

import errno
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import lines, log, run, write_meadow
from survey.cli.terminal import Terminal
from survey.rig.lock import capture_lock


@pytest.fixture
def photo(tmp_path):
    return write_meadow(tmp_path / "photos/a.jpg", {"daisy": 2})


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_kills_at_random_moments_lose_and_double_nothing():
    script = Path(__file__).parents[2] / "benchmarks/kills.py"
    result = subprocess.run(
        [sys.executable, script, "--kills", "5"],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    assert "None was lost" in result.stdout


def test_counting_resumes_with_the_frames_left_waiting(survey, photo, tmp_path):
    left = log(
        survey,
        write_meadow(tmp_path / "b.jpg", {"tulip": 3}, 1).read_bytes(),
        width=960,
        height=640,
    )
    run("capture", "--source", photo, "--data", survey.folder)
    assert survey.existing(left).counts == {"unknown flower": 3}


def test_photo_name_and_row_are_synced_in_order_before_the_acknowledgement(
    survey, photo, monkeypatch
):
    events = []
    fsync = os.fsync
    rename = Path.replace

    def note(event):
        """Note an event, with the frames that another connection sees committed."""
        events.append((event, survey.db.value("SELECT count(*) FROM frames")))

    def noting_fsync(descriptor):
        fsync(descriptor)
        info = os.fstat(descriptor)
        note(
            ("sync folder", info.st_ino)
            if stat.S_ISDIR(info.st_mode)
            else ("sync photo", info.st_size)
        )

    def acknowledge(terminal, saved):
        note(
            (
                "acknowledge",
                "synchronous",
                terminal.survey.db.value("PRAGMA synchronous"),
            )
        )

    monkeypatch.setattr(os, "fsync", noting_fsync)
    monkeypatch.setattr(
        Path, "replace", lambda path, target: (rename(path, target), note("rename"))
    )
    monkeypatch.setattr(Terminal, "saved", acknowledge)
    run("capture", "--source", photo, "--data", survey.folder)
    (stored,) = survey.folder.glob("photos/*/*.jpg")
    shelf, photos, root = (
        (("sync folder", folder.stat().st_ino), 0) for folder in stored.parents[:3]
    )
    full = 2  # SQLite syncs its log at each commit.
    assert events == [
        root,
        photos,
        (("sync photo", photo.stat().st_size), 0),
        ("rename", 0),
        shelf,
        (("acknowledge", "synchronous", full), 1),
    ]


def test_a_nearly_full_disk_warns_then_refuses_photos_but_still_takes_edits(
    survey, photo, tmp_path, monkeypatch
):
    data = ("--data", survey.folder)
    usage = shutil.disk_usage(tmp_path)._replace(total=100 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=17 << 20))
    assert "room for about" in run("capture", "--source", photo, *data).stderr
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=16 << 20))
    refusal = run(
        "capture", "--source", write_meadow(tmp_path / "b.jpg", {}, 1), *data, status=1
    ).stderr
    assert "is full, so the photo was NOT saved" in refusal
    run("edit", "void", "last", *data)
    assert lines("check", *data)[0]["verified"] == 1


def test_a_failing_write_is_not_acknowledged_and_leaves_no_part(
    survey, photo, monkeypatch
):
    def fail(descriptor):
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fsync", fail)
    assert (
        "a.jpg was NOT saved"
        in run("capture", "--source", photo, "--data", survey.folder, status=1).stderr
    )
    assert not lines("frames", "--data", survey.folder)
    assert not list(survey.folder.glob("photos/*/*"))


def test_on_a_real_disk_that_fills_up_all_that_was_saved_is_counted(small_disk, photo):
    for number in range(1, 6):
        photo.with_stem(str(number)).write_bytes(
            photo.read_bytes() + bytes(1_000_000 + number)
        )
    assert (
        "is full"
        in run(
            "capture", "--source", photo.parent, "--data", small_disk, status=1
        ).stderr
    )
    (status,) = lines("status", "--data", small_disk)
    assert (
        0
        < status["counted"]
        == status["frames"]
        == lines("check", "--data", small_disk)[0]["verified"]
        < 6
    )


def test_a_second_capture_on_one_folder_is_refused_until_the_first_ends(survey, photo):
    with capture_lock(survey.folder):
        refusal = run(
            "capture", "--source", photo, "--data", survey.folder, status=1
        ).stderr
    assert "another `survey capture` is running" in refusal
    assert not lines("capture", "--source", photo, "--data", survey.folder)[0][
        "already_logged"
    ]
