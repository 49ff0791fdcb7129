"""This measures the sharpness of a small patch, such as one labelled flower.

Whole frames are judged in `quality.py`.
"""

import numpy as np

from survey.geometry import Floats, Pixels


def sharpness(patch: Pixels) -> float:
    """Return about 1 for a crisp patch, and less the wider its blur is.

    It is the brightness's second derivative over its first, so contrast does not
    affect it. Motion blurs in one direction, so the worst of four directions decides.
    """
    grey = patch.mean(axis=2, dtype=np.float32)
    if min(grey.shape) < 8:
        return 1.0
    # Summing blocks of 2 × 2 pixels suppresses sensor noise.
    grey = grey[1:, 1:] + grey[:-1, 1:] + grey[1:, :-1] + grey[:-1, :-1]
    middle = grey[1:-1, 1:-1]
    # Each direction has the neighbours on either side of a pixel, and a divisor that
    # makes up for the longer step along a diagonal.
    directions = [
        (grey[1:-1, :-2], grey[1:-1, 2:], 1.0),
        (grey[:-2, 1:-1], grey[2:, 1:-1], 1.0),
        (grey[:-2, :-2], grey[2:, 2:], 1.3),
        (grey[:-2, 2:], grey[2:, :-2], 1.3),
    ]
    ratios = []
    for before, after, step in directions:
        curvature = _rms(before + after - 2 * middle)
        slope = _rms(after - middle)
        ratios.append(curvature / (slope + 1) / step)
    return min(ratios)


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
