"""These errors are shown to the user as they are.

Each message names the file, the cause and the way out.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_OUT_OF_MEMORY = re.compile(
    "out of memory|insufficient memory|failed to allocate|bad_alloc", re.IGNORECASE
)


class SurveyError(Exception):
    """This is a problem that the user can mend."""


class NotAssessed(SurveyError):
    """A photo cannot be given a trustworthy count. The message is the reason."""


class PassingFault(NotAssessed):
    """A photo was not assessed through no fault of its own, so a retry may succeed."""


class Unwritable(SurveyError):
    """A survey cannot be changed, because its disk is read-only or full."""


class DamagedDatabase(SurveyError):
    """A survey's database is damaged or gone. The message adds how to mend it."""

    def __str__(self) -> str:
        return (
            f"{super().__str__()}\nRun `survey check --rebuild` to salvage all that "
            "is readable, or restore a backup."
        )


def is_out_of_memory(error: Exception) -> bool:
    """Tell whether an error means that the memory ran out.

    Pillow, OpenCV and ONNX Runtime say so only in the text of their own errors.
    """
    return isinstance(error, MemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


@contextmanager
def needing_memory() -> Iterator[None]:
    """Turn a lack of memory for one photo into a `PassingFault`."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise PassingFault(
                "there was too little memory; close other programs, and count again"
            ) from error
        raise
