"""Training examples: the edge preset's crops, packed with jittered pieces of photos, and the paper's tiles."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image, ImageFilter
from torch import Tensor

from survey.geometry import Floats, Ints, Pixels, Rect, Size, areas, sides
from survey.imaging.photo import PAD_RGB
from survey_trainer.datasets.model import LabelledPhoto, boxes_per_species
from survey_trainer.training.photo_cache import PhotoCache

SCALE_RANGE = (0.6, 1.6)
SMALLEST_PIECE_PX = 80
BACKGROUND_SHARE = 0.04
PASTES = 4
DECOY_SHARE = 0.35
RARE_SHARE = 0.5
"""A species in fewer than this share of an even split of the boxes is sampled more often."""

Example = tuple[Tensor, dict[str, Tensor]]


def as_example(image: Image.Image, boxes: Floats, labels: Ints) -> Example:
    """torchvision's form, in which class 0 is the background."""
    target = {
        "boxes": torch.tensor(boxes, dtype=torch.float32),
        "labels": torch.tensor(labels) + 1,
    }
    return torch.from_numpy(np.array(image)).permute(2, 0, 1), target


class Crops:
    """A crop depends only on the seed and its number, so resuming and several processes change nothing."""

    def __init__(
        self,
        photos: Sequence[LabelledPhoto],
        background: Sequence[LabelledPhoto],
        species: Sequence[str],
        cache: PhotoCache,
        crop_px: int,
        seed: int,
    ) -> None:
        self.photos, self.background, self.species = photos, background, species
        self.cache, self.crop_px, self.seed = cache, crop_px, seed
        counts = boxes_per_species(photos)
        even = RARE_SHARE * counts.total() / len(counts)
        self.rarity = np.sqrt([max(1, even / counts[name]) for name in species])
        # Repeat-factor sampling; and a large photo holds more crops, though they are much alike.
        repeats = [
            self.rarity[photo.labels(species)].max(initial=1) for photo in photos
        ]
        crops = [
            max(1, photo.working_pixels(cache.pixels_per_m2) / crop_px**2)
            for photo in photos
        ]
        self.chances = np.sqrt(crops) * repeats
        self.chances /= self.chances.sum()
        # Likewise for pasting: the flowers of one photo are much alike.
        shares = np.sqrt(
            [
                np.bincount(photo.labels(species), minlength=len(species))
                for photo in photos
            ]
        )
        self.paste_chances = shares / shares.sum(axis=0).clip(min=1)
        self.paste_chances /= self.paste_chances.sum()

    def __call__(self, number: int) -> Example:
        rng = np.random.default_rng([self.seed, number])
        canvas = Image.new("RGB", (self.crop_px, self.crop_px), PAD_RGB)
        boxes, labels = list[Floats](), list[Ints]()
        free = [Rect(0, 0, *canvas.size)]
        if rng.random() < 0.3:
            x, y = rng.integers(self.crop_px // 3, self.crop_px * 2 // 3, 2).tolist()
            free = [
                Rect(a, b, c, d)
                for a, c in ((0, x), (x, canvas.width))
                for b, d in ((0, y), (y, canvas.height))
            ]
        while free:
            room = free.pop()
            piece, piece_boxes, piece_labels = self._piece(room.size, rng)
            canvas.paste(piece, room[:2])
            boxes.append(piece_boxes + room.offset)
            labels.append(piece_labels)
            right, bottom = room.left + piece.width, room.top + piece.height
            left_over = (
                Rect(right, room.top, room.right, bottom),
                Rect(room.left, bottom, *room[2:]),
            )
            free += [rect for rect in left_over if min(rect.size) >= SMALLEST_PIECE_PX]
        for _ in range(PASTES):
            pasted_boxes, pasted_labels = self._paste(
                canvas, np.concatenate(boxes), rng
            )
            boxes.append(pasted_boxes)
            labels.append(pasted_labels)
        return as_example(canvas, np.concatenate(boxes), np.concatenate(labels))

    def _paste(
        self, canvas: Image.Image, taken: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        """Blends a flower of any species, each as likely, into a free spot."""
        index, label = divmod(
            rng.choice(self.paste_chances.size, p=self.paste_chances.ravel()),
            len(self.species),
        )
        pixels, boxes = self.cache.view(self.photos[index])
        labels, scale = self.photos[index].labels(self.species), _scale(rng)
        row = rng.choice(np.flatnonzero(labels == label))
        margin = np.array([-1, -1, 1, 1]) * (4 + sides(boxes)[row].mean() / 5)
        # Some patches miss their flower, or a seam would be a hint that there is one.
        margin += np.tile(rng.normal(0, 2, 2) * sides(boxes)[row], 2) * (
            rng.random() < DECOY_SHARE
        )
        source = Rect(
            *Rect(0, 0, *Size.of(pixels))
            .clip(boxes[row] + margin)
            .round()
            .astype(int)
            .tolist()
        )
        if min(source.size) >= 4 and max(source.size * scale) < self.crop_px / 2:
            piece, boxes, labels = _cut(
                pixels, boxes, labels, source, scale, Size(*canvas.size), rng
            )
            for left, top in rng.integers(
                self.crop_px - np.array(piece.size), size=(8, 2)
            ).tolist():
                spot = Rect(left, top, left + piece.width, top + piece.height)
                if (areas(spot.clip(taken)) <= 0.1 * areas(taken)).all():
                    canvas.paste(piece, spot[:2], _feathered(piece.size))
                    return boxes + spot.offset, labels
        return boxes[:0], labels[:0]

    def _piece(
        self, room: Size, rng: np.random.Generator
    ) -> tuple[Image.Image, Floats, Ints]:
        if self.background and rng.random() < BACKGROUND_SHARE:
            photo = self.background[int(rng.integers(len(self.background)))]
        else:
            photo = self.photos[rng.choice(len(self.photos), p=self.chances)]
        pixels, boxes = self.cache.view(photo)
        labels = photo.labels(self.species)
        scale = _scale(rng)
        source = _window(
            Size.of(pixels), np.array(room) / scale, boxes, self.rarity[labels], rng
        )
        return _cut(pixels, boxes, labels, source, scale, room, rng)


class Tiles:
    """Each tile once an epoch, in a new order, and mirrored half the time."""

    def __init__(
        self,
        tiles: Sequence[LabelledPhoto],
        species: Sequence[str],
        cache: PhotoCache,
        seed: int,
    ) -> None:
        self.tiles, self.species, self.cache, self.seed = tiles, species, cache, seed

    def __call__(self, number: int) -> Example:
        epoch, place = divmod(number, len(self.tiles))
        tile = self.tiles[
            np.random.default_rng([self.seed, epoch]).permutation(len(self.tiles))[
                place
            ]
        ]
        pixels, boxes = self.cache.view(tile)
        if np.random.default_rng([self.seed, epoch, place]).random() < 0.5:
            pixels, boxes[:, [0, 2]] = (
                pixels[:, ::-1],
                pixels.shape[1] - boxes[:, [2, 0]],
            )
        return as_example(
            Image.fromarray(np.ascontiguousarray(pixels)),
            boxes,
            tile.labels(self.species),
        )


def _scale(rng: np.random.Generator) -> Floats:
    return np.exp(rng.uniform(*np.log(SCALE_RANGE)) + rng.uniform(-0.1, 0.1, 2))


def _cut(
    pixels: Pixels,
    boxes: Floats,
    labels: Ints,
    source: Rect,
    scale: Floats,
    room: Size,
    rng: np.random.Generator,
) -> tuple[Image.Image, Floats, Ints]:
    """Part of a photo, scaled, mirrored, turned and relit, with the boxes that are left in it."""
    size = Size(*np.clip(np.rint(source.size * scale), 1, room).astype(int).tolist())
    piece = Image.fromarray(np.ascontiguousarray(source.crop(pixels))).resize(
        size, Image.Resampling.BILINEAR
    )
    clipped = source.clip(boxes)
    moved = (clipped - source.offset) / source.size.xyxy * size.xyxy
    # The labelling rule at a photo's edge: box a flower if half of it shows. Labellers err on the side of boxing.
    kept = (areas(clipped) >= 0.4 * areas(boxes)) & (sides(moved).min(axis=1) >= 3)
    # A top view has no up. Half the pieces keep theirs, for datasets that are not quite top views.
    turned = rng.random() < 0.5
    for axis, chance in enumerate((0.5, 0.5 * turned)):
        if rng.random() < chance:
            piece = piece.transpose(Image.Transpose(axis))
            moved[:, [axis, axis + 2]] = size[axis] - moved[:, [axis + 2, axis]]
    if (
        turned
        and rng.random() < 0.5
        and size.height <= room.width
        and size.width <= room.height
    ):
        piece, moved = (
            piece.transpose(Image.Transpose.TRANSPOSE),
            moved[:, [1, 0, 3, 2]],
        )
    return _relit(piece, rng), moved[kept], labels[kept]


def _feathered(size: tuple[int, int]) -> Image.Image:
    """A mask that fades out over the outer eighth."""
    across, down = (
        np.clip(8 * (0.5 - np.abs(np.linspace(-0.5, 0.5, side))), 0, 1) for side in size
    )
    return Image.fromarray((255 * np.outer(down, across)).astype(np.uint8))


def _window(
    photo: Size,
    wanted: Floats,
    boxes: Floats,
    weights: Floats,
    rng: np.random.Generator,
) -> Rect:
    """Mostly around a flower, since a meadow is mostly grass."""
    extent = np.clip(np.rint(wanted), 1, photo)
    corner = rng.random(2) * (photo - extent)
    if len(boxes) and rng.random() < 0.7:
        box = boxes[rng.choice(len(boxes), p=weights / weights.sum())]
        corner = np.clip(
            box[:2] + rng.random(2) * (box[2:] - extent - box[:2]), 0, photo - extent
        )
    left, top = corner.astype(int).tolist()
    return Rect(left, top, left + int(extent[0]), top + int(extent[1]))


def _relit(piece: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Exposure, contrast, saturation and white balance in one pass. Hue tells species apart, so it stays."""
    exposure, contrast, saturation = np.exp(rng.uniform(-1, 1, 3) * (0.3, 0.2, 0.3))
    colours = saturation * np.eye(3) + (1 - saturation) * np.array(
        [0.299, 0.587, 0.114]
    )
    gains = exposure * np.exp(rng.normal(0, 0.04, (3, 1)))
    matrix = gains * np.hstack(
        [contrast * colours, np.full((3, 1), 110 * (1 - contrast))]
    )
    piece = piece.convert("RGB", tuple(matrix.ravel()))
    return (
        piece.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 1.2)))
        if rng.random() < 0.1
        else piece
    )
