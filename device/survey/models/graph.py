"""The exported graph as a tile detector, on any runtime.

The graph has two stages, so that a crowded tile is searched in parts without computing its features again:

    features: pixels (height, width, 3) uint8 -> pyramid, objectness, deltas, each (cells, n)
    search:   those three, window (cells), size (2) -> boxes (p, 4), scores (p, species), crowded (1)
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from survey.counting.detections import Detections
from survey.counting.detector import Proposals, Scan, pad, padded_size, window_masks
from survey.counting.geometry import Pixels, Rect, Size, round_up
from survey.models.file import Stage

FEATURES = ("pyramid", "objectness", "deltas")
RESULTS = ("boxes", "scores", "crowded")

Arrays = Mapping[str, NDArray[Any]]


class Program(Protocol):
    """Both stages, loaded. The features stay where they were computed."""

    def run(self, stage: Stage, inputs: Arrays, wanted: Sequence[str]) -> list[NDArray[Any]]: ...


def dimensions(size: Size, strides: Sequence[int]) -> dict[str, int]:
    """The value of each named dimension in the graph."""
    return {**size._asdict(), "cells": sum(size.pixels // stride**2 for stride in strides)}


class GraphDetector:
    def __init__(self, program: Program, strides: Sequence[int], size: Size | None = None) -> None:
        """`size` is for a program that was built for one tile size."""
        self.program, self.strides, self.size = program, strides, size

    def scan(self, tile: Pixels) -> Scan:
        size = self.size or padded_size(Size.of(tile), self.strides[-1])
        self.program.run("features", {"pixels": pad(tile, size)}, ())

        def search(window: Rect) -> Proposals:
            mask = np.concatenate([mask.ravel() for mask in window_masks(window, size, self.strides)])
            inputs = {"window": mask, "size": np.array(size, np.float32)}
            boxes, scores, crowded = self.program.run("search", inputs, RESULTS)
            return Proposals(Detections(boxes, scores), bool(crowded[0]))

        return search


class PerSizeDetector:
    """For GPUs, where each tile size costs a build: tiles are padded to one of a few sizes."""

    def __init__(self, load: Callable[[Size], GraphDetector]) -> None:
        self.load = lru_cache(maxsize=4)(load)

    def scan(self, tile: Pixels) -> Scan:
        size = Size(*(round_up(side, 512 if side <= 1024 else 128) for side in Size.of(tile)))
        return self.load(size).scan(tile)


class LargeTileDetector:
    """For a runtime that takes longer to start than a small photo takes to count."""

    def __init__(self, small: GraphDetector, load_large: Callable[[], GraphDetector]) -> None:
        self.small, self.large = small, cache(load_large)

    def scan(self, tile: Pixels) -> Scan:
        return (self.large() if Size.of(tile).pixels > 1e6 else self.small).scan(tile)
