"""The outcome of a sync is what the user is told about it."""

from collections.abc import Collection
from dataclasses import dataclass, field

from survey.records.status import name_frames


@dataclass(slots=True)
class SyncOutcome:
    """This says what a sync moved, and which problems it met without stopping."""

    rows_sent: int = 0
    rows_received: int = 0
    photos_sent: int = 0
    photos_mended: int = 0
    """This many photos were lost here, and have been fetched again."""
    new_model: str | None = None
    problems: list[str] = field(default_factory=list)


def lost_photos_problem(frame_ids: Collection[str]) -> str:
    """Return the message about photos that a sync found lost, and could not mend."""
    return (
        f"no sound photo was found for {name_frames(frame_ids)}. Later syncs fetch "
        "any that another copy has, and `survey status` names those still lost"
    )
