"""The counter. Capture, evaluation and the parity gate all run this one."""

from dataclasses import dataclass

from survey.counting.detections import Detections
from survey.counting.detector import Scan, TileDetector
from survey.counting.footprint import Footprint, working_size
from survey.counting.geometry import Pixels, Rect, Size, centres, sides
from survey.counting.merge import merge_across_tiles, merge_within_tile
from survey.counting.photo import Photo
from survey.counting.rules import Rules
from survey.counting.tiling import Tile, plan_tiles, quarters
from survey.errors import NotAssessed

LOWEST_SCORE = 0.01
SMALLEST_WINDOW_PX = 32


@dataclass(frozen=True, slots=True)
class Counter:
    detector: TileDetector
    rules: Rules

    def count(self, photo: Photo, footprint: Footprint) -> Detections:
        """The FCUs on the footprint, in pixels of the upright, full-size photo. Raises `NotAssessed`."""
        return self.candidates(photo, footprint).above(self.rules.thresholds)

    def candidates(self, photo: Photo, footprint: Footprint) -> Detections:
        """As `count`, but with the doubtful detections too."""
        resolution, coarsest = footprint.pixels_per_m2(photo.size), self.rules.coarsest_pixels_per_m2
        if resolution < coarsest:
            raise NotAssessed(
                f"too coarse: {resolution:,.0f} pixels per m², and the model needs {coarsest:,.0f}; "
                "photograph from lower down, or check the area"
            )
        size = working_size(photo.size, footprint, self.rules.pixels_per_m2)
        found = self.detect(photo.decode(size))
        found = found.with_boxes(found.boxes / size.xyxy * photo.size.xyxy)
        return found[footprint.contains(centres(found.boxes), photo.size)]

    def detect(self, pixels: Pixels) -> Detections:
        """Candidates in a picture that is at the working resolution already."""
        overlap = self.rules.largest_fcu_px
        tiles = plan_tiles(Size.of(pixels), self.rules.max_tile_px, overlap, self.rules.strides[-1])
        found = [self._detect_in_tile(pixels, tile) for tile in tiles]
        return merge_across_tiles(tiles, found, slack_px=overlap / 6)

    def _detect_in_tile(self, pixels: Pixels, tile: Tile) -> Detections:
        scan = self.detector.scan(tile.rect.crop(pixels))
        found = Detections.join(_search(scan, Rect(0, 0, *tile.rect.size)))
        found = found.with_boxes(tile.rect.clip(found.boxes + tile.rect.offset))
        return merge_within_tile(found[(found.scores >= LOWEST_SCORE) & (sides(found.boxes).min(axis=1) >= 1)])


def _search(scan: Scan, window: Rect) -> list[Detections]:
    """Searches a crowded window again in parts, so that the proposal budget never changes a count."""
    proposals = scan(window)
    if not proposals.crowded:
        return [proposals.detections]
    if max(window.size) <= SMALLEST_WINDOW_PX:
        raise NotAssessed("too crowded for this model to tell the flowers apart")
    return [part for quarter in quarters(window) for part in _search(scan, quarter)]
