"""This module counts frames in the background, so that capture never waits for it.

Nothing is lost if the process dies: a frame without a count is marked as waiting
in the records, and the next run counts it.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from survey.models.backends import load_model
from survey.models.file import ModelFile
from survey.records.assessing import Assessor
from survey.records.current import FrameState
from survey.records.folder import SurveyFolder
from survey.records.stock import lost_model
from survey.records.tallies import not_assessed

NICENESS = 10


@dataclass(frozen=True, slots=True)
class CountJob:
    """A frame to count, and the function to call with the counted frame."""

    frame_id: str
    on_counted: Callable[[FrameState], None] | None = None


Job = CountJob | Callable[[], None]


def _to_try_again(survey: SurveyFolder) -> list[str]:
    """Return the frames that were not assessed, and whose photo is here."""
    return [
        frame_id
        for frame_id, suffix in not_assessed(survey)
        if survey.photo_path(frame_id, suffix).exists()
    ]


class CountingQueue(threading.Thread):
    """A thread that counts new frames in the order in which they were saved.

    While there is no new frame, it counts those that an earlier run left waiting,
    and then tries again those that were not assessed.
    """

    def __init__(
        self,
        survey: SurveyFolder,
        model: ModelFile | None,
        backend: str,
        threshold: float | None,
        problem: Callable[[str], None],
    ) -> None:
        super().__init__(daemon=True)
        self.survey = survey
        # None stands for the survey's model, if its file was lost at the start.
        self.model = model
        self.backend = backend
        self.threshold = threshold
        self.problem = problem
        # This is set once the model has loaded, or has failed to.
        self.ready = threading.Event()
        # Setting this makes the thread stop after the frame that it is counting.
        self.abandon = threading.Event()
        self.failure: Exception | None = None
        # None in the queue means that no more jobs will come.
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()

    def count(self, frame_id: str, on_counted: Callable[[FrameState], None]) -> None:
        """Queue a frame. One that has a count already is only reported."""
        self._jobs.put(CountJob(frame_id, on_counted))

    def call_in_turn(self, callback: Callable[[], None]) -> None:
        """Call a function once the frames that are in the queue now are reported."""
        self._jobs.put(callback)

    def finish(self) -> None:
        """Wait until every frame is counted, or until the thread is abandoned."""
        self._jobs.put(None)
        try:
            self.join()
        except KeyboardInterrupt:
            self.abandon.set()
            raise

    def run(self) -> None:
        if sys.platform == "linux":
            # On Linux this lowers the priority of this thread alone, and of the
            # threads that the runtime starts from it.
            os.nice(NICENESS)
        try:
            self._count_all()
        except Exception as error:
            # Whatever stops the counting must not stop photos from being saved.
            self.failure = error
            if self.ready.is_set():
                self.problem(
                    f"counting has stopped ({error}). "
                    "Photos are still saved, and are counted at the next start"
                )
        finally:
            self.ready.set()
            self.survey.db.close()

    def _count_all(self) -> None:
        survey = self.survey
        model = self.model or survey.model_file()
        assessor = self._load(model)
        current = survey.current_model()
        if not current or current.id != model.id or lost_model(survey):
            survey.install_model(model)
        backlog = deque([*survey.waiting(), *_to_try_again(survey)])
        self.ready.set()

        more_may_come = True
        while not self.abandon.is_set() and (backlog or more_may_come):
            try:
                job = self._jobs.get(block=not backlog)
            except Empty:
                job = CountJob(backlog.popleft())
            if job is None:
                more_may_come = False
            elif isinstance(job, CountJob):
                state = survey.existing(job.frame_id)
                if state.status != "counted":
                    assessor = self._with_current_model(assessor)
                    state = assessor.count_frame(survey, state.id).state
                if job.on_counted:
                    job.on_counted(state)
            else:
                job()

    def _with_current_model(self, assessor: Assessor) -> Assessor:
        """Switch to a model that sync or `survey model install` has brought in."""
        current = self.survey.current_model()
        if not current or current.id == assessor.model.file.id:
            return assessor
        if not self.survey.model_path(current.id).exists():
            return assessor
        return self._load(self.survey.model_file())

    def _load(self, model: ModelFile) -> Assessor:
        return Assessor(load_model(model, self.backend, self.threshold))
