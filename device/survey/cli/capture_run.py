"""Putting a capture together from its options, and telling the user what happens."""

import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any

from survey.cli import options as shared
from survey.cli.printing import say
from survey.cli.results import Presenter, Result
from survey.cli.serve import login_link, needing_hub_extra
from survey.errors import SurveyError
from survey.ground.footprint import Footprint
from survey.imaging.photo import photos_in
from survey.models.file import ModelFile
from survey.records.current import FrameState
from survey.records.entries import Plot
from survey.records.folder import SurveyFolder
from survey.records.plot_list import in_order, next_plot, plot_named
from survey.records.status import read_status
from survey.rig import sounds, wiring
from survey.rig.cameras import RigCamera, is_camera
from survey.rig.cameras.base import Camera
from survey.rig.counting_queue import CountingQueue
from survey.rig.intake import Intake, Saved
from survey.rig.loop import Rig, capture_lock
from survey.rig.settings import RigSettings, load_settings
from survey.rig.shots import Shot, file_shot


@dataclass(frozen=True, slots=True)
class CaptureOptions:
    frames: int | None
    site: str | None
    plot: str | None
    habitat: str
    notes: str
    retake: bool
    keys: bool | None
    data: Path | None
    model: Path | None
    area_m2: float | None
    threshold: float | None
    backend: str
    draw: Path | None
    as_json: bool


@dataclass(slots=True)
class Terminal:
    survey: SurveyFolder
    presenter: Presenter
    sound: bool

    def saved(self, saved: Saved) -> None:
        good = not saved.frame.doubts
        if saved.new:
            say(
                f"{saved.source}: {saved.verdict} (frame {saved.frame.frame_id[:12]})",
                "green" if good else "red",
            )
            self._play(saved.tune)
        for warning in saved.warnings:
            say(f"Warning: {warning}", "yellow")

    def counted(self, saved: Saved, state: FrameState) -> None:
        extra: dict[str, Any] = {
            "frame_id": state.id,
            "already_logged": not saved.new,
            "site": state.site,
            "plot": state.plot,
        }
        extra |= {
            "doubts": state.frame.doubts,
            "left_out": state.left_out,
            "warnings": saved.warnings,
        }
        extra |= {"truth": saved.truth} if saved.truth is not None else {}
        reason = state.reason or (
            "the survey's current model has not arrived here yet"
            if state.status == "waiting"
            else None
        )
        self.presenter.show(
            Result(
                saved.source,
                self.survey.photo_of(state),
                state.footprint,
                state.count,
                state.flowers,
                reason,
                extra,
            )
        )

    def unreadable(self, source: str, reason: str) -> None:
        self._play("problem")
        self.presenter.show(
            Result(source, None, Footprint(), None, (), reason, {"frame_id": None})
        )

    def on_notice(self, news: str) -> None:
        say(news)
        self._play("plot")

    def problem(self, message: str) -> None:
        say(f"Problem: {message}", "red")
        self._play("problem")

    def _play(self, tune: str) -> None:
        if self.sound:
            sounds.play(tune)


