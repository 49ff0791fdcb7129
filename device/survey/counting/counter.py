"""The counter. Capture, evaluation and the parity gate all run this one."""

import math
from dataclasses import dataclass

from survey.counting.config import CountingConfig
from survey.counting.detections import Detections
from survey.counting.detector import TileDetector
from survey.counting.merge import merge_across_tiles, suppress_duplicates
from survey.counting.proposals import search
from survey.counting.rescoring import UNKNOWN_OCCASION, Occasion, rescore
from survey.counting.tiling import Tile, plan_tiles
from survey.errors import NotAssessed
from survey.geometry import Pixels, Size, centres, sides
from survey.ground.footprint import Footprint, working_size
from survey.imaging.photo import Photo, resized

LOWEST_SCORE = 0.01
ENLARGEMENT = 1.4
"""Of a second look. Training shows the network its flowers at this size too."""


@dataclass(frozen=True, slots=True)
class View:
    """A photo, decoded at the working resolution."""

    pixels: Pixels
    full_size: Size
    footprint: Footprint
    occasion: Occasion


@dataclass(frozen=True, slots=True)
class FlowerCounter:
    """Each step raises `NotAssessed` rather than give a doubtful count."""

    detector: TileDetector
    config: CountingConfig

    def view(
        self, photo: Photo, footprint: Footprint, occasion: Occasion = UNKNOWN_OCCASION
    ) -> View:
        """Leaves the detector alone, so any thread may call it."""
        resolution, coarsest = (
            footprint.pixels_per_m2(photo.size),
            self.config.coarsest_pixels_per_m2,
        )
        if resolution < coarsest:
            raise NotAssessed(
                f"too coarse: {resolution:,.0f} pixels per m², and the model needs {coarsest:,.0f}; "
                "photograph from lower down, or check the area"
            )
        pixels = photo.decode(
            working_size(photo.size, footprint, self.config.pixels_per_m2)
        )
        return View(pixels, photo.size, footprint, occasion)

    def count(self, view: View) -> Detections:
        """The FCUs on the footprint, in pixels of the upright, full-size photo."""
        return self.candidates(view).above(self.config.thresholds)

    def candidates(self, view: View) -> Detections:
        """As `count`, but with the doubtful detections too."""
        resolution = view.footprint.pixels_per_m2(Size.of(view.pixels))
        found = rescore(
            self.detect(view.pixels, resolution), self.config, view.occasion
        )
        found = found.with_boxes(
            found.boxes / Size.of(view.pixels).xyxy * view.full_size.xyxy
        )
        return found[view.footprint.contains(centres(found.boxes), view.full_size)]

    def detect(self, pixels: Pixels, pixels_per_m2: float = math.inf) -> Detections:
        """Candidates, before rescoring, in a picture that is no finer than the working resolution."""
        found, size = (
            self._detect_in_tiles(pixels, self.config.largest_fcu_px),
            Size.of(pixels),
        )
        if pixels_per_m2 >= self.config.second_look_below_pixels_per_m2:
            return found
        larger = Size(*(round(side * ENLARGEMENT) for side in size))
        more = self._detect_in_tiles(
            resized(pixels, larger), math.ceil(self.config.largest_fcu_px * ENLARGEMENT)
        )
        return suppress_duplicates(
            Detections.join(
                [found, more.with_boxes(more.boxes / larger.xyxy * size.xyxy)]
            )
        )

    def _detect_in_tiles(self, pixels: Pixels, overlap: int) -> Detections:
        tiles = plan_tiles(
            Size.of(pixels), self.config.max_tile_px, overlap, self.config.strides[-1]
        )
        found = [self._detect_in_tile(pixels, tile) for tile in tiles]
        return merge_across_tiles(tiles, found, slack_px=overlap / 6)

    def _detect_in_tile(self, pixels: Pixels, tile: Tile) -> Detections:
        found = search(self.detector.scan(tile.rect.crop(pixels)), self.config)
        found = found.with_boxes(tile.rect.clip(found.boxes + tile.rect.offset))
        return suppress_duplicates(
            found[
                (found.scores >= LOWEST_SCORE) & (sides(found.boxes).min(axis=1) >= 1)
            ]
        )
