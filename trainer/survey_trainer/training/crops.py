"""Training examples: the edge preset's random crops, and the paper's tiles."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from survey.geometry import Floats, Ints, Rect, Size, areas, sides
from survey.imaging.photo import PAD_RGB
from survey_trainer.datasets.model import LabelledPhoto, boxes_per_species
from survey_trainer.training.augmenting import Piece, augmented, feathered, random_scale
from survey_trainer.training.photo_cache import PhotoCache

SMALLEST_PIECE_PX = 80
MOSAIC_SHARE = 0.3
"""This share of crops is divided into four parts, from four photos."""
BACKGROUND_SHARE = 0.04
PASTES = 4
DECOY_SHARE = 0.35
"""This share of pasted patches is off its flower, so that a seam is no hint of one."""
RARE_SHARE = 0.5
"""A species with under this share of the mean species' boxes is sampled more often."""

Example = tuple[Tensor, dict[str, Tensor]]


def as_example(image: Image.Image, boxes: Floats, labels: Ints) -> Example:
    """Converts to torchvision's form, in which class 0 is the background."""
    target = {
        "boxes": torch.tensor(boxes, dtype=torch.float32),
        "labels": torch.tensor(labels) + 1,
    }
    return torch.from_numpy(np.array(image)).permute(2, 0, 1), target


