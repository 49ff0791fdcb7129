"""This script compares the integer program with a retry heuristic like the paper's.

    python benchmarks/balancing.py STANDIN_FOLDER

The heuristic takes the species from rare to common. For each it draws tiles at random
until every quota is met exactly, and drops the species after 200 failed tries. Both get
the same tiles, and are held to the same rule: no chosen tile shows a dropped species.
"""

import random
import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from survey_trainer.datasets.model import LabelledPhoto, Split, boxes_per_species
from survey_trainer.datasets.reader import read_datasets
from survey_trainer.preparation.balancing import balance
from survey_trainer.preparation.selection import split_tiles

QUOTAS: dict[Split, int] = {"train": 250, "valid": 50, "test": 50}
TRIES = 200

TileContents = dict[LabelledPhoto, Counter[str]]


def species_kept_by_retrying(tiles: Sequence[LabelledPhoto]) -> int:
    """Drop each species that fails, with its tiles, and start over until none does."""
    rng = random.Random(0)
    totals = boxes_per_species(tiles)
    dropped = {name for name, total in totals.items() if total < sum(QUOTAS.values())}
    while True:
        free = {
            tile: Counter(tile.names)
            for tile in tiles
            if tile.names and dropped.isdisjoint(tile.names)
        }
        species = sorted(totals.keys() - dropped, key=lambda name: (totals[name], name))
        failed = first_failure(species, free, rng)
        if failed is None:
            return len(species)
        dropped.add(failed)


def first_failure(
    species: list[str], free: TileContents, rng: random.Random
) -> str | None:
    """Fill the quotas species by species, and return the first that cannot be met."""
    boxes = {split: Counter[str]() for split in QUOTAS}
    for name in species:
        filled = [fill_quota(name, split, boxes[split], free, rng) for split in QUOTAS]
        if not all(filled):
            return name
    return None


def fill_quota(
    name: str, split: Split, boxes: Counter[str], free: TileContents, rng: random.Random
) -> bool:
    """Try to meet one quota exactly. On success, update `boxes` and `free`."""
    quota = QUOTAS[split]
    pool = [
        tile
        for tile, contents in free.items()
        if name in contents and tile.split in (split, None)
    ]
    for _ in range(TRIES):
        rng.shuffle(pool)
        trial = boxes.copy()
        taken = []
        for tile in pool:
            contents = free[tile]
            if all(trial[other] + contents[other] <= quota for other in contents):
                trial.update(contents)
                taken.append(tile)
        if trial[name] == quota:
            for tile in taken:
                boxes.update(free.pop(tile))
            return True
    return False


def main() -> None:
    photos = read_datasets([Path(sys.argv[1])]).photos
    print("| Split by | Integer program | Proven best | Time | Retry heuristic |")
    print("|---|---|---|---|---|")
    for split_by in ("photo", "tile"):
        tiles = split_tiles(photos, split_by, seed=0)
        start = time.perf_counter()
        subset = balance(tiles, QUOTAS)
        seconds = time.perf_counter() - start
        kept = len(boxes_per_species(subset.tiles))
        print(
            f"| {split_by} | {kept} | {subset.optimal} | {seconds:.0f} s | "
            f"{species_kept_by_retrying(tiles)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
