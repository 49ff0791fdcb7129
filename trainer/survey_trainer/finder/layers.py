"""The type of the pictures that scenes are composed from."""

from typing import Any

from numpy.typing import NDArray

Layer = NDArray[Any]
"""An 8-bit picture in RGB or RGBA, or a mask with one channel."""
