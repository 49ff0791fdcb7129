"""The estimators: densities with their intervals, diversity, and conversions of FCUs.

An FCU is a floral count unit: one flower or one inflorescence, by species.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from survey.names import UNNAMED
from survey.records.entries import Species

CONFIDENCE = 0.95


@dataclass(frozen=True, slots=True)
class Density:
    """FCUs per m², with a confidence interval across plots.

    `low` and `high` are None if there is only one plot.
    """

    fcus: int
    area_m2: float
    plots: int
    per_m2: float
    low: float | None
    high: float | None


def density(fcus: NDArray[np.float64], areas_m2: NDArray[np.float64]) -> Density | None:
    """Estimate a density from each plot's FCUs and area. Without area, return None.

    The interval is that of a ratio estimator. With equal areas, it is the usual
    t interval of the mean.
    """
    sampled = areas_m2 > 0
    fcus = fcus[sampled]
    areas_m2 = areas_m2[sampled]
    plots = len(fcus)
    if plots == 0:
        return None
    total = round(fcus.sum())
    area_m2 = float(areas_m2.sum())
    ratio = total / area_m2
    if plots == 1:
        return Density(total, area_m2, plots, ratio, low=None, high=None)
    residuals = fcus - ratio * areas_m2
    error_of_total = math.sqrt(residuals @ residuals * plots / (plots - 1))
    margin = t_critical(plots - 1) * error_of_total / area_m2
    low = max(0.0, ratio - margin)
    return Density(total, area_m2, plots, ratio, low=low, high=ratio + margin)


@cache
def t_critical(degrees_of_freedom: int) -> float:
    """Return the two-sided critical value of Student's t distribution.

    The field app does without SciPy, so the density is integrated numerically.
    Substituting t = √df × tan(angle) gives it a finite range, on which it is
    proportional to cos(angle) ** (df - 1).
    """
    root = math.sqrt(degrees_of_freedom)
    # Beyond 8 standard deviations, the density is too small to matter.
    edges = np.linspace(0, min(math.pi / 2, 8 / root), 8193)
    midpoints = (edges[1:] + edges[:-1]) / 2
    cumulative = np.cumsum(np.cos(midpoints) ** (degrees_of_freedom - 1))
    angle = np.interp(CONFIDENCE * cumulative[-1], cumulative, edges[1:])
    return root * math.tan(angle)


def richness(counts: Mapping[str, int]) -> int:
    """Return the number of named species that were found."""
    return len(_named_counts(counts))


def shannon(counts: Mapping[str, int]) -> float:
    """Return the Shannon diversity of the named species.

    As in the R package vegan, it uses the natural logarithm, and is 0 for no flowers.
    """
    named = _named_counts(counts)
    total = sum(named)
    return math.fsum(fcus / total * math.log(total / fcus) for fcus in named)


def _named_counts(counts: Mapping[str, int]) -> list[int]:
    return [fcus for name, fcus in counts.items() if fcus and name not in UNNAMED]


class Conversion(NamedTuple):
    """The names of a quantity that FCUs can be converted to."""

    column: str
    share_column: str
    """This column holds the share of the FCUs whose species have the factor."""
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


class Factors(NamedTuple):
    """What one FCU of a species amounts to, in the order of `CONVERSIONS`.

    A factor that is not known is None.
    """

    flowers: float | None
    plants: float | None
    nectar_ug_per_day: float | None


def factors_of(species: Species) -> Factors:
    """Derive a species' conversion factors from what is known about it."""
    flowers = species.flowers_per_fcu
    plants = 1 / species.fcus_per_plant if species.fcus_per_plant else None
    nectar_per_flower = species.nectar_ug_per_flower_day
    if nectar_per_flower == 0:
        # A species without nectar has none, however many flowers an FCU holds.
        return Factors(flowers, plants, 0)
    if flowers and nectar_per_flower:
        return Factors(flowers, plants, flowers * nectar_per_flower)
    return Factors(flowers, plants, None)


def converted(
    counts: Mapping[str, int], area_m2: float, factors: Mapping[str, Factors]
) -> dict[str, float | None]:
    """Convert counts to flowers, plants and nectar per m², by column name.

    Each conversion covers only the species that have its factor, so it comes with
    the share of the FCUs that it covers.
    """
    total_fcus = sum(counts.values())
    columns: dict[str, float | None] = {}
    for index, conversion in enumerate(CONVERSIONS):
        covered_fcus = 0
        amounts = []
        for species, fcus in counts.items():
            factor = factors[species][index]
            if factor is not None:
                covered_fcus += fcus
                amounts.append(fcus * factor)
        no_factor_known = total_fcus > 0 and covered_fcus == 0
        if not area_m2 or no_factor_known:
            columns[conversion.column] = None
        else:
            columns[conversion.column] = math.fsum(amounts) / area_m2
        share = covered_fcus / total_fcus if total_fcus else None
        columns[conversion.share_column] = share
    return columns
