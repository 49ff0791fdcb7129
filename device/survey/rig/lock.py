"""This lock lets only one process at a time take photos into a survey folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from survey.errors import SurveyError


@contextmanager
def capture_lock(folder: Path) -> Iterator[None]:
    """Hold the folder's capture lock, or raise `SurveyError` if it is taken.

    The operating system releases the lock however the process ends.
    """
    try:
        held = FileLock(folder / ".capture.lock").acquire(timeout=0)
    except Timeout:
        raise SurveyError(
            f"another `survey capture` is running on {folder}; "
            "stop it first, or use another --data"
        ) from None
    with held:
        yield
