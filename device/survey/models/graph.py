"""The exported graph as a tile detector, on any runtime.

Its two stages have no data-dependent shape; `survey.counting.proposals` does the choosing between them.

    features: pixels (height, width, 3) uint8 -> pyramid, objectness, reaches, each (cells, n)
    classify: pyramid, proposals (128, 4), size (2) -> boxes (128, 4), scores (128, species)
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from survey.counting.detections import Detections
from survey.counting.detector import Scan, pad, padded_size
from survey.geometry import Floats, Pixels, Size, round_up
from survey.models.file import Stage

FEATURES = ("pyramid", "objectness", "reaches")
RESULTS = ("boxes", "scores")
PROPOSALS_PER_RUN = 128

Arrays = Mapping[str, NDArray[Any]]


class Program(Protocol):
    """Both stages, loaded. The pyramid stays where it was computed."""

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
        """`size` is for a program that was built for one tile size."""
        self.program, self.strides, self.size = program, strides, size

    def scan(self, tile: Pixels) -> Scan:
        size = self.size or padded_size(Size.of(tile), self.strides[-1])
        objectness, anchor_boxes = self.program.run(
            "features", {"pixels": pad(tile, size)}, FEATURES[1:]
        )

        def classify(proposals: Floats) -> Detections:
            runs = np.resize(
                proposals,
                (-(-len(proposals) // PROPOSALS_PER_RUN), PROPOSALS_PER_RUN, 4),
            )
            inputs = (
                {"proposals": run, "size": np.array(size, np.float32)} for run in runs
            )
            parts = [
                Detections(*self.program.run("classify", given, RESULTS))
                for given in inputs
            ]
            return Detections.join(parts)[np.arange(len(proposals))]

        return Scan(size, objectness, anchor_boxes, classify)


class PerSizeDetector:
    """For GPUs, where each tile size costs a build: tiles are padded to one of a few sizes."""

    def __init__(self, load: Callable[[Size], GraphDetector]) -> None:
        self.load = lru_cache(maxsize=4)(load)

    def scan(self, tile: Pixels) -> Scan:
        size = Size(
            *(round_up(side, 512 if side <= 1024 else 128) for side in Size.of(tile))
        )
        return self.load(size).scan(tile)


class LargeTileDetector:
    """For a runtime that takes longer to start than a small photo takes to count."""

    def __init__(
        self, small: GraphDetector, load_large: Callable[[], GraphDetector]
    ) -> None:
        self.small, self.large = small, cache(load_large)

    def scan(self, tile: Pixels) -> Scan:
        return (self.large() if Size.of(tile).pixels > 2e6 else self.small).scan(tile)
