"""The counter: from a photo to one box for each flower on its footprint.

Capture, recounts, evaluation and the parity gate all run this one counter.
"""

import math
from dataclasses import dataclass

from survey.counting.config import CountingConfig
from survey.counting.detections import Detections
from survey.counting.detector import TileDetector
from survey.counting.merge import (
    merge_across_tiles,
    suppress_duplicates,
    suppress_nested,
)
from survey.counting.proposals import search
from survey.counting.rescoring import UNKNOWN_OCCASION, Occasion, rescore
from survey.counting.tiling import Tile, plan_tiles
from survey.errors import NotAssessed, needing_memory
from survey.geometry import Pixels, Rect, Size, centres, sides
from survey.ground.footprint import Footprint, working_size
from survey.imaging.orientation import standard_turn
from survey.imaging.photo import Photo, resized

LOWEST_SCORE = 0.01
"""Boxes with a lower flower score are dropped at once."""


@dataclass(frozen=True, slots=True)
class View:
    """A photo, decoded at the working resolution and ready to be counted."""

    pixels: Pixels
    full_size: Size
    footprint: Footprint
    occasion: Occasion


@dataclass(frozen=True, slots=True)
class FlowerCounter:
    """Counts flowers with a detector. It raises `NotAssessed` rather than guess."""

    detector: TileDetector
    config: CountingConfig

    def view(
        self, photo: Photo, footprint: Footprint, occasion: Occasion = UNKNOWN_OCCASION
    ) -> View:
        """Decodes a photo. This does not use the detector, so any thread may call it."""
        resolution = footprint.pixels_per_m2(photo.size)
        coarsest = self.config.coarsest_pixels_per_m2
        if resolution < coarsest:
            raise NotAssessed(
                f"too coarse: {resolution:,.0f} pixels per m², and the model needs "
                f"{coarsest:,.0f}; photograph from lower down, or check the area"
            )
        size = working_size(photo.size, footprint, self.config.pixels_per_m2)
        # The network cannot place a flower that is under two of its cells wide.
        if min(size) < 2 * self.config.strides[0]:
            raise NotAssessed(
                f"too narrow: {photo.size.width}×{photo.size.height} pixels "
                "leave no room for a flower"
            )
        return View(photo.decode(size), photo.size, footprint, occasion)

    def count(self, view: View) -> Detections:
        """The FCUs on the footprint, in pixels of the upright, full-size photo."""
        return self.candidates(view).above(self.config.thresholds)

    @needing_memory()
    def candidates(self, view: View) -> Detections:
        """As `count`, but with the boxes that are below the threshold too."""
        size = Size.of(view.pixels)
        found = self.detect(view.pixels, view.footprint.pixels_per_m2(size))
        found = rescore(found, self.config, view.occasion)
        found = found.with_boxes(found.boxes / size.xyxy * view.full_size.xyxy)
        return found[view.footprint.contains(centres(found.boxes), view.full_size)]

    def detect(self, pixels: Pixels, pixels_per_m2: float = math.inf) -> Detections:
        """Finds candidates in a picture that is no finer than the working resolution."""
        if not self.config.turn_to_standard:
            return self._detect(pixels, pixels_per_m2)
        turn = standard_turn(pixels)
        turned = turn.pixels(pixels)
        found = self._detect(turned, pixels_per_m2)
        return found.with_boxes(turn.inverse.boxes(found.boxes, Size.of(turned)))

    def _detect(self, pixels: Pixels, pixels_per_m2: float) -> Detections:
        found = self._detect_in_tiles(pixels, self.config.largest_fcu_px)
        enlargement = self.config.enlargement(pixels_per_m2)
        if enlargement:
            found = Detections.join([found, self._second_look(pixels, enlargement)])
            found = suppress_duplicates(found, found.flower_scores)
        if self.config.suppress_nested:
            found = suppress_nested(found)
        return found

    def search_tile(self, pixels: Pixels, tile: Rect) -> Detections:
        """Runs both stages on part of a picture. A flower may still have many boxes."""
        found = search(self.detector.scan(tile.crop(pixels)), self.config)
        found = found.with_boxes(tile.clip(found.boxes + tile.offset))
        return found[sides(found.boxes).min(axis=1) >= 1]

    def _second_look(self, pixels: Pixels, factor: float) -> Detections:
        size = Size.of(pixels)
        larger = Size(round(size.width * factor), round(size.height * factor))
        overlap_px = math.ceil(self.config.largest_fcu_px * factor)
        found = self._detect_in_tiles(resized(pixels, larger), overlap_px)
        return found.with_boxes(found.boxes / larger.xyxy * size.xyxy)

    def _detect_in_tiles(self, pixels: Pixels, overlap_px: int) -> Detections:
        stride = self.config.strides[-1]
        tiles = plan_tiles(Size.of(pixels), self.config.max_tile_px, overlap_px, stride)
        found = [self._detect_in_tile(pixels, tile) for tile in tiles]
        return merge_across_tiles(tiles, found, slack_px=overlap_px / 6)

    def _detect_in_tile(self, pixels: Pixels, tile: Tile) -> Detections:
        found = self.search_tile(pixels, tile.rect)
        found = found[found.flower_scores >= LOWEST_SCORE]
        return suppress_duplicates(found, found.flower_scores)
