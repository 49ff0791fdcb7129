"""This module assembles a rig from a plan, and runs it.

`survey capture` and `Survey.add_photos` both call it. `rig/loop.py` shows what
happens to each shot.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from survey.errors import SurveyError
from survey.imaging.photo import photos_in
from survey.models.file import ModelFile
from survey.records.current import FrameState
from survey.records.entries import Plot
from survey.records.flowers import near_threshold
from survey.records.folder import SurveyFolder
from survey.records.plot_list import in_order, next_plot, plot_named
from survey.records.status import read_status
from survey.records.stock import lost_model
from survey.rig import wiring
from survey.rig.cameras import RigCamera, is_camera
from survey.rig.cameras.base import Camera
from survey.rig.counting_queue import CountingQueue
from survey.rig.intake import Intake, Saved
from survey.rig.lock import capture_lock
from survey.rig.loop import Listener, Rig
from survey.rig.settings import RigSettings, load_settings
from survey.rig.shots import file_shot
from survey.workflows.results import CountedBy, Detection, PhotoResult


@dataclass(frozen=True, slots=True)
class Source:
    """Where the photos come from: files, a watched folder, or else a camera."""

    files: Sequence[Path] = ()
    watched: Path | None = None

    @classmethod
    def parse(cls, source: str | None) -> "Source":
        """Interpret the text of `--source`, or of the setting of that name."""
        if not source or source == "demo" or is_camera(source):
            return cls()
        path = Path(source.removeprefix("watch:"))
        if not path.exists():
            raise SurveyError(
                f"--source {source} is not a photo, a folder or a camera's name; "
                "see --help"
            )
        if not source.startswith("watch:"):
            return cls(files=photos_in([path]))
        if not path.is_dir():
            raise SurveyError(f"--source {source}: only a folder can be watched")
        return cls(watched=path)

    @property
    def is_camera(self) -> bool:
        return not self.files and not self.watched


@dataclass(frozen=True, slots=True, kw_only=True)
class CapturePlan:
    """Everything that the user has chosen for one capture."""

    settings: RigSettings
    source: Source
    site: str | None = None
    plot: str | None = None
    habitat: str = ""
    notes: str = ""
    area_m2: float | None = None
    frames: int | None = None
    """The capture stops after this many shots."""
    retake: bool = False
    """Whether the first shot replaces the last frame."""
    keys: bool = False
    """Whether the keyboard gives commands."""
    model: Path | None = None
    """A model file to install and use, in place of the survey's."""
    threshold: float | None = None
    backend: str = "auto"

    @property
    def is_demo(self) -> bool:
        return self.source.is_camera and self.settings.source == "demo"

    @property
    def waits_for_triggers(self) -> bool:
        """Whether the rig keeps running, rather than take its shots at once and end."""
        if self.source.files:
            return False
        return bool(self.keys or self.source.watched or self.settings.has_trigger)


def settings_for_capture(folder: Path, overrides: dict[str, Any]) -> RigSettings:
    """Return the folder's settings, with some of them replaced for one capture."""
    settings = load_settings(folder).model_copy(update=overrides)
    if settings.source == "demo" and "gpsd" not in overrides:
        # A rendered meadow is not at the place where the computer is.
        return settings.model_copy(update={"gpsd": ""})
    return settings


@contextmanager
def open_rig(
    survey: SurveyFolder,
    plan: CapturePlan,
    listener: Listener,
    stop_on_signals: bool = False,
) -> Iterator[Rig]:
    """Assemble a rig and start its counting. Leaving waits until all is counted.

    `stop_on_signals` takes over SIGINT and SIGTERM for the whole process, which
    suits a command but not a library.
    """
    survey.require_kind(plan.is_demo)
    model = _model_to_count_with(survey, plan)
    with ExitStack() as stack:
        stack.enter_context(capture_lock(survey.folder))
        camera = None
        if plan.source.is_camera:
            camera = stack.enter_context(closing(_open_camera(survey, plan)))
        rig = _assemble(survey, plan, listener, model, camera)
        if camera:
            stack.enter_context(wiring.sensing(plan.settings, rig.sensors, rig.trigger))
        elif plan.source.watched:
            # The camera that fills the folder gets the autopilot's triggers itself.
            stack.enter_context(wiring.sensing(plan.settings, rig.sensors))
        _start_counting(rig.queue, plan)
        if stop_on_signals:
            stack.enter_context(wiring.stopping_on_signals(rig))
        try:
            yield rig
        except KeyboardInterrupt:
            # The frames that are still waiting are counted at the next start.
            rig.queue.abandon.set()
            raise
        finally:
            rig.stop.set()
            rig.queue.finish()
    if rig.queue.failure:
        raise SurveyError(
            f"the photos are saved, but not all are counted: {rig.queue.failure}"
        )


