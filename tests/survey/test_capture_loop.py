"""The loop, with a stand-in camera, and what goes wrong around it in the field."""

import io
import json
import subprocess
import sys
import time
from functools import partial
from threading import Event, Thread, Timer
from types import SimpleNamespace

import pytest
from PIL import ImageFilter

from helpers import lines, meadow, run, write_meadow
from survey.errors import SurveyError
from survey.ground.position import Position
from survey.importing.plots import import_plots
from survey.models.file import BUILT_IN, ModelFile
from survey.records.assessing import Assessor
from survey.records.plot_list import plot_named
from survey.rig import cameras, watching, wiring
from survey.rig.cameras.base import CameraError
from survey.rig.counting_queue import CountingQueue
from survey.rig.intake import Intake
from survey.rig.loop import LATE_SHOTS, Rig
from survey.rig.sensors import Sensors
from survey.rig.settings import RigSettings
from survey.rig.shots import Shot, file_shot
from survey.rig.watching import watched_shots

HERE = Position(latitude=51.44, longitude=5.47, accuracy_m=3, source="gpsd")


def jpeg(seed):
    file = io.BytesIO()
    meadow({"daisy": 2}, seed, (480, 320)).image.filter(ImageFilter.SHARPEN).save(
        file, "JPEG", quality=92
    )
    return file.getvalue()


class FakeCamera:
    seed, plugged = 0, True

    def shoot(self):
        if not self.plugged:
            raise CameraError("the camera does not answer")
        self.seed += 1
        return Shot(f"{self.seed}.jpg", jpeg(self.seed))

    def close(self):
        pass


@pytest.fixture
def heard():
    return SimpleNamespace(saved=[], counted=[], notices=[], problems=[])


@pytest.fixture
def rig(survey, heard):
    """Its counting has not been started."""
    listener = SimpleNamespace(
        saved=heard.saved.append,
        counted=lambda saved, state: heard.counted.append(state),
        on_notice=heard.notices.append,
        problem=heard.problems.append,
    )
    queue = CountingQueue(
        survey, ModelFile.load(BUILT_IN), "cpu", None, listener.problem
    )
    intake = Intake(survey, RigSettings(gpsd=""), area_m2=0.02)
    return Rig(
        intake, queue, listener, plot_named(survey, "Dommel", "1"), FakeCamera(), None
    )


def work_through(rig, *work):
    for job in work:
        rig.later(job)
    rig.quit()
    rig.run()


def left_out(survey, heard):
    return [survey.existing(saved.frame.frame_id).left_out for saved in heard.saved]


def test_capture_does_not_wait_for_counting(rig, heard, monkeypatch):
    release, count_frame = Event(), Assessor.count_frame
    monkeypatch.setattr(
        Assessor, "count_frame", lambda *given: release.wait(60) and count_frame(*given)
    )
    rig.queue.start()
    work_through(rig, *[rig.shoot] * 3)
    assert (len(heard.saved), heard.counted) == (3, [])
    release.set()
    rig.queue.finish()
    assert [(state.frame.source, state.counts) for state in heard.counted] == [
        (f"{number}.jpg", {"unknown flower": 2}) for number in (1, 2, 3)
    ]


def test_photos_are_still_saved_when_counting_has_failed(
    rig, heard, survey, monkeypatch
):
    monkeypatch.setattr(Assessor, "count_frame", lambda *_: 1 / 0)
    rig.queue.start()
    rig.shoot()
    rig.queue.join()
    rig.shoot()
    assert "counting has stopped" in heard.problems[0]
    assert len(survey.waiting()) == 2


def test_an_unplugged_camera_is_reported_and_works_again_once_plugged_in(
    rig, heard, monkeypatch
):
    camera = rig.camera
    monkeypatch.setitem(cameras.OPENERS, "usb", lambda _: camera)
    rig.camera = cameras.RigCamera("usb")
    for plugged in (True, False, True):
        camera.plugged = plugged
        work_through(rig, rig.shoot)
    assert heard.problems == ["no photo was taken: the camera does not answer"]
    assert len(heard.saved) == 2


def test_triggers_that_the_camera_cannot_follow_are_reported(rig, heard):
    for _ in range(LATE_SHOTS + 1):
        rig.trigger()
    work_through(rig)
    assert len(heard.saved) == LATE_SHOTS
    assert "skipped" in heard.problems[0]


def test_after_a_gps_dropout_frames_get_a_warning_and_no_stale_position(rig):
    rig.sensors.gpsd.set(HERE)
    assert rig.shoot().frame.position == HERE
    rig.sensors.gpsd.reading = HERE, rig.sensors.gpsd.reading[1] - 60
    saved = rig.shoot()
    assert (saved.frame.position, saved.warnings) == (
        None,
        ("no GPS fix: saved without a position",),
    )


def test_a_clock_that_jumps_to_1970_is_reported_and_the_frames_keep_their_order(
    rig, survey, monkeypatch
):
    monkeypatch.setattr(time, "time", lambda: 1.8e9)
    before = rig.shoot().frame
    monkeypatch.setattr(time, "time", lambda: 100_000.0)
    saved = rig.shoot()
    assert "the clock jumped to 1970" in saved.warnings[0]
    assert (saved.frame.device_time.year, saved.frame.clock_trusted) == (1970, False)
    assert saved.frame.taken >= before.taken
    assert survey.waiting() == [before.frame_id, saved.frame.frame_id]


