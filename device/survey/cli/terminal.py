"""This module tells the user at the terminal what a running capture does."""

from dataclasses import dataclass

from survey.cli.presenter import FrameDetails, Presenter
from survey.cli.printing import say
from survey.ground.footprint import Footprint
from survey.records.current import FrameState
from survey.records.folder import SurveyFolder
from survey.rig import sounds
from survey.rig.intake import Saved
from survey.workflows.capturing import frame_result
from survey.workflows.results import PhotoResult


@dataclass(slots=True)
class Terminal:
    """A rig's `Listener` that prints each event, and may play a sound for it."""

    survey: SurveyFolder
    presenter: Presenter
    sound: bool

    def saved(self, saved: Saved) -> None:
        if saved.new:
            colour = "red" if saved.frame.doubts else "green"
            short_id = saved.frame.frame_id[:12]
            say(f"{saved.source}: {saved.verdict} (frame {short_id})", colour)
            self._play(saved.tune)
        for warning in saved.warnings:
            say(f"Warning: {warning}", "yellow")

    def counted(self, saved: Saved, state: FrameState) -> None:
        details = FrameDetails(
            frame_id=state.id,
            already_logged=not saved.new,
            site=state.site,
            plot=state.plot,
            doubts=state.frame.doubts,
            left_out=state.left_out,
            warnings=saved.warnings,
            truth=saved.truth,
        )
        self.presenter.show(frame_result(self.survey, saved, state), details)

    def unreadable(self, source: str, reason: str) -> None:
        self._play("problem")
        self.presenter.show_unlogged(PhotoResult(source, Footprint(), reason=reason))

    def on_notice(self, news: str) -> None:
        say(news)
        self._play("plot")

    def problem(self, message: str) -> None:
        say(f"Problem: {message}", "red")
        self._play("problem")

    def _play(self, tune: str) -> None:
        if self.sound:
            sounds.play(tune)