def take_shots_now(rig: Rig, plan: CapturePlan) -> None:
    """Take in the plan's files, or shoot its number of frames without a pause."""
    if plan.source.files:
        rig.take_all(file_shot(path) for path in plan.source.files)
    else:
        rig.take_all(rig.expose() for _ in range(plan.frames or 1))


def run_on_triggers(rig: Rig, plan: CapturePlan, on_ready: Callable[[], None]) -> None:
    """Connect the triggers, call `on_ready`, and take shots until the rig stops."""
    with wiring.triggering(rig, plan.keys, plan.source.watched):
        on_ready()
        rig.run()


def unlisted_plot_warning(survey: SurveyFolder, plan: CapturePlan) -> str | None:
    """Return a warning if the survey has a list of plots, and this one is not on it."""
    if not plan.plot:
        return None
    named = plot_named(survey, plan.site, plan.plot)
    has_list = any(plot.order for plot in in_order(survey))
    if named.order or not has_list:
        return None
    return (
        f"plot {named.name} of {named.site} is not on the list; see `survey plots list`"
    )


def frame_result(survey: SurveyFolder, saved: Saved, state: FrameState) -> PhotoResult:
    """Describe a captured frame in the same terms as a photo that is only counted."""
    count = state.count
    counted_by = None
    if count:
        counted_by = CountedBy(count.model_id, count.backend, count.notice)
    reason = state.reason
    if state.status == "waiting":
        reason = "the survey's current model has not arrived here yet"
    near = near_threshold(count) if count and not state.review else []
    return PhotoResult(
        source=saved.source,
        footprint=state.footprint,
        counted_by=counted_by,
        detections=tuple(map(Detection.of, state.flowers)),
        reason=reason,
        file=survey.photo_of(state),
        near_threshold=tuple(map(Detection.of, near)),
    )


def _model_to_count_with(survey: SurveyFolder, plan: CapturePlan) -> ModelFile | None:
    """Return the plan's model or the survey's, or None if the survey's is lost."""
    if plan.model:
        return ModelFile.load(plan.model)
    return None if lost_model(survey) else survey.model_file()


def _assemble(
    survey: SurveyFolder,
    plan: CapturePlan,
    listener: Listener,
    model: ModelFile | None,
    camera: Camera | None,
) -> Rig:
    intake = Intake(
        survey,
        plan.settings,
        coarsest_pixels_per_m2=model.card.coarsest_pixels_per_m2 if model else 0,
        area_m2=plan.area_m2,
        habitat=plan.habitat,
        notes=plan.notes,
    )
    queue = CountingQueue(survey, model, plan.backend, plan.threshold, listener.problem)
    rig = Rig(intake, queue, listener, _first_plot(survey, plan), camera, plan.frames)
    rig.retake_next = plan.retake
    return rig


def _open_camera(survey: SurveyFolder, plan: CapturePlan) -> Camera:
    if not plan.is_demo:
        return RigCamera(plan.settings.source)
    # The renderer is slow to import, and a real rig never needs it.
    from survey.rig.cameras.demo import DemoCamera

    return DemoCamera(first_seed=read_status(survey.db).frames)


def _first_plot(survey: SurveyFolder, plan: CapturePlan) -> Plot:
    """Return the plot that the first shot belongs to.

    A rig that waits for triggers, and was given no plot, goes on where it last
    was, or else starts at the top of the list of plots.
    """
    plot = plot_named(survey, plan.site, plan.plot)
    if not plan.waits_for_triggers:
        return plot
    if not plan.plot:
        last = survey.local.plot
        if last and not plan.site:
            return plot_named(survey, *last)
        first = next_plot(survey, plot)
        if first.order:
            plot = first
    survey.local.plot = (plot.site, plot.name)
    return plot


def _start_counting(queue: CountingQueue, plan: CapturePlan) -> None:
    """Start the counting thread, and unless the rig is in the field, wait for it.

    In the field, a model that loads slowly or not at all must not cost the day's
    photos. A model or back end that the user has named must work. A lost model
    file never stops photos from being saved.
    """
    in_the_field = plan.waits_for_triggers and not plan.model and plan.backend == "auto"
    if in_the_field or not queue.model:
        # Once the queue is ready, it reports a failure to the listener.
        queue.ready.set()
        queue.start()
        return
    queue.start()
    queue.ready.wait()
    if queue.failure:
        raise queue.failure
