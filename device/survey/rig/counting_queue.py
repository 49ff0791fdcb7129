"""Counting in the background, so that capture never waits for it. The queue itself is in the records."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from queue import Empty, SimpleQueue

from survey.models.backends import load_model
from survey.models.file import ModelFile
from survey.records.assessing import Assessor
from survey.records.current import FrameState
from survey.records.folder import SurveyFolder

Job = tuple[str | None, Callable[[FrameState | None], None]]


class CountingQueue(threading.Thread):
    """New frames first, in order. Those that an earlier run left waiting fill the gaps."""

    def __init__(
        self,
        survey: SurveyFolder,
        model: ModelFile,
        backend: str,
        threshold: float | None,
        problem: Callable[[str], None],
    ) -> None:
        super().__init__(daemon=True)
        self.survey, self.model, self.backend, self.threshold, self.problem = (
            survey,
            model,
            backend,
            threshold,
            problem,
        )
        self.ready, self.abandon = threading.Event(), threading.Event()
        self.failure: Exception | None = None
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()

    def put(
        self, frame_id: str | None, then: Callable[[FrameState | None], None]
    ) -> None:
        """With no frame, `then` only keeps its place in the order of results."""
        self._jobs.put((frame_id, then))

    def finish(self) -> None:
        """Waits until all is counted, or with `abandon` set, only for the frame in hand."""
        self._jobs.put(None)
        self.join()

    def run(self) -> None:
        if (
            sys.platform == "linux"
        ):  # Per thread there, and the runtime's own threads inherit it.
            os.nice(10)
        try:
            self._count_all()
        except Exception as error:  # Whatever stops counting must not stop the photos from being saved.
            self.failure = error
            if self.ready.is_set():
                self.problem(
                    f"counting has stopped ({error}). Photos are still saved, and are counted at the next start"
                )
        finally:
            self.ready.set()
            self.survey.db.close()

    def _count_all(self) -> None:
        survey, assessor = (
            self.survey,
            Assessor(load_model(self.model, self.backend, self.threshold)),
        )
        if self.model.id != survey.model_file().id or not survey.current_model():
            survey.install_model(self.model)
        backlog, closing = deque(survey.waiting()), False
        self.ready.set()
        while not self.abandon.is_set() and (backlog or not closing):
            try:
                job = self._jobs.get(block=not backlog)
            except Empty:
                job = backlog.popleft(), lambda _: None
            if job is None:
                closing = True
                continue
            frame_id, then = job
            state = survey.frame(frame_id) if frame_id else None
            if state and state.status == "waiting":
                assessor = self._up_to_date(assessor)
                state = assessor.count_frame(survey, state.id)
            then(state)

    def _up_to_date(self, assessor: Assessor) -> Assessor:
        """Takes up a model that sync or `survey model install` has brought in meanwhile."""
        current = self.survey.current_model()
        if (
            current
            and current.id != assessor.model.file.id
            and self.survey.model_path(current.id).exists()
        ):
            return Assessor(
                load_model(self.survey.model_file(), self.backend, self.threshold)
            )
        return assessor
