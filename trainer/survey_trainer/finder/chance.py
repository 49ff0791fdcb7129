"""Random draws that the composing code shares."""

import math
from collections.abc import Sequence
from typing import TypeVar

from numpy.random import Generator

T = TypeVar("T")


def pick(options: Sequence[T], rng: Generator) -> T:
    return options[int(rng.integers(len(options)))]


def pick_weighted(options: Sequence[tuple[float, T]], rng: Generator) -> T:
    """One of the (weight, option) pairs' options."""
    left = rng.random() * sum(weight for weight, _ in options)
    for weight, option in options:
        left -= weight
        if left < 0:
            return option
    return options[-1][1]


def log_uniform(low: float, high: float, rng: Generator) -> float:
    """A number between the two, where each doubling is as likely as any other."""
    return low * math.pow(high / low, rng.random())
