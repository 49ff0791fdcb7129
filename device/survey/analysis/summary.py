"""A scope's figures: overall, and per species, site, plot and round."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TypeVar

import numpy as np

from survey.analysis import figures
from survey.analysis.figures import Density, Factors
from survey.analysis.notices import notices
from survey.analysis.rounds import round_starts
from survey.analysis.visits import Results, Sample, Visit, read_results
from survey.counting.config import UNKNOWN_FLOWER
from survey.names import place_key
from survey.records.entries import Plot, Species
from survey.records.folder import SurveyFolder
from survey.records.queries import Scope

K = TypeVar("K", bound=Hashable)


class Pool:
    """Samples taken together, as a row per plot and a column per species."""

    def __init__(
        self, members: Sequence[tuple[Visit, Sample]], species: Sequence[str]
    ) -> None:
        self.members, self.column = (
            members,
            {name: index for index, name in enumerate(species)},
        )
        self.plots = {visit.plot_id: visit.plot for visit, _ in members}
        row_of = {plot_id: row for row, plot_id in enumerate(self.plots)}
        sought, fcus = (
            np.zeros((len(members), len(species)), bool),
            np.zeros((len(members), len(species))),
        )
        for names in {sample.recordable for _, sample in members}:
            sought[[sample.recordable == names for _, sample in members]] = [
                name in names for name in species
            ]
        owners = [
            index for index, (_, sample) in enumerate(members) for _ in sample.counts
        ]
        columns = [self.column[name] for _, sample in members for name in sample.counts]
        fcus[owners, columns] = [
            count for _, sample in members for count in sample.counts.values()
        ]
        rows = np.array([row_of[visit.plot_id] for visit, _ in members], int)
        areas = np.array([sample.area_m2 for _, sample in members])
        self.areas_m2 = np.bincount(rows, areas, len(row_of)).astype(float)
        self.fcus, self.sought_m2 = np.zeros((2, len(row_of), len(species)))
        np.add.at(self.fcus, rows, fcus)
        np.add.at(self.sought_m2, rows, (sought | (fcus > 0)) * areas[:, None])
        self.counts = {
            name: round(total)
            for name, total in zip(species, self.fcus.sum(axis=0), strict=True)
        }
        self.area_basis = " + ".join(
            sorted(
                {frame.area_basis for visit, _ in members for frame in visit.counted}
            )
        )

    def density(self, species: str | None = None) -> Density | None:
        """Of all flowers, or of one species on the ground where it was sought. None where there is no such ground."""
        if species is None:
            return figures.density(self.fcus.sum(axis=1), self.areas_m2)
        return figures.density(
            self.fcus[:, self.column[species]], self.sought_m2[:, self.column[species]]
        )

    @property
    def richness(self) -> int:
        return figures.richness(self.counts)

    @property
    def shannon(self) -> float:
        return figures.shannon(self.counts)


@dataclass(frozen=True, slots=True)
class SpeciesRow:
    name: str
    facts: Species
    density: Density
    plots_present: int
    outside_model: bool
    """People recorded it where the model cannot, so its density covers only reviewed ground and where it was added."""


@dataclass(frozen=True, slots=True)
class PlotRow:
    id: str
    plot: Plot
    per_m2: float | None


@dataclass(frozen=True, slots=True)
class Summary:
    scope: Scope
    notices: list[str]
    visits: list[Visit]
    total: Pool
    species: list[SpeciesRow]
    """Most FCUs first."""
    sites: dict[str, Pool]
    plots: list[PlotRow]
    rounds: dict[tuple[date, str], Pool]
    """By first day and model, in order."""
    factors: dict[str, Factors]

    @property
    def frames(self) -> int:
        """In the totals."""
        return sum(len(visit.counted) for visit in self.visits)


def summarise(survey: SurveyFolder, scope: Scope) -> Summary:
    return summary_of(read_results(survey, scope))


def summary_of(results: Results) -> Summary:
    total = Pool(
        [
            (visit, sample)
            for visit in results.visits
            for sample in visit.samples.values()
        ],
        results.species,
    )
    plots = {visit.plot_id: visit.plot for visit in results.visits}
    site_names = {place_key(plot.site): plot.site for plot in plots.values()}
    site_of = {
        plot_id: site_names[place_key(plot.site)] for plot_id, plot in plots.items()
    }
    per_m2 = dict(
        zip(
            total.plots, (total.fcus.sum(axis=1) / total.areas_m2).tolist(), strict=True
        )
    )
    return Summary(
        scope=results.scope,
        notices=notices(results),
        visits=results.visits,
        total=total,
        species=_species_rows(results, total),
        sites=_split(total, lambda visit, _: site_of[visit.plot_id]),
        plots=[
            PlotRow(plot_id, plot, per_m2.get(plot_id))
            for plot_id, plot in plots.items()
        ],
        rounds=_rounds(results, total),
        factors=factors(results),
    )


def factors(results: Results) -> dict[str, Factors]:
    return {
        name: figures.factors_of(results.catalogue[name]) for name in results.species
    }


def _species_rows(results: Results, total: Pool) -> list[SpeciesRow]:
    outside = {
        name
        for _, sample in total.members
        for name in sample.counts.keys() - sample.sought
    }
    outside -= {UNKNOWN_FLOWER}
    present = np.count_nonzero(total.fcus, axis=0).tolist()
    rows = [
        SpeciesRow(name, results.catalogue[name], density, plots, name in outside)
        for name, plots in zip(results.species, present, strict=True)
        if (density := total.density(name))
    ]
    return sorted(rows, key=lambda row: -row.density.fcus)


def _split(total: Pool, key: Callable[[Visit, Sample], K]) -> dict[K, Pool]:
    groups = defaultdict[K, list[tuple[Visit, Sample]]](list)
    for member in total.members:
        groups[key(*member)].append(member)
    return {
        name: total if len(groups) == 1 else Pool(members, list(total.column))
        for name, members in groups.items()
    }


def _rounds(results: Results, total: Pool) -> dict[tuple[date, str], Pool]:
    """A reviewed frame owes nothing to a model, so it joins the model that its round used most."""
    starts, used = (
        round_starts(results.visits),
        defaultdict[date, Counter[str]](Counter),
    )
    for visit, sample in total.members:
        if not sample.reviewed:
            used[starts[visit.day]][sample.method] += 1
    overall = sum(used.values(), Counter[str]()) or Counter(["reviewed"])

    def series(visit: Visit, sample: Sample) -> tuple[date, str]:
        start = starts[visit.day]
        return start, (used[start] or overall).most_common(1)[0][
            0
        ] if sample.reviewed else sample.method

    return dict(sorted(_split(total, series).items()))
