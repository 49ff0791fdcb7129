"""These rules tell a real date from that of a clock that was never set."""

from datetime import datetime, timezone

RESET_CLOCK_YEAR = 2000
"""A camera whose battery ran flat starts again in 1970, 1980 or this year."""
EARLIEST_PRESENT = datetime(2026, 1, 1, tzinfo=timezone.utc)
"""This program did not exist before this date, so no running clock can be earlier."""


def is_believable(taken: datetime) -> bool:
    """Tell whether a photo, which may be years old, can have been taken then."""
    return taken.year > RESET_CLOCK_YEAR


def could_be_now(reading: datetime) -> bool:
    """Tell whether a reading of a running clock can be the present time."""
    return reading >= EARLIEST_PRESENT
