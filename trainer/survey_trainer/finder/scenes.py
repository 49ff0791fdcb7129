"""The finder's training examples: composed scenes in which every flower has a box."""

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from survey.demo.ground import draw_ground
from survey.geometry import Floats, Rect, Size, areas
from survey.imaging.photo import PAD_RGB, resized
from survey_trainer.finder import colours, equipment, planting, stones, vegetation
from survey_trainer.finder.camera import photograph
from survey_trainer.finder.chance import log_uniform, pick
from survey_trainer.finder.grass import draw_grass
from survey_trainer.finder.inflorescences import build_inflorescence
from survey_trainer.finder.layers import Layer
from survey_trainer.finder.materials import Materials
from survey_trainer.finder.pasting import paste, scaled, window

COARSE_SHARE = 0.34
"""This share of scenes is composed small and enlarged, as in a second look."""
REAL_PHOTO_SHARE = 0.12
SMALLEST_VISIBLE_SHARE = 0.45
"""A flower at the edge is boxed if about half of it shows."""

Scene = tuple[Layer, Floats]
"""A square picture, and the boxes of its flowers."""


class Composer:
    """Composes scenes. What is slow to draw is drawn once, and reused in many poses."""

    def __init__(self, materials: Materials, swards: int, rng: Generator) -> None:
        self.materials = materials
        self.swards = [vegetation.grow_sward(materials, rng) for _ in range(swards)]
        for _ in range(1 + swards // 40):
            demo_ground = np.asarray(draw_ground((1280, 1280), rng))
            self.swards.append(scaled(demo_ground, vegetation.SWARD_PX))
        self.stones = [stones.make_stone(materials, rng) for _ in range(8 * swards)]
        self.inflorescences = [
            build_inflorescence(materials, rng) for _ in range(swards)
        ]

    def compose(self, side_px: int, large_flowers: bool, rng: Generator) -> Scene:
        if self.materials.photos and rng.random() < REAL_PHOTO_SHARE:
            return self._real_photo(side_px, rng)
        if large_flowers:
            return self._meadow(side_px, (side_px / 3, side_px * 0.85), 1.6, rng)
        if rng.random() >= COARSE_SHARE:
            return self._meadow(side_px, (14, side_px * 0.75), 1.1, rng)
        small_px = round(side_px / rng.uniform(1.7, 2.6))
        pixels, boxes = self._meadow(small_px, (6, 24), 0.95, rng)
        return resized(pixels, Size(side_px, side_px)), boxes * side_px / small_px

    def _meadow(
        self,
        side_px: int,
        flower_range_px: tuple[float, float],
        softest_px: float,
        rng: Generator,
    ) -> Scene:
        smallest, largest = flower_range_px
        towards_largest = rng.random() ** 1.3
        typical_px = smallest * (largest / smallest) ** towards_largest
        canvas = Image.fromarray(self._ground(side_px, typical_px, rng))
        self._add_clutter(canvas, typical_px, rng)

        boxes: Floats = np.zeros((0, 4))
        for _ in range(pick([0, 1, 2, 2, 3, 3, 4, 5], rng)):
            size_px = np.clip(typical_px * rng.lognormal(0, 0.4), smallest, largest)
            species = planting.choose_species(
                self.materials, self.inflorescences, size_px, rng
            )
            boxes = planting.plant_clump(canvas, species, size_px, boxes, rng)

        pixels = np.array(canvas)
        if rng.random() < 0.55:  # Grass that stands over the flowers.
            blade_px = np.clip(typical_px / 14, 1, 7) * rng.uniform(0.7, 1.3)
            blades = 1 + int(rng.uniform(0.5, 3) * (side_px / blade_px) ** 2 / 1000)
            green = colours.draw_colour(colours.LIVING_LEAVES, rng)
            draw_grass(pixels, min(blades, 60), blade_px, green, rng.random() ** 2, rng)
        return _framed(photograph(pixels, softest_px, rng), boxes, rng)

    def _ground(self, side_px: int, flower_px: float, rng: Generator) -> Layer:
        """Sward, bare ground or both, at a scale that suits flowers of this size."""
        zoom = np.clip((flower_px / 22) ** 0.55 * rng.lognormal(0, 0.3), 0.35, 3)
        kind = rng.random()
        if kind < 0.15:
            return vegetation.bare_ground(self.materials, side_px, rng)
        sward = window(pick(self.swards, rng), side_px, zoom, rng)
        if kind < 0.45:
            bare = vegetation.bare_ground(self.materials, side_px, rng)
            return vegetation.mixed(bare, sward, rng)
        if kind < 0.65:
            other = window(pick(self.swards, rng), side_px, zoom, rng)
            return vegetation.mixed(other, sward, rng)
        return sward

    def _add_clutter(
        self, canvas: Image.Image, flower_px: float, rng: Generator
    ) -> None:
        """Adds the hard negatives, in about the flowers' size and larger."""
        patches_of_stones = 0.5 if flower_px < planting.SPECK_PX else 1.3
        for _ in range(rng.poisson(patches_of_stones)):
            size_px = flower_px * log_uniform(0.6, 3, rng)
            stones.scatter_stones(canvas, self.stones, size_px, rng)
        if rng.random() < 0.5:
            size_px = flower_px * log_uniform(0.7, 2.5, rng)
            size_px = np.clip(size_px, 7, canvas.width * 0.7)
            vegetation.scatter_leaves(canvas, self.materials, size_px, 1, rng)
        if rng.random() < 0.2:
            equipment.lay_strip(canvas, self.materials, rng)
        if rng.random() < 0.12:
            equipment.lay_marker(canvas, rng)

    def _real_photo(self, side_px: int, rng: Generator) -> Scene:
        """All or part of a boxed photo. Sward shows through where it is covered."""
        photo = pick(self.materials.photos, rng)
        long_side = side_px * log_uniform(0.45, 1.7, rng)
        pixels = scaled(photo.pixels, long_side)
        boxes = photo.boxes * long_side / max(photo.pixels.shape[:2])
        if rng.random() < 0.5:
            pixels = cv2.transpose(pixels)
            boxes = boxes[:, [1, 0, 3, 2]]
        size = np.array(Size.of(pixels))
        for axis in (0, 1):
            if rng.random() < 0.5:
                pixels = cv2.flip(pixels, 1 - axis)
                boxes[:, [axis, axis + 2]] = size[axis] - boxes[:, [axis + 2, axis]]
        corner = np.rint(rng.random(2) * (side_px - size))
        sward = window(pick(self.swards, rng), side_px, rng.uniform(1, 2), rng)
        canvas = Image.fromarray(sward)
        paste(canvas, pixels, corner + size / 2)
        pixels = photograph(np.asarray(canvas), 1.0, rng)
        return _framed(pixels, boxes + np.tile(corner, 2), rng)


def _framed(pixels: Layer, boxes: Floats, rng: Generator) -> Scene:
    """Drops the boxes that are mostly out of view. Some scenes get a tile's padding."""
    shown = Size.of(pixels)
    if rng.random() < 0.1:
        shown = Size(*(shown - rng.integers(32, size=2)).tolist())
        padding = pick([PAD_RGB, (0, 0, 0)], rng)
        pixels[shown.height :] = padding
        pixels[:, shown.width :] = padding
    clipped = Rect(0, 0, *shown).clip(boxes)
    visible = areas(clipped) >= np.maximum(4, SMALLEST_VISIBLE_SHARE * areas(boxes))
    return pixels, clipped[visible]