def test_only_an_explicit_retake_replaces_a_frame_and_it_can_be_undone(
    rig, heard, survey
):
    work_through(rig, rig.shoot, rig.shoot, rig.retake)
    assert left_out(survey, heard) == [None, "retaken", None]
    run("edit", "undo", "--data", survey.folder)
    assert left_out(survey, heard) == [None] * 3


def test_without_a_camera_the_next_photo_to_arrive_is_the_retake(rig, heard, survey):
    rig.camera = None
    first, second, third = (
        partial(rig.take, Shot("a.jpg", jpeg(seed))) for seed in (1, 2, 3)
    )
    work_through(rig, first, rig.retake, second, third)
    assert left_out(survey, heard) == ["retaken", None, None]


def test_a_retake_at_the_next_plot_says_that_it_replaced_nothing(rig, heard, survey):
    work_through(rig, rig.shoot, rig.step_plot, rig.retake)
    assert left_out(survey, heard) == [None, None]
    assert (heard.saved[1].frame.plot, heard.saved[1].warnings[0][:20]) == (
        "2",
        "nothing was replaced",
    )


def test_next_plot_follows_the_list_and_a_distant_plot_gets_a_warning(
    rig, survey, tmp_path
):
    (tmp_path / "plots.csv").write_text(
        "site,plot,lat,lon\nDommel,1,51.4401,5.47\nHeath,A,51.441,5.47\n"
    )
    rig.go_to(import_plots(survey, tmp_path / "plots.csv")[0])
    rig.sensors.gpsd.max_age_s = 600
    rig.sensors.gpsd.set(HERE)
    assert not rig.shoot().warnings
    rig.step_plot()
    saved = rig.shoot()
    assert (saved.frame.site, saved.warnings) == (
        "Heath",
        ("111 m from plot A: is it the right plot?",),
    )


def test_a_watched_folder_waits_until_a_file_is_complete(tmp_path):
    (tmp_path / "a.jpg").write_bytes(jpeg(1)[:9000])
    (tmp_path / "b.jpg").write_bytes(jpeg(2))
    arriving = watched_shots(tmp_path, Sensors(), Event())
    assert next(arriving).photo == jpeg(2)
    (tmp_path / "a.jpg").write_bytes(jpeg(1))
    assert next(arriving).photo == jpeg(1)


def test_a_watched_file_that_stays_incomplete_is_reported_in_the_end(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(watching, "GIVE_UP_S", 0)
    (tmp_path / "a.jpg").touch()
    assert (
        next(watched_shots(tmp_path, Sensors(), Event())).unreadable
        == "the file is empty"
    )


def test_a_watched_photo_refused_for_a_full_disk_goes_to_its_own_plot_once_there_is_room(
    rig, heard, survey, tmp_path, monkeypatch
):
    (inbox := tmp_path / "inbox").mkdir()
    (inbox / "a.jpg").write_bytes(jpeg(1))
    monkeypatch.setattr(wiring, "RETRY_S", 0.05)
    monkeypatch.setattr(
        type(survey), "room_bytes", lambda _: 10**12 if heard.notices else 0
    )
    rig.listener.problem = lambda message: (
        heard.problems.append(message),
        rig.later(rig.step_plot),
    )
    rig.camera, rig.frames_left = None, 1
    give_up = Timer(60, rig.quit)
    give_up.start()
    with wiring.triggering(rig, keys=False, watched=inbox):
        rig.run()
    give_up.cancel()
    assert ["is full" in problem for problem in heard.problems] == [True]
    assert ([saved.frame.plot for saved in heard.saved], rig.plot.name) == (["1"], "2")


def test_a_refused_retake_waits_for_its_card_and_replaces_the_frame_that_it_was_for(
    rig, survey, tmp_path, monkeypatch
):
    for number in range(3):
        (tmp_path / f"{number}.jpg").write_bytes(jpeg(number))
    first, rig.retake_next = rig.take(file_shot(tmp_path / "0.jpg")), True
    with monkeypatch.context() as patch, pytest.raises(SurveyError, match="is full"):
        patch.setattr(type(survey), "room_bytes", lambda _: 0)
        rig.take_watched(file_shot(tmp_path / "1.jpg"))
    (tmp_path / "1.jpg").rename(tmp_path / "away")
    rig.take_watched(file_shot(tmp_path / "2.jpg"))
    (tmp_path / "away").rename(tmp_path / "1.jpg")
    rig.take_refused()
    frames = lines("frames", "--data", survey.folder)
    assert (
        len(frames),
        [f["frame_id"] for f in frames if f["left_out"] == "retaken"],
    ) == (3, [first.frame.frame_id])


def test_capture_counts_a_photo_that_arrives_in_a_watched_folder(tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    Thread(target=write_meadow, args=(inbox / "a.jpg", {"daisy": 3})).start()
    (line,) = lines(
        "capture", "--source", f"watch:{inbox}", "--gpsd", "", "--frames", 1
    )
    assert line["counts"] == {"unknown flower": 3}


def test_keys_step_through_the_plots_and_a_restart_goes_on_where_it_was(tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    command = [
        sys.executable,
        "-m",
        "survey",
        "capture",
        f"--source=watch:{inbox}",
        "--gpsd=",
        "--json",
    ]
    options = {"check": True, "capture_output": True, "text": True, "timeout": 120}
    subprocess.run(
        [*command, "--site=Dommel", "--plot=P08", "--keys"], input="nnnpq", **options
    )
    write_meadow(inbox / "a.jpg", {})
    line = json.loads(
        subprocess.run([*command, "--frames=1", "--no-keys"], **options).stdout
    )
    assert (line["site"], line["plot"]) == ("Dommel", "P10")
