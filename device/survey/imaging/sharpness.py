"""How sharp a patch of a photo is, whatever its contrast."""

import numpy as np

from survey.geometry import Floats, Pixels


def sharpness(patch: Pixels) -> float:
    """Curvature over slope of the brightness, in the direction where that is least, as motion blurs one way.

    About 1 for a crisp patch, and falling with the width of the blur.
    """
    grey = patch.mean(axis=2, dtype=np.float32)
    if min(grey.shape) < 8:
        return 1.0
    grey = (
        grey[1:, 1:] + grey[:-1, 1:] + grey[1:, :-1] + grey[:-1, :-1]
    )  # Tames sensor noise.
    middle = grey[1:-1, 1:-1]
    lines = [
        (grey[1:-1, :-2], grey[1:-1, 2:], 1.0),
        (grey[:-2, 1:-1], grey[2:, 1:-1], 1.0),
        (grey[:-2, :-2], grey[2:, 2:], 1.3),
        (grey[:-2, 2:], grey[2:, :-2], 1.3),
    ]
    return min(
        _rms(before + after - 2 * middle) / (_rms(after - middle) + 1) / step
        for before, after, step in lines
    )


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
