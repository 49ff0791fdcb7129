"""`survey doctor` and `survey check`."""

import shutil
from types import SimpleNamespace

import pytest

from helpers import lines, log, run, write_meadow
from survey.records.folder import sha256
from survey.rig import cameras
from survey.rig.cameras.base import CameraError
from survey.rig.lock import capture_lock
from survey.rig.shots import file_shot


@pytest.fixture(autouse=True)
def rig_without_gps(survey, monkeypatch):
    monkeypatch.setenv("SURVEY_DATA", str(survey.folder))
    run("rig", "set", "gpsd", "")


@pytest.fixture
def photo(tmp_path):
    return write_meadow(tmp_path / "a.jpg", {"daisy": 2})


def doctor(status):
    return {
        line["name"]: line
        for line in lines(
            "doctor", "--source", "usb", "--backend", "cpu", status=status
        )
    }


def test_doctor_passes_a_working_rig_and_says_how_to_mend_each_warning(
    photo, monkeypatch
):
    camera = SimpleNamespace(shoot=lambda: file_shot(photo), close=lambda: None)
    monkeypatch.setitem(cameras.OPENERS, "usb", lambda _: camera)
    checks = doctor(status=0)
    assert list(checks) == ["camera", "fix", "clock", "back end", "model", "room"]
    assert (checks["camera"]["detail"], checks["fix"]["state"]) == (
        "usb, 960×640",
        "warning",
    )
    assert all(check["mend"] for check in checks.values() if check["state"] != "ok")


def test_doctor_fails_a_missing_camera_and_a_full_disk(tmp_path, monkeypatch):
    def unplugged(_):
        raise CameraError("unplugged")

    usage = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setitem(cameras.OPENERS, "usb", unplugged)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert [
        name for name, check in doctor(status=1).items() if check["state"] == "failed"
    ] == ["camera", "room"]
    assert "usb: unplugged" in run("doctor", "--source", "usb", status=1).stdout


@pytest.mark.parametrize(
    "spoil", [lambda path: path.write_bytes(b"rot"), lambda path: path.unlink()]
)
def test_check_names_a_damaged_or_missing_photo_and_a_good_copy_mends_it(
    survey, photo, spoil
):
    frame_id = log(survey, photo.read_bytes(), {"daisy": 2})
    spoil(survey.photo_path(frame_id, ".jpg"))
    assert frame_id in run("check", status=1).stderr
    run("capture", "--source", photo)
    assert lines("check")[0]["verified"] == 1


def test_check_takes_in_an_unlogged_photo_but_not_while_capture_runs(survey, photo):
    frame_id = sha256(photo.read_bytes())
    survey.store_photo(frame_id, ".jpg", photo.read_bytes())
    (partial := survey.photo_path(frame_id, ".jpg").with_name(".1.partial")).touch()
    with capture_lock(survey.folder):
        assert "not taken in" in run("check", status=1).stderr
    assert partial.exists()
    assert lines("check")[0]["recovered"] == survey.waiting() == [frame_id]
    assert not partial.exists()
    assert lines("check")[0]["recovered"] == []


def test_check_finds_a_damaged_journal_row(survey):
    log(survey, b"a")
    survey.db.execute(
        "INSERT INTO journal (writer, seq, clock, kind, key, body) VALUES ('w', 1, 9, 'frame', 'k', '{}')"
    )
    assert "is damaged" in run("check", status=1).stderr