def run_capture(options: CaptureOptions, overrides: dict[str, Any]) -> None:
    folder = options.data or shared.default_folder(
        demo=overrides.get("source") == "demo"
    )
    settings = load_settings(folder).model_copy(update=overrides)
    source, demo = settings.source, settings.source == "demo"
    if demo and "gpsd" not in overrides:
        settings = settings.model_copy(update={"gpsd": ""})
    watched, files = _paths(source)
    automatic = bool(
        settings.interval_s or settings.button_pin or settings.mavlink or settings.serve
    )
    keys = sys.stdin.isatty() and not demo if options.keys is None else options.keys
    waits = not files and bool(keys or automatic or watched)
    survey = SurveyFolder(folder, create=True)
    survey.require_kind(demo)
    terminal = Terminal(
        survey, Presenter(options.as_json, options.draw), settings.sound and waits
    )
    model = ModelFile.load(options.model) if options.model else survey.model_file()
    with ExitStack() as stack:
        stack.enter_context(capture_lock(survey))
        camera = (
            None
            if files or watched
            else stack.enter_context(closing(_camera(survey, settings)))
        )
        queue = CountingQueue(
            survey, model, options.backend, options.threshold, terminal.problem
        )
        intake = Intake(
            survey,
            settings,
            model.card.coarsest_pixels_per_m2,
            options.area_m2,
            options.habitat,
            options.notes,
        )
        frames = options.frames or (None if waits or files else 1)
        rig = Rig(
            intake, queue, terminal, _first_plot(survey, options, waits), camera, frames
        )
        rig.retake_next = options.retake
        if not files:  # The camera that fills a watched folder gets the autopilot's triggers itself.
            stack.enter_context(
                wiring.sensing(
                    settings, rig.sensors, rig.trigger if camera else lambda: None
                )
            )
        _start_counting(
            queue,
            must_count=not waits or bool(options.model) or options.backend != "auto",
        )
        stack.enter_context(wiring.stopping_on_signals(rig))
        stack.callback(queue.finish)
        stack.callback(rig.stop.set)
        if waits:
            if settings.serve:
                stack.enter_context(_field_screen(rig, settings))
            stack.enter_context(wiring.triggering(rig, keys, watched, automatic))
            place, room = (
                f"site {rig.plot.site}, plot {rig.plot.name}",
                survey.room_photos(),
            )
            rig.listener.on_notice(
                f"Ready at {place}, with room for about {room:,} photos"
            )
            if keys:
                say(wiring.KEYS_HELP)
            rig.run()
        else:
            shots: Iterable[Shot] = (
                map(file_shot, files) if files else map(Rig.expose, repeat(rig))
            )
            rig.take_all(shots)
    if queue.failure:
        raise SurveyError(
            f"the photos are saved, but not all are counted: {queue.failure}"
        )
    terminal.presenter.finish()
    if files and queue.abandon.is_set():
        raise SurveyError("interrupted; run the same command again to take in the rest")


def _field_screen(rig: Rig, settings: RigSettings) -> AbstractContextManager[object]:
    with needing_hub_extra():
        from survey.web.field import FieldScreen, field_routes
        from survey.web.pages import office_routers
        from survey.web.server import Server

    rig.listener = screen = FieldScreen(rig.listener)
    rig.queue.problem = screen.problem
    server = Server(
        rig.survey,
        [field_routes(rig, screen), *office_routers(rig.survey)],
        settings.host,
        settings.port,
    )
    say(f"The field screen is at {server.url}/field")
    if server.secure:
        rig.survey.local.served_at = server.url
        if sys.stderr.isatty():  # A token must not end up in a service's log.
            say(login_link(rig.survey, settings.observer or "field screen", server.url))
    return server.in_background()


def _paths(source: str | None) -> tuple[Path | None, list[Path]]:
    """The folder to watch, or the files to take in."""
    if not source or source == "demo" or is_camera(source):
        return None, []
    path = Path(source.removeprefix("watch:"))
    if not path.exists():
        raise SurveyError(
            f"--source {source} is not a photo, a folder or a camera's name; see --help"
        )
    if source.startswith("watch:") and not path.is_dir():
        raise SurveyError(f"--source {source}: only a folder can be watched")
    return (path, []) if source.startswith("watch:") else (None, photos_in([path]))


def _camera(survey: SurveyFolder, settings: RigSettings) -> Camera:
    if settings.source != "demo":
        return RigCamera(settings.source)
    from survey.rig.cameras.demo import DemoCamera

    return DemoCamera(first_seed=read_status(survey.db).frames)


def _first_plot(survey: SurveyFolder, options: CaptureOptions, waits: bool) -> Plot:
    """A rig goes on where it was, or starts its round; files go where they are told."""
    named = plot_named(survey, options.site, options.plot)
    if (
        options.plot
        and not named.order
        and any(plot.order for plot in in_order(survey))
    ):
        say(
            f"Warning: plot {named.name} of {named.site} is not on the list; see `survey plots list`",
            "yellow",
        )
    if not waits:
        return named
    if not options.site and not options.plot and (last := survey.local.plot):
        return plot_named(survey, *last)
    if not options.plot and (first := next_plot(survey, named)).order:
        named = first
    survey.local.plot = named.site, named.name
    return named


def _start_counting(queue: CountingQueue, must_count: bool) -> None:
    """In the field, a model that is slow to load or fails to must not cost the day's photos."""
    if not must_count:
        queue.ready.set()
    queue.start()
    queue.ready.wait()
    if must_count and queue.failure:
        raise queue.failure
