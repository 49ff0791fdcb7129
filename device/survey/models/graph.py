"""The exported graph as a tile detector, on any runtime.

Neither of its two stages has a data-dependent shape, because the proposals are
chosen between them, by `survey.counting.proposals`.

    features: pixels (height, width, 3) -> pyramid, objectness, anchor boxes
    classify: pyramid, proposals (128, 4), size (2) -> boxes (128, 4), scores
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from survey.counting.detections import Detections
from survey.counting.detector import Scan, pad, padded_size
from survey.geometry import Floats, Pixels, Size, round_up
from survey.models.file import Stage

FEATURES = ("pyramid", "objectness", "reaches")
"""The first stage's outputs. "reaches" is the file's name for the anchor boxes."""
RESULTS = ("boxes", "scores")
PROPOSALS_PER_RUN = 128

Arrays = Mapping[str, NDArray[Any]]


class Program(Protocol):
    """Both stages, loaded on a runtime, which keeps the pyramid between them."""

    def run(
        self, stage: Stage, inputs: Arrays, wanted: Sequence[str]
    ) -> list[NDArray[Any]]: ...


def dimensions(size: Size, strides: Sequence[int]) -> dict[str, int]:
    """The value of each named dimension in the graph."""
    return {
        **size._asdict(),
        "cells": sum(size.pixels // stride**2 for stride in strides),
    }


class GraphDetector:
    def __init__(
        self, program: Program, strides: Sequence[int], size: Size | None = None
    ) -> None:
        """Give `size` if the program was built for one tile size."""
        self.program = program
        self.strides = strides
        self.size = size

    def scan(self, tile: Pixels) -> Scan:
        size = self.size or padded_size(Size.of(tile), self.strides[-1])
        inputs = {"pixels": pad(tile, size)}
        objectness, anchor_boxes = self.program.run("features", inputs, FEATURES[1:])
        return Scan(size, objectness, anchor_boxes, partial(self._classify, size))

    def _classify(self, size: Size, proposals: Floats) -> Detections:
        runs = math.ceil(len(proposals) / PROPOSALS_PER_RUN)
        parts = []
        # The last run is filled up with repeats, which are dropped at the end.
        for batch in np.resize(proposals, (runs, PROPOSALS_PER_RUN, 4)):
            inputs = {"proposals": batch, "size": np.array(size, np.float32)}
            boxes, class_scores = self.program.run("classify", inputs, RESULTS)
            parts.append(Detections.from_class_scores(boxes, class_scores))
        return Detections.join(parts)[np.arange(len(proposals))]


class PerSizeDetector:
    """Pads tiles to one of a few sizes, because on a GPU each size costs a build."""

    def __init__(self, load: Callable[[Size], GraphDetector]) -> None:
        self.load = lru_cache(maxsize=4)(load)

    def scan(self, tile: Pixels) -> Scan:
        width, height = Size.of(tile)
        return self.load(Size(_built_side(width), _built_side(height))).scan(tile)


def _built_side(side_px: int) -> int:
    return round_up(side_px, 512 if side_px <= 1024 else 128)


class LargeTileDetector:
    """Loads a faster runtime only for large tiles, which repay its slow start."""

    def __init__(
        self, small: GraphDetector, load_large: Callable[[], GraphDetector]
    ) -> None:
        self.small = small
        self.large = cache(load_large)

    def scan(self, tile: Pixels) -> Scan:
        if Size.of(tile).pixels > 2e6:
            return self.large().scan(tile)
        return self.small.scan(tile)
