"""Compares the integer program with a retry heuristic like the paper's, on the same tiles.

    python benchmarks/balancing.py STANDIN_FOLDER

The heuristic takes the species from rare to common. For each it draws tiles at random until every quota is
met exactly, and drops the species after 200 failed tries. Both are held to the same rule: no chosen tile
shows a dropped species.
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


def retry(tiles: Sequence[LabelledPhoto], tries: int = 200) -> int:
    """The number of species kept. A species that fails is dropped with its tiles, and its companions start over."""
    rng, totals = random.Random(0), boxes_per_species(tiles)
    dropped = {name for name, total in totals.items() if total < sum(QUOTAS.values())}
    while True:
        free = {
            tile: Counter(tile.names)
            for tile in tiles
            if tile.names and dropped.isdisjoint(tile.names)
        }
        have = {split: Counter[str]() for split in QUOTAS}
        failed = None
        for name in sorted(
            totals.keys() - dropped, key=lambda name: (totals[name], name)
        ):
            for split, quota in QUOTAS.items():
                pool = [
                    tile
                    for tile, held in free.items()
                    if name in held and tile.split in (split, None)
                ]
                for _ in range(tries):
                    rng.shuffle(pool)
                    trial, taken = have[split].copy(), []
                    for tile in pool:
                        if all(
                            trial[other] + boxes <= quota
                            for other, boxes in free[tile].items()
                        ):
                            trial.update(free[tile])
                            taken.append(tile)
                    if trial[name] == quota:
                        have[split] = trial
                        for tile in taken:
                            del free[tile]
                        break
                else:
                    failed = failed or name
            if failed:
                break
        if not failed:
            return len(totals) - len(dropped)
        dropped.add(failed)


if __name__ == "__main__":
    photos = read_datasets([Path(sys.argv[1])]).photos
    print(
        "| Split by | Integer program | Proven best | Time | Retry heuristic |\n|---|---|---|---|---|"
    )
    for split_by in ("photo", "tile"):
        tiles, start = split_tiles(photos, split_by, seed=0), time.perf_counter()
        found = balance(tiles, QUOTAS)
        kept, seconds = len(boxes_per_species(found.tiles)), time.perf_counter() - start
        print(
            f"| {split_by} | {kept} | {found.optimal} | {seconds:.0f} s | {retry(tiles)} |",
            flush=True,
        )
