"""The capture loop: triggers put work in line, and one thread does it in order."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from threading import Event
from typing import Protocol

from filelock import FileLock, Timeout

from survey.errors import NotAssessed, SurveyError
from survey.records.current import FrameState
from survey.records.entries import Plot
from survey.records.folder import SurveyFolder
from survey.records.plot_list import next_plot
from survey.records.queries import last_at
from survey.rig.cameras.base import Camera
from survey.rig.counting_queue import CountingQueue
from survey.rig.intake import Intake, Saved
from survey.rig.sensors import Sensors
from survey.rig.shots import Shot, file_shot

LATE_SHOTS = 3
"""More triggers than this cannot wait for the camera: by then it is over other ground."""
LOW_ROOM_PHOTOS = 20


class Listener(Protocol):
    def saved(self, saved: Saved) -> None: ...
    def counted(self, saved: Saved, state: FrameState) -> None: ...
    def unreadable(self, source: str, reason: str) -> None: ...
    def on_notice(self, news: str) -> None: ...
    def problem(self, message: str) -> None: ...


@contextmanager
def capture_lock(survey: SurveyFolder) -> Iterator[None]:
    """The operating system releases it however the process ends."""
    try:
        held = FileLock(survey.folder / ".capture.lock").acquire(timeout=0)
    except Timeout:
        raise SurveyError(
            f"another `survey capture` is running on {survey.folder}; stop it first, or use another --data"
        ) from None
    with held:
        yield


class Rig:
    def __init__(
        self,
        intake: Intake,
        queue: CountingQueue,
        listener: Listener,
        plot: Plot,
        camera: Camera | None,
        frames: int | None,
    ) -> None:
        self.intake, self.survey, self.queue, self.listener = (
            intake,
            intake.survey,
            queue,
            listener,
        )
        self.plot, self.camera, self.frames_left = plot, camera, frames
        self.sensors, self.stop = Sensors(), Event()
        self.retake_next = False
        self._work: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._had_position = False
        self._refused: list[tuple[Shot, Plot, str | None]] = []
        """Watched photos that wait for room, without their bytes; each with its plot and the frame it replaces."""

    # For any thread.

    def later(self, work: Callable[[], object]) -> None:
        self._work.put(work)

    def trigger(self) -> None:
        if self._work.qsize() >= LATE_SHOTS:
            self.listener.problem(
                "a shot was skipped: the triggers come faster than the camera can follow"
            )
        else:
            self.later(self.shoot)

    def quit(self) -> None:
        """After the work that is in line."""
        self._work.put(None)

    # For the loop's own thread.

    def run(self) -> None:
        """A failed shot is reported, and the rig stays ready for the next."""
        while not self.stop.is_set() and (work := self._work.get()):
            self._reporting(work)

    def _reporting(self, work: Callable[[], object]) -> None:
        try:
            work()
        except (SurveyError, OSError, sqlite3.Error) as error:
            self.listener.problem(str(error))

    def take_all(self, shots: Iterable[Shot]) -> None:
        for shot in shots:
            self.take(shot)
            if self.stop.is_set():
                break

    def expose(self) -> Shot:
        if not self.camera:
            raise SurveyError("this source has no camera to trigger")
        readings = self.sensors.read()
        try:
            return replace(self.camera.shoot(), readings=readings)
        except SurveyError as error:
            raise SurveyError(f"no photo was taken: {error}") from error

    def shoot(self, retake: bool = False) -> Saved | None:
        return self.take(self.expose(), retake)

    def retake(self) -> None:
        """A watched folder has its own shutter, so there the next photo to arrive is the retake."""
        if self.camera:
            self.shoot(retake=True)
        else:
            self.retake_next = True

    def take(self, shot: Shot, retake: bool = False) -> Saved | None:
        """A retake replaces the last frame, if that is of the same plot."""
        retake |= self.retake_next
        replaces = last_at(self.survey, self.plot.key) if retake else None
        saved = self._take_at(self.plot, shot, replaces, retake and not replaces)
        if saved:
            self.retake_next = False
        return saved

    def take_watched(self, shot: Shot) -> None:
        """A photo that the disk has no room for is still in its folder, and waits there for `take_refused`."""
        self._reporting(self.take_refused)
        try:
            self.take(shot)
        except SurveyError:
            if self.survey.room_bytes() < len(shot.photo):
                replaces = (
                    last_at(self.survey, self.plot.key) if self.retake_next else None
                )
                self._refused.append((replace(shot, photo=b""), self.plot, replaces))
                self.retake_next = False
            raise

    def take_refused(self) -> None:
        """One whose card is out waits on."""
        for waiting in [
            waiting for waiting in self._refused if Path(waiting[0].source).exists()
        ]:
            refused, plot, replaces = waiting
            shot = replace(file_shot(Path(refused.source)), readings=refused.readings)
            if self.stop.is_set() or self.survey.room_bytes() < len(shot.photo):
                return
            self._refused.remove(waiting)
            self._take_at(plot, shot, replaces)

    def _take_at(
        self,
        plot: Plot,
        shot: Shot,
        replaces: str | None,
        replaced_nothing: bool = False,
    ) -> Saved | None:
        saved, source = None, shot.source
        try:
            saved = self._with_warnings(
                self.intake.save(shot, plot, replaces), shot, replaced_nothing
            )
        except NotAssessed as error:
            reason = str(error)
            self.queue.put(None, lambda _: self.listener.unreadable(source, reason))
        except (OSError, sqlite3.Error) as error:
            raise SurveyError(
                f"{source} was NOT saved ({error}); check the disk of {self.survey.folder}"
            ) from error
        else:
            self.listener.saved(saved)
            self.queue.put(
                saved.frame.frame_id,
                lambda state: (
                    self.listener.counted(saved, state) if saved and state else None
                ),
            )
        if self.frames_left is not None:
            self.frames_left -= 1
            if not self.frames_left:
                self.stop.set()
        return saved

    def _with_warnings(self, saved: Saved, shot: Shot, replaced_nothing: bool) -> Saved:
        warnings = list(saved.warnings)
        if shot.readings and self._had_position and not saved.frame.position:
            warnings.append("no GPS fix: saved without a position")
        self._had_position |= bool(saved.frame.position)
        if replaced_nothing and saved.new:
            warnings.append(
                "nothing was replaced, as the last frame is not of this plot; see `survey edit void`"
            )
        if saved.new and (room := self.survey.room_photos()) < LOW_ROOM_PHOTOS:
            warnings.append(f"the disk has room for about {room} more photos")
        return replace(saved, warnings=tuple(warnings))

    def step_plot(self, step: int = 1) -> None:
        self.go_to(next_plot(self.survey, self.plot, step))

    def go_to(self, plot: Plot) -> None:
        self.survey.local.plot = plot.site, plot.name  # A restart goes on here.
        self.plot, self.retake_next = plot, False
        self.listener.on_notice(f"Site {plot.site}, plot {plot.name}")

    def accept(self) -> None:
        """Lets the last frame into the totals, in spite of its verdict."""
        frame_id = self.survey.local.last_frame
        state = self.survey.frame(frame_id) if frame_id else None
        if not state or state.left_out not in ("doubtful", "repeated"):
            raise SurveyError("the last frame needs no accepting")
        self.intake.edit().rule(state, "accepted")
        self.listener.on_notice(f"Accepted frame {state.id[:12]}")
