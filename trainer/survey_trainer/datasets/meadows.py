"""Rendered meadows as a labelled dataset."""

from pathlib import Path

import numpy as np

from survey.demo.flowers import LOOKS
from survey.demo.meadow import Meadow, render, scatter
from survey.geometry import Size
from survey_trainer.datasets.model import LabelledPhoto
from survey_trainer.datasets.writer import write_voc


def save_meadow(meadow: Meadow, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(meadow.jpeg())
    boxes = np.array([flower.box for flower in meadow.flowers], np.float32).reshape(
        -1, 4
    )
    write_voc(
        LabelledPhoto(
            path,
            Size(*meadow.image.size),
            boxes,
            tuple(f.species for f in meadow.flowers),
        )
    )


def render_demo_meadow(number: int, folder: Path, seed: int) -> None:
    """The demo's five flowers, sparse to crowded. Every other meadow hides the hint that size gives."""
    rng = np.random.default_rng([seed, number])
    flowers, size_range_px = [
        (60, None),
        (60, (65, 750)),
        (500, None),
        (200, (60, 300)),
    ][number % 4]
    counts = dict(
        zip(
            LOOKS,
            rng.multinomial(flowers, [1 / len(LOOKS)] * len(LOOKS)).tolist(),
            strict=True,
        )
    )
    meadow_seed = int(
        rng.integers(1 << 20, 1 << 62)
    )  # Clear of the small seeds that the demo and tests use.
    meadow = render(
        scatter(counts, meadow_seed, size_range_px=size_range_px), meadow_seed
    )
    # Rendered flowers are easy; more of them in validation would drown the real photos there.
    save_meadow(
        meadow,
        folder / ("valid" if number == 1 else "train") / f"meadow-{number:03}.jpg",
    )
