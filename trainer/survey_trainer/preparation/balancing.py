"""The paper's balanced subset, as an integer program: exactly so many boxes per species and split."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from survey.errors import SurveyError
from survey_trainer.datasets.model import LabelledPhoto, Split, boxes_per_species

Kind = tuple[Split | None, tuple[tuple[str, int], ...]]
"""Tiles with the same split and contents are interchangeable. With no split, they may go to any."""


@dataclass(frozen=True, slots=True)
class Balance:
    tiles: list[LabelledPhoto]
    dropped: dict[str, str]
    """Why, per species."""
    optimal: bool
    """No subset keeps more species. False if time ran out before that was proven."""


def balance(
    tiles: Sequence[LabelledPhoto],
    quotas: Mapping[Split, int],
    seconds: float = 60,
    seed: int = 0,
) -> Balance:
    """Keeps as many species as possible. No chosen tile shows a dropped one, so none is learnt as background."""
    species = sorted(boxes_per_species(tiles))
    tiles = [tile for tile in tiles if tile.names]
    dropped: dict[str, str] = {}
    while short := _too_few(
        tiles, [name for name in species if name not in dropped], quotas, bool(dropped)
    ):
        dropped |= short
        tiles = [tile for tile in tiles if short.keys().isdisjoint(tile.names)]
    pools: dict[Kind, list[LabelledPhoto]] = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(tiles)):
        pools[
            tiles[index].split, tuple(sorted(Counter(tiles[index].names).items()))
        ].append(tiles[index])
    candidates = [name for name in species if name not in dropped]
    taken, optimal = (
        _solve(pools, candidates, quotas, seconds) if candidates else ({}, True)
    )
    chosen = [
        replace(pools[kind].pop(), split=split)
        for (kind, split), count in taken.items()
        for _ in range(count)
    ]
    why = (
        "no choice of tiles meets its quotas exactly beside the others'"
        if optimal
        else "not placed within the time limit"
    )
    kept = boxes_per_species(chosen)
    return Balance(
        chosen,
        dropped | {name: why for name in candidates if name not in kept},
        optimal,
    )


def _too_few(
    tiles: Sequence[LabelledPhoto],
    species: Sequence[str],
    quotas: Mapping[Split, int],
    after_drops: bool,
) -> dict[str, str]:
    total = boxes_per_species(tiles)
    usable = {
        split: boxes_per_species(tile for tile in tiles if tile.split in (split, None))
        for split in quotas
    }
    where = " on tiles free of dropped species" if after_drops else ""
    short = {}
    for name in species:
        if total[name] < sum(quotas.values()):
            short[name] = (
                f"{total[name]} boxes{where}, and {sum(quotas.values())} are needed"
            )
        elif split := next(
            (split for split in quotas if usable[split][name] < quotas[split]), None
        ):
            short[name] = (
                f"{usable[split][name]} boxes in the {split} photos{where}, and {quotas[split]} are needed"
            )
    return short


def _solve(
    pools: Mapping[Kind, Sequence[LabelledPhoto]],
    species: Sequence[str],
    quotas: Mapping[Split, int],
    seconds: float,
) -> tuple[dict[tuple[Kind, Split], int], bool]:
    """Variables: how many tiles of each kind go to each split, then whether each species is kept."""
    uses = [
        (kind, split) for kind in pools for split in quotas if kind[0] in (split, None)
    ]
    row_of = {
        key: row
        for row, key in enumerate((name, split) for name in species for split in quotas)
    }
    pool_of = {kind: row for row, kind in enumerate(pools)}
    boxes = sparse.lil_array((len(row_of), len(uses) + len(species)))
    supply = sparse.lil_array((len(pools), len(uses) + len(species)))
    for column, (kind, split) in enumerate(uses):
        supply[pool_of[kind], column] = 1
        for name, count in kind[1]:
            boxes[row_of[name, split], column] = count
    for (name, split), row in row_of.items():
        boxes[row, len(uses) + species.index(name)] = -quotas[split]
    result = milp(
        np.r_[np.zeros(len(uses)), -np.ones(len(species))],
        integrality=1,
        bounds=(0, [*(len(pools[kind]) for kind, _ in uses), *[1] * len(species)]),
        constraints=[
            LinearConstraint(boxes, 0, 0),
            LinearConstraint(supply, ub=[len(pool) for pool in pools.values()]),
        ],
        options={"time_limit": seconds},
    )
    if result.x is None:
        raise SurveyError(
            f"no balanced subset was found in {seconds:g} s; allow more with --time-limit"
        )
    return dict(
        zip(uses, np.rint(result.x).astype(int).tolist(), strict=False)
    ), result.status == 0
