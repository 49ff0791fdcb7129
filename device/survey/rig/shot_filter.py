"""This module tells a new shot from another announcement of the same shot."""

import math
import time
from collections import deque

ONE_SHOT_S = 1.5
"""The messages that announce one shot all arrive within this time."""


class ShotFilter:
    """A filter that lets each shot through once.

    PX4 announces a shot with three kinds of message, and ArduPilot with two. A
    message starts a new shot if its kind has been heard for the current shot
    already, or if the current shot is older than `ONE_SHOT_S`.
    """

    def __init__(self) -> None:
        self._shot_began = -math.inf
        self._kinds_heard: set[str] = set()
        self._numbers_heard: deque[tuple[str, int]] = deque(maxlen=8)

    def is_new(self, kind: str, number: int | None, resent: bool = False) -> bool:
        """Record a message, and return whether it starts a new shot.

        `number` is the shot's sequence number, if the message has one. `resent`
        means that the autopilot marked the message as a retransmission.
        """
        recent = time.monotonic() - self._shot_began < ONE_SHOT_S
        if self._is_duplicate(kind, number, resent, recent):
            return False
        if number is not None:
            self._numbers_heard.append((kind, number))
        if recent and kind not in self._kinds_heard:
            self._kinds_heard.add(kind)
            return False
        self._kinds_heard = {kind}
        self._shot_began = time.monotonic()
        return True

    def _is_duplicate(
        self, kind: str, number: int | None, resent: bool, recent: bool
    ) -> bool:
        """Return whether this very message has been heard before."""
        if number is None:
            return resent and kind in self._kinds_heard
        if (kind, number) not in self._numbers_heard:
            return False
        return resent or (recent and kind in self._kinds_heard)
