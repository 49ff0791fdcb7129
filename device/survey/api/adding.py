"""This module adds photo files to a survey, for `Survey.add_photos`."""

from dataclasses import dataclass, field

from survey.ground.footprint import Footprint
from survey.records.current import FrameState
from survey.records.folder import SurveyFolder
from survey.rig.intake import Saved
from survey.workflows import capturing
from survey.workflows.results import PhotoResult


@dataclass(slots=True)
class Collector:
    """A rig's `Listener` that keeps the results and warnings, and prints nothing."""

    survey: SurveyFolder
    results: list[PhotoResult] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def saved(self, saved: Saved) -> None:
        pass

    def counted(self, saved: Saved, state: FrameState) -> None:
        result = capturing.frame_result(self.survey, saved, state)
        self.results.append(result)
        for warning in saved.warnings:
            self.warnings.append(f"{saved.source}: {warning}")
        if result.reason:
            self.warnings.append(f"{saved.source}: not assessed: {result.reason}")
        elif state.left_out in ("doubtful", "repeated"):
            cause = ", ".join(state.frame.doubts) or "it repeats the last frame"
            self.warnings.append(
                f"{saved.source}: left out of the totals: {cause}. "
                f"To let it in: survey edit accept {state.id[:12]}"
            )

    def unreadable(self, source: str, reason: str) -> None:
        self.results.append(PhotoResult(source, Footprint(), reason=reason))
        self.warnings.append(f"{source}: not added: {reason}")

    def on_notice(self, news: str) -> None:
        pass

    def problem(self, message: str) -> None:
        self.warnings.append(message)


def add_files(survey: SurveyFolder, plan: capturing.CapturePlan) -> Collector:
    """Run a capture of files, and return its results and warnings."""
    collector = Collector(survey)
    with capturing.open_rig(survey, plan, collector) as rig:
        warning = capturing.unlisted_plot_warning(survey, plan)
        if warning:
            collector.warnings.append(warning)
        capturing.take_shots_now(rig, plan)
    return collector
