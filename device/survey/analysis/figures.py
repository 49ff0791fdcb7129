"""The arithmetic: densities with their intervals, diversity, and what FCUs convert to."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from survey.analysis.visits import UNNAMED
from survey.records.entries import Species

CONFIDENCE = 0.95


@dataclass(frozen=True, slots=True)
class Density:
    fcus: int
    area_m2: float
    plots: int
    per_m2: float
    low: float | None
    high: float | None
    """One plot gives no interval."""


def density(fcus: NDArray[np.float64], areas_m2: NDArray[np.float64]) -> Density | None:
    """From one total per plot. The interval is a ratio estimator's: with equal areas, the t interval of the mean."""
    fcus, areas_m2 = fcus[areas_m2 > 0], areas_m2[areas_m2 > 0]
    if not (plots := len(fcus)):
        return None
    total, area_m2 = round(fcus.sum()), float(areas_m2.sum())
    ratio = total / area_m2
    if plots == 1:
        return Density(total, area_m2, plots, ratio, None, None)
    residuals = fcus - ratio * areas_m2
    margin = (
        t_critical(plots - 1)
        * math.sqrt(residuals @ residuals * plots / (plots - 1))
        / area_m2
    )
    return Density(
        total, area_m2, plots, ratio, max(0.0, ratio - margin), ratio + margin
    )


@cache
def t_critical(freedom: int) -> float:
    """Student's, two-sided. Written as t = √freedom × tan(angle), its density is cos(angle)^(freedom - 1)."""
    edges = np.linspace(0, min(math.pi / 2, 8 / math.sqrt(freedom)), 8193)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(
        np.interp(CONFIDENCE * mass[-1], mass, edges[1:])
    )


def richness(counts: Mapping[str, int]) -> int:
    return len(_named(counts))


def shannon(counts: Mapping[str, int]) -> float:
    """With the natural logarithm, and 0 for no flowers, as in vegan."""
    named = _named(counts)
    total = sum(named)
    return math.fsum(fcus / total * math.log(total / fcus) for fcus in named)


def _named(counts: Mapping[str, int]) -> list[int]:
    return [fcus for name, fcus in counts.items() if fcus and name not in UNNAMED]


class Conversion(NamedTuple):
    column: str
    share_column: str
    label: str


CONVERSIONS = (
    Conversion("flowers_per_m2", "flowers_share", "Flowers per m²"),
    Conversion("plants_per_m2", "plants_share", "Plants per m²"),
    Conversion(
        "potential_nectar_ug_per_m2_day",
        "potential_nectar_share",
        "Potential nectar, µg sugar per m² a day",
    ),
)
Factors = tuple[float | None, float | None, float | None]
"""Per FCU, in the order of `CONVERSIONS`."""


def factors_of(species: Species) -> Factors:
    flowers, nectar = species.flowers_per_fcu, species.nectar_ug_per_flower_day
    plants = 1 / species.fcus_per_plant if species.fcus_per_plant else None
    return (
        flowers,
        plants,
        0 if nectar == 0 else flowers * nectar if flowers and nectar else None,
    )


def converted(
    counts: Mapping[str, int], area_m2: float, factors: Mapping[str, Factors]
) -> dict[str, float | None]:
    """Each conversion over the species that have its factor, and the share of the FCUs that those cover."""
    total, figures = sum(counts.values()), dict[str, float | None]()
    for index, (column, share_column, _) in enumerate(CONVERSIONS):
        known = [
            (fcus, factor)
            for species, fcus in counts.items()
            if (factor := factors[species][index]) is not None
        ]
        covered = sum(fcus for fcus, _ in known)
        unknown = not area_m2 or (total and not covered)
        figures[column] = (
            None
            if unknown
            else math.fsum(fcus * factor for fcus, factor in known) / area_m2
        )
        figures[share_column] = covered / total if total else None
    return figures
