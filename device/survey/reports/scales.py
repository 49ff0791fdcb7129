"""Round numbers for the ends of axes, legends and scale bars."""

import math


def round_up(value: float) -> float:
    """Round up to 1, 2, 3, 4, 6 or 8 times a power of ten, which all halve neatly."""
    power = 10.0 ** math.floor(math.log10(value or 1))
    steps = (1, 2, 3, 4, 6, 8, 10)
    return next(step * power for step in steps if step * power >= value)
