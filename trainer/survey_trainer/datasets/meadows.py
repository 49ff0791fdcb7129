"""This module saves rendered meadows as a labelled dataset."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from survey.demo.flowers import LOOKS
from survey.demo.meadow import DrawnFlower, Meadow, render, scatter
from survey.geometry import Size
from survey_trainer.datasets.model import LabelledPhoto
from survey_trainer.datasets.writer import write_voc

# Demo meadows take these numbers of flowers and ranges of size in turn. With a range,
# all species have the same sizes, so that a model cannot name a flower by size alone.
_DEMO_MEADOWS = [(60, None), (60, (65, 750)), (500, None), (200, (60, 300))]


def save_meadow(meadow: Meadow, path: Path) -> None:
    """Save a meadow as a JPEG, with its Pascal VOC labels beside it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(meadow.jpeg())
    save_labels(meadow.flowers, path, Size(*meadow.image.size))


def save_labels(flowers: Sequence[DrawnFlower], photo: Path, size: Size) -> None:
    """Save the boxes of drawn flowers as a Pascal VOC file beside their photo."""
    boxes = np.array([flower.box for flower in flowers], np.float32).reshape(-1, 4)
    names = tuple(flower.species for flower in flowers)
    write_voc(LabelledPhoto(photo, size, boxes, names))


def render_demo_meadows(folder: Path, count: int, seed: int) -> None:
    """Render a dataset of the demo's five flowers, from sparse to crowded."""
    render_one = partial(render_demo_meadow, folder=folder, seed=seed)
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(render_one, range(count)))


def render_demo_meadow(number: int, folder: Path, seed: int) -> None:
    """Render and save the meadow of that number in the demo dataset."""
    rng = np.random.default_rng([seed, number])
    flower_count, size_range_px = _DEMO_MEADOWS[number % len(_DEMO_MEADOWS)]
    equal_shares = [1 / len(LOOKS)] * len(LOOKS)
    per_species = rng.multinomial(flower_count, equal_shares).tolist()
    counts = dict(zip(LOOKS, per_species, strict=True))
    # A large seed keeps these meadows distinct from those of the demo and the tests.
    meadow_seed = int(rng.integers(2**20, 2**62))
    flowers = scatter(counts, meadow_seed, size_range_px=size_range_px)
    # Only one meadow is for validation. Rendered flowers are easy, and more of them
    # would outweigh the real photos there.
    split = "valid" if number == 1 else "train"
    path = folder / split / f"meadow-{number:03}.jpg"
    save_meadow(render(flowers, meadow_seed), path)
