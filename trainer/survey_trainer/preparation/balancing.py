"""This module chooses the paper's balanced subset of tiles by integer programming.

In that subset, every species has exactly its quota of boxes in each split.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from survey.errors import SurveyError
from survey_trainer.datasets.model import LabelledPhoto, Split, boxes_per_species


class _TileKind(NamedTuple):
    """Tiles of one kind are interchangeable: they have the same split and contents."""

    split: Split | None
    """A tile without a split may go to any."""
    box_counts: tuple[tuple[str, int], ...]


@dataclass(frozen=True, slots=True)
class Balance:
    """A balance holds the chosen tiles, and says which species were dropped."""

    tiles: list[LabelledPhoto]
    dropped: dict[str, str]
    """This gives the reason for each species that was dropped."""
    optimal: bool
    """This is true if it was proven in time that no subset keeps more species."""


def balance(
    tiles: Sequence[LabelledPhoto],
    quotas: Mapping[Split, int],
    seconds: float = 60,
    seed: int = 0,
) -> Balance:
    """Choose tiles that meet the quotas exactly, for as many species as possible.

    No chosen tile shows a dropped species, so that none is learnt as background.
    """
    species = sorted(boxes_per_species(tiles))
    tiles = [tile for tile in tiles if tile.names]

    # Dropping a species removes its tiles, which may leave another species short.
    dropped: dict[str, str] = {}
    while True:
        short = _species_below_quota(tiles, species, quotas, bool(dropped))
        if not short:
            break
        dropped.update(short)
        species = [name for name in species if name not in short]
        tiles = [tile for tile in tiles if short.keys().isdisjoint(tile.names)]
    if not species:
        return Balance([], dropped, optimal=True)

    pools = _shuffled_pools(tiles, seed)
    tile_counts, optimal = _solve(pools, species, quotas, seconds)
    chosen = []
    for (kind, split), count in tile_counts.items():
        for _ in range(count):
            chosen.append(replace(pools[kind].pop(), split=split))

    if optimal:
        reason = "no choice of tiles meets its quotas exactly beside the others'"
    else:
        reason = "not placed within the time limit"
    kept = boxes_per_species(chosen)
    dropped.update({name: reason for name in species if name not in kept})
    return Balance(chosen, dropped, optimal)


def _species_below_quota(
    tiles: Sequence[LabelledPhoto],
    species: Sequence[str],
    quotas: Mapping[Split, int],
    after_drops: bool,
) -> dict[str, str]:
    """Return the species that have too few boxes for the quotas, each with a reason."""
    needed = sum(quotas.values())
    totals = boxes_per_species(tiles)
    available = {
        split: boxes_per_species(tile for tile in tiles if tile.split in (split, None))
        for split in quotas
    }
    where = " on tiles free of dropped species" if after_drops else ""
    reasons = {}
    for name in species:
        if totals[name] < needed:
            reasons[name] = f"{totals[name]} boxes{where}, and {needed} are needed"
            continue
        for split, quota in quotas.items():
            if available[split][name] < quota:
                reasons[name] = (
                    f"{available[split][name]} boxes in the {split} photos{where}, "
                    f"and {quota} are needed"
                )
                break
    return reasons


def _shuffled_pools(
    tiles: Sequence[LabelledPhoto], seed: int
) -> dict[_TileKind, list[LabelledPhoto]]:
    """Group the tiles by kind, in a random order."""
    pools = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(tiles)):
        tile = tiles[index]
        box_counts = tuple(sorted(Counter(tile.names).items()))
        pools[_TileKind(tile.split, box_counts)].append(tile)
    return pools


def _solve(
    pools: Mapping[_TileKind, Sequence[LabelledPhoto]],
    species: Sequence[str],
    quotas: Mapping[Split, int],
    seconds: float,
) -> tuple[dict[tuple[_TileKind, Split], int], bool]:
    """Return how many tiles of each kind go to each split, and if that is optimal.

    The program has an integer variable for each kind and split that the kind may go
    to, followed by a binary variable for each species, which is 1 if it is kept. It
    maximises the number of species kept.
    """
    placements = [
        (kind, split)
        for kind, split in product(pools, quotas)
        if kind.split in (split, None)
    ]
    variable_count = len(placements) + len(species)
    quota_rows = {key: row for row, key in enumerate(product(species, quotas))}
    pool_rows = {kind: row for row, kind in enumerate(pools)}

    # For each species and split, the boxes chosen minus the quota, if the species is
    # kept, must be zero. For each kind, no more tiles can be used than there are.
    surplus = sparse.lil_array((len(quota_rows), variable_count))
    tiles_used = sparse.lil_array((len(pools), variable_count))
    for column, (kind, split) in enumerate(placements):
        tiles_used[pool_rows[kind], column] = 1
        for name, count in kind.box_counts:
            surplus[quota_rows[name, split], column] = count
    for (name, split), row in quota_rows.items():
        surplus[row, len(placements) + species.index(name)] = -quotas[split]

    cost = np.concatenate([np.zeros(len(placements)), -np.ones(len(species))])
    upper_bounds = [len(pools[kind]) for kind, _ in placements] + [1] * len(species)
    result = milp(
        cost,
        integrality=1,
        bounds=(0, upper_bounds),
        constraints=[
            LinearConstraint(surplus, 0, 0),
            LinearConstraint(tiles_used, ub=[len(pool) for pool in pools.values()]),
        ],
        options={"time_limit": seconds},
    )
    if result.x is None:
        raise SurveyError(
            f"no balanced subset was found in {seconds:g} s; "
            "allow more with --time-limit"
        )
    tile_counts = np.rint(result.x[: len(placements)]).astype(int).tolist()
    optimal = result.status == 0
    return dict(zip(placements, tile_counts, strict=True)), optimal