class Crops:
    """Makes square crops, filled with augmented pieces of photos and pasted flowers.

    A crop depends only on the seed and its number. So it is the same after resuming,
    and however many processes train.
    """

    def __init__(
        self,
        photos: Sequence[LabelledPhoto],
        background: Sequence[LabelledPhoto],
        species: Sequence[str],
        cache: PhotoCache,
        crop_px: int,
        seed: int,
    ) -> None:
        self.photos = photos
        self.background = background
        self.species = species
        self.cache = cache
        self.crop_px = crop_px
        self.seed = seed

        # Repeat-factor sampling: a photo is drawn as often as its rarest species needs.
        counts = boxes_per_species(photos)
        enough = RARE_SHARE * counts.total() / len(counts)
        self.rarity = np.sqrt([max(1, enough / counts[name]) for name in species])
        repeats = [self.rarity[p.labels(species)].max(initial=1) for p in photos]
        # A large photo holds more crops, but they are much alike: hence the root.
        pixels = np.array([p.working_pixels(cache.pixels_per_m2) for p in photos])
        self.photo_chances = np.sqrt(np.maximum(1, pixels / crop_px**2)) * repeats
        self.photo_chances /= self.photo_chances.sum()

        # For pasting, shape (photos, species). Every species is as likely as any other.
        boxes = [np.bincount(p.labels(species), minlength=len(species)) for p in photos]
        self.paste_chances = np.sqrt(boxes)
        self.paste_chances /= self.paste_chances.sum(axis=0).clip(min=1)
        self.paste_chances /= self.paste_chances.sum()

    def __call__(self, number: int) -> Example:
        rng = np.random.default_rng([self.seed, number])
        canvas = Image.new("RGB", (self.crop_px, self.crop_px), PAD_RGB)
        boxes: list[Floats] = []
        labels: list[Ints] = []
        empty_rooms = self._rooms(rng)
        while empty_rooms:
            room = empty_rooms.pop()
            piece = self._piece(room.size, rng)
            canvas.paste(piece.image, (room.left, room.top))
            boxes.append(piece.boxes + room.offset)
            labels.append(piece.labels)
            # A small photo leaves room beside it and below it.
            right = room.left + piece.image.width
            bottom = room.top + piece.image.height
            for rest in (
                room._replace(left=right, bottom=bottom),
                room._replace(top=bottom),
            ):
                if min(rest.size) >= SMALLEST_PIECE_PX:
                    empty_rooms.append(rest)
        for _ in range(PASTES):
            patch = self._flower_patch(rng)
            spot = self._free_spot(patch, np.concatenate(boxes), rng) if patch else None
            if patch and spot:
                canvas.paste(patch.image, spot[:2], feathered(spot.size))
                boxes.append(patch.boxes + spot.offset)
                labels.append(patch.labels)
        return as_example(canvas, np.concatenate(boxes), np.concatenate(labels))

    def _rooms(self, rng: Generator) -> list[Rect]:
        side = self.crop_px
        if rng.random() >= MOSAIC_SHARE:
            return [Rect(0, 0, side, side)]
        x, y = rng.integers(side // 3, side * 2 // 3, 2).tolist()
        return [
            Rect(0, 0, x, y),
            Rect(0, y, x, side),
            Rect(x, 0, side, y),
            Rect(x, y, side, side),
        ]

    def _piece(self, room: Size, rng: Generator) -> Piece:
        """An augmented part of a random photo, no larger than the room."""
        if self.background and rng.random() < BACKGROUND_SHARE:
            photo = self.background[int(rng.integers(len(self.background)))]
        else:
            photo = self.photos[rng.choice(len(self.photos), p=self.photo_chances)]
        pixels, boxes = self.cache.view(photo)
        labels = photo.labels(self.species)
        scale = random_scale(rng)
        wanted = np.array(room) / scale
        source = _window(Size.of(pixels), wanted, boxes, self.rarity[labels], rng)
        return augmented(pixels, boxes, labels, source, scale, room, rng)

    def _flower_patch(self, rng: Generator) -> Piece | None:
        """One flower with a margin around it, unless that is too small or too large."""
        choice = rng.choice(self.paste_chances.size, p=self.paste_chances.ravel())
        photo_index, label = divmod(choice, len(self.species))
        photo = self.photos[photo_index]
        pixels, boxes = self.cache.view(photo)
        labels = photo.labels(self.species)
        scale = random_scale(rng)
        row = rng.choice(np.flatnonzero(labels == label))
        flower_sides = sides(boxes)[row]
        around = boxes[row] + np.array([-1, -1, 1, 1]) * (4 + flower_sides.mean() / 5)
        shift = rng.normal(0, 2, 2) * flower_sides
        if rng.random() < DECOY_SHARE:
            around += np.tile(shift, 2)
        around = Rect(0, 0, *Size.of(pixels)).clip(around)
        source = Rect(*around.round().astype(int).tolist())
        if min(source.size) < 4 or max(source.size * scale) >= self.crop_px / 2:
            return None
        room = Size(self.crop_px, self.crop_px)
        return augmented(pixels, boxes, labels, source, scale, room, rng)

    def _free_spot(self, patch: Piece, taken: Floats, rng: Generator) -> Rect | None:
        """A place where a patch hides no flower, if a few tries find one."""
        width, height = patch.image.size
        limits = (self.crop_px - width, self.crop_px - height)
        for left, top in rng.integers(limits, size=(8, 2)).tolist():
            spot = Rect(left, top, left + width, top + height)
            if (areas(spot.clip(taken)) <= 0.1 * areas(taken)).all():
                return spot
        return None


def _window(
    photo: Size, wanted: Floats, boxes: Floats, weights: Floats, rng: Generator
) -> Rect:
    """A part of a photo. It usually holds a flower, since a meadow is mostly grass."""
    extent = np.clip(np.rint(wanted), 1, photo)
    corner = rng.random(2) * (photo - extent)
    if len(boxes) and rng.random() < 0.7:
        box = boxes[rng.choice(len(boxes), p=weights / weights.sum())]
        corner = box[:2] + rng.random(2) * (box[2:] - extent - box[:2])
        corner = np.clip(corner, 0, photo - extent)
    left, top = corner.astype(int).tolist()
    return Rect(left, top, left + int(extent[0]), top + int(extent[1]))


class Tiles:
    """Gives each tile once an epoch, in a new order, and mirrors half of them."""

    def __init__(
        self,
        tiles: Sequence[LabelledPhoto],
        species: Sequence[str],
        cache: PhotoCache,
        seed: int,
    ) -> None:
        self.tiles = tiles
        self.species = species
        self.cache = cache
        self.seed = seed

    def __call__(self, number: int) -> Example:
        epoch, place = divmod(number, len(self.tiles))
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.tiles))
        tile = self.tiles[order[place]]
        pixels, boxes = self.cache.view(tile)
        if np.random.default_rng([self.seed, epoch, place]).random() < 0.5:
            pixels = pixels[:, ::-1]
            boxes[:, [0, 2]] = pixels.shape[1] - boxes[:, [2, 0]]
        image = Image.fromarray(np.ascontiguousarray(pixels))
        return as_example(image, boxes, tile.labels(self.species))
