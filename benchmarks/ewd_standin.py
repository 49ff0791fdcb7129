"""This script writes a stand-in for the Eindhoven Wildflower Dataset (EWD).

    python benchmarks/ewd_standin.py FOLDER [--rendered 12]

It has EWD's file names, photo size, long tail of species and empty photos. Every photo
has its own labels. The first few are rendered to match, and the rest are links to
those, which serves for timing and memory but not for accuracy. The species are
invented, apart from EWD's three aggregates, and so is which of them grow together.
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
from survey_trainer.datasets.meadows import save_labels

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
# Each part of the long tail has a number of species, their most and fewest boxes, and
# an exponent for how fast the counts fall. There are about 65,000 boxes in all.
TAIL = [(19, 4196, 1000, 2.6), (22, 999, 500, 1), (61, 499, 100, 1), (58, 99, 3, 0.5)]
MOST_BOXES_IN_A_PHOTO = 704
MOST_SPECIES_IN_A_PHOTO = 7
LARGEST_STAND = 300


def random_look(rng: np.random.Generator) -> Look:
    """Invent the look of a species."""

    def colour(hue: float, saturation: float, value: float) -> Colour:
        red, green, blue = colorsys.hsv_to_rgb(hue % 1, saturation, value)
        return round(255 * red), round(255 * green), round(255 * blue)

    # Hues run from blue through red to yellow. Green would pass for a leaf.
    hue = rng.uniform(0.56, 1.16)
    tip = colour(hue, rng.uniform(0.05, 1), rng.uniform(0.8, 1))
    base = colour(hue + rng.normal(0, 0.07), rng.uniform(0.1, 1), rng.uniform(0.6, 1))
    disc_hue = rng.uniform(0.7, 1.25)
    disc_saturation = rng.uniform(0.4, 1)
    disc_value = rng.uniform(0.2, 1)
    disc_centre = colour(disc_hue, disc_saturation, 0.7 * disc_value)
    disc_rim = colour(disc_hue, disc_saturation, disc_value)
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
        disc_colours=(disc_centre, disc_rim),
        size_range_px=(smallest_px, round(smallest_px * rng.uniform(1.5, 2.4))),
        stamens=int(rng.choice([0, 0, 0, 4, 5, 8, 12])),
    )


def species_totals(rng: np.random.Generator) -> dict[str, int]:
    """Return the number of boxes of each species, with the commonest first."""
    totals = [
        round(fewest * (most / fewest) ** (step**exponent))
        for species_count, most, fewest, exponent in TAIL
        for step in np.linspace(1, 0, species_count)
    ]
    syllables = ["".join(pair) for pair in product("bcdflmnprstv", "aeiou")]
    invented = []
    for _ in totals:
        genus = "".join(rng.choice(syllables, 4)).title()
        epithet = "".join(rng.choice(syllables, 3))
        invented.append(f"{genus} {epithet}")
    return dict(zip(AGGREGATES + invented, totals, strict=False))


def photo_contents(rng: np.random.Generator) -> list[dict[str, int]]:
    """Deal each species out over the photos, in stands of log-normal size.

    Some photos get more species than others, and some stay empty.
    """
    totals = species_totals(rng)
    contents: list[dict[str, int]] = [{} for _ in range(sum(HABITATS.values()))]
    # The first photo is the most crowded one.
    contents[0] = {AGGREGATES[0]: MOST_BOXES_IN_A_PHOTO}
    totals[AGGREGATES[0]] -= MOST_BOXES_IN_A_PHOTO
    for name, remaining in totals.items():
        while remaining:
            stand = min(remaining, LARGEST_STAND, 1 + int(rng.lognormal(2.3, 1.2)))
            counts = contents[rng.integers(1, len(contents))]
            has_room = (
                len(counts) < MOST_SPECIES_IN_A_PHOTO
                and name not in counts
                and sum(counts.values()) + stand < MOST_BOXES_IN_A_PHOTO
            )
            if has_room and (not counts or rng.random() < 0.4):
                counts[name] = stand
                remaining -= stand
    return contents


def write_standin(folder: Path, rendered: int) -> None:
    rng = np.random.default_rng(0)
    contents = photo_contents(rng)
    species = dict.fromkeys(name for counts in contents for name in counts)
    looks = {name: random_look(rng) for name in species}
    habitats = rng.permutation(
        [name for name, photos in HABITATS.items() for _ in range(photos)]
    )
    folder.mkdir(parents=True)
    paths = []
    for number, (counts, habitat) in enumerate(zip(contents, habitats, strict=True)):
        elapsed = timedelta(days=number * 210 // len(contents), seconds=number * 13)
        taken = datetime(2021, 3, 1, 9) + elapsed
        path = folder / f"{taken:%Y%m%d%H%M%S}-{habitat}.jpg"
        paths.append(path)
        flowers = scatter(counts, number, looks=looks)
        if number < rendered:
            path.write_bytes(render(flowers, number, looks=looks).jpeg())
        else:
            path.symlink_to(paths[number % rendered].name)
        save_labels(flowers, path, Size(*FRAME_PX))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rendered", type=int, default=12)
    arguments = parser.parse_args()
    write_standin(arguments.folder, arguments.rendered)
