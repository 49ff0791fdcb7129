"""Writes a stand-in for the Eindhoven Wildflower Dataset: its names, sizes, long tail and empty photos.

    python benchmarks/ewd_standin.py FOLDER [--rendered 12]

Every photo has its own labels. The first few are rendered to match; the rest are links to those, which
serves for timing and memory but not for accuracy. The species are invented, apart from EWD's three
aggregates, and so is which of them grow together.
"""

import argparse
import colorsys
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path

import numpy as np

from survey.demo.flowers import Colour, Look
from survey.demo.meadow import FRAME_PX, render, scatter
from survey.geometry import Size
from survey_trainer.datasets.model import LabelledPhoto
from survey_trainer.datasets.writer import write_voc

HABITATS = {
    "Roadside": 832,
    "Grassland": 457,
    "Marsh": 423,
    "Urban": 237,
    "Cropland": 53,
}
AGGREGATES = [
    "Buttercup * (aggregate)",
    "Chamomile * (aggregate)",
    "Yellow Composite * (aggregate)",
]
TAIL = [(19, 4196, 1000, 2.6), (22, 999, 500, 1), (61, 499, 100, 1), (58, 99, 3, 0.5)]
"""Species, their most and fewest boxes, and how fast the counts fall; about 65,000 boxes in all."""


def random_look(rng: np.random.Generator) -> Look:
    """An invented species."""

    def colour(hue: float, saturation: float, value: float) -> Colour:
        red, green, blue = colorsys.hsv_to_rgb(hue % 1, saturation, value)
        return round(255 * red), round(255 * green), round(255 * blue)

    hue = rng.uniform(
        0.56, 1.16
    )  # blue through red to yellow: green would pass for a leaf
    tip = colour(hue, rng.uniform(0.05, 1), rng.uniform(0.8, 1))
    base = colour(hue + rng.normal(0, 0.07), rng.uniform(0.1, 1), rng.uniform(0.6, 1))
    disc = rng.uniform(0.7, 1.25), rng.uniform(0.4, 1), rng.uniform(0.2, 1)
    step = rng.uniform(0.55, 0.9)
    smallest_px = int(rng.integers(65, 170))
    return Look(
        petals=int(rng.choice([3, 4, 5, 5, 6, 8, 10, 13, 18, 24, 34])),
        whorl_radii=tuple(step**whorl for whorl in range(rng.choice([1, 1, 2, 3, 5]))),
        petal_width=rng.uniform(0.7, 1.6),
        bluntness=rng.uniform(1.2, 4.5),
        cupping=rng.uniform(0.05, 0.55),
        colours=((base, tip),),
        disc_radius=rng.uniform(0.08, 0.42),
        disc_colours=(colour(disc[0], disc[1], 0.7 * disc[2]), colour(*disc)),
        size_range_px=(smallest_px, round(smallest_px * rng.uniform(1.5, 2.4))),
        stamens=int(rng.choice([0, 0, 0, 4, 5, 8, 12])),
    )


def species_totals(rng: np.random.Generator) -> dict[str, int]:
    totals = [
        round(low * (high / low) ** (step**bend))
        for n, high, low, bend in TAIL
        for step in np.linspace(1, 0, n)
    ]
    syllables = ["".join(pair) for pair in product("bcdflmnprstv", "aeiou")]
    invented = [
        f"{''.join(rng.choice(syllables, 4)).title()} {''.join(rng.choice(syllables, 3))}"
        for _ in totals
    ]
    return dict(zip(AGGREGATES + invented, totals, strict=False))


def photo_contents(rng: np.random.Generator) -> list[dict[str, int]]:
    """Each species is dealt out in stands of skewed size. Some photos are richer than others; some stay empty."""
    totals = species_totals(rng)
    contents: list[dict[str, int]] = [{} for _ in range(sum(HABITATS.values()))]
    contents[0], totals[AGGREGATES[0]] = (
        {AGGREGATES[0]: 704},
        totals[AGGREGATES[0]] - 704,
    )
    for name, left in totals.items():
        while left:
            stand, counts = (
                min(left, 300, 1 + int(rng.lognormal(2.3, 1.2))),
                contents[rng.integers(1, len(contents))],
            )
            if (
                len(counts) < 7
                and name not in counts
                and sum(counts.values()) + stand < 704
                and (not counts or rng.random() < 0.4)
            ):
                counts[name], left = stand, left - stand
    return contents


def write_standin(folder: Path, rendered: int) -> None:
    rng = np.random.default_rng(0)
    contents = photo_contents(rng)
    looks = {
        name: random_look(rng)
        for name in dict.fromkeys(name for counts in contents for name in counts)
    }
    habitats = rng.permutation(
        [name for name, photos in HABITATS.items() for _ in range(photos)]
    )
    folder.mkdir(parents=True)
    paths = []
    for number, (counts, habitat) in enumerate(zip(contents, habitats, strict=True)):
        taken = datetime(2021, 3, 1, 9) + timedelta(
            days=number * 210 // len(contents), seconds=number * 13
        )
        paths.append(folder / f"{taken:%Y%m%d%H%M%S}-{habitat}.jpg")
        flowers = scatter(counts, number, looks=looks)
        if number < rendered:
            paths[-1].write_bytes(render(flowers, number, looks=looks).jpeg())
        else:
            paths[-1].symlink_to(paths[number % rendered].name)
        boxes = np.array([flower.box for flower in flowers], np.float32).reshape(-1, 4)
        write_voc(
            LabelledPhoto(
                paths[-1],
                Size(*FRAME_PX),
                boxes,
                tuple(flower.species for flower in flowers),
            )
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rendered", type=int, default=12)
    write_standin(**vars(parser.parse_args()))
