"""The summary of a scope: its figures overall, and by species, site, plot and round."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date

import numpy as np

from survey.analysis import figures
from survey.analysis.figures import Density, Factors
from survey.analysis.notices import notices
from survey.analysis.pool import Pool
from survey.analysis.rounds import round_starts
from survey.analysis.visits import REVIEWED, Results, Sample, Visit, read_results
from survey.names import UNKNOWN_FLOWER, place_key
from survey.records.entries import Plot, Species
from survey.records.folder import SurveyFolder
from survey.records.queries import Scope


@dataclass(frozen=True, slots=True)
class SpeciesRow:
    """One species' figures over the whole scope."""

    name: str
    facts: Species
    density: Density
    plots_present: int
    outside_model: bool
    """This is true if people recorded the species where the model does not know it.

    Its density then covers only reviewed ground, and the samples it was added to.
    """


@dataclass(frozen=True, slots=True)
class PlotRow:
    """One plot's density of all flowers, which is None if nothing was counted."""

    id: str
    plot: Plot
    per_m2: float | None


@dataclass(frozen=True, slots=True)
class Summary:
    """The figures that the reports and the office pages show for a scope."""

    scope: Scope
    notices: list[str]
    visits: list[Visit]
    total: Pool
    species: list[SpeciesRow]
    """The species with the most FCUs comes first."""
    sites: dict[str, Pool]
    plots: list[PlotRow]
    rounds: dict[tuple[date, str], Pool]
    """The keys are a round's first day and a model, in ascending order."""
    factors: dict[str, Factors]

    @property
    def frames(self) -> int:
        """The number of frames in the totals."""
        return sum(len(visit.counted) for visit in self.visits)


def summarise(survey: SurveyFolder, scope: Scope) -> Summary:
    """Read the frames of a scope, and summarise them."""
    return summary_of(read_results(survey, scope))


def summary_of(results: Results) -> Summary:
    """Summarise results that have been read already."""
    members = [
        (visit, sample) for visit in results.visits for sample in visit.samples.values()
    ]
    total = Pool(members, results.species)
    plots = {visit.plot_id: visit.plot for visit in results.visits}
    return Summary(
        scope=results.scope,
        notices=notices(results),
        visits=results.visits,
        total=total,
        species=_species_rows(results, total),
        sites=_pools_by_site(plots, total),
        plots=_plot_rows(plots, total),
        rounds=_pools_by_round(results, total),
        factors=factors(results),
    )


def factors(results: Results) -> dict[str, Factors]:
    """Return the conversion factors of each species in the results."""
    return {
        name: figures.factors_of(results.catalogue[name]) for name in results.species
    }


def _species_rows(results: Results, total: Pool) -> list[SpeciesRow]:
    outside_model: set[str] = set()
    for _, sample in total.members:
        outside_model |= sample.counts.keys() - sample.sought
    outside_model.discard(UNKNOWN_FLOWER)

    plots_present = np.count_nonzero(total.fcus, axis=0).tolist()
    rows = []
    for name, plots in zip(results.species, plots_present, strict=True):
        density = total.density(name)
        if density:
            facts = results.catalogue[name]
            rows.append(SpeciesRow(name, facts, density, plots, name in outside_model))
    return sorted(rows, key=lambda row: row.density.fcus, reverse=True)


def _plot_rows(plots: dict[str, Plot], total: Pool) -> list[PlotRow]:
    densities = total.fcus.sum(axis=1) / total.areas_m2
    per_m2 = dict(zip(total.plots, densities.tolist(), strict=True))
    return [
        PlotRow(plot_id, plot, per_m2.get(plot_id)) for plot_id, plot in plots.items()
    ]


def _pools_by_site(plots: dict[str, Plot], total: Pool) -> dict[str, Pool]:
    # The plots of one site may spell its name differently.
    spellings = {place_key(plot.site): plot.site for plot in plots.values()}
    site_of = {
        plot_id: spellings[place_key(plot.site)] for plot_id, plot in plots.items()
    }
    return total.group_by(lambda visit, _: site_of[visit.plot_id])


def _pools_by_round(results: Results, total: Pool) -> dict[tuple[date, str], Pool]:
    """Pool the samples by round and by model.

    A reviewed sample does not depend on a model. It joins the model that its round
    used most, or else the one that the whole scope used most.
    """
    starts = round_starts(results.visits)
    uses_by_round: dict[date, Counter[str]] = defaultdict(Counter)
    for visit, sample in total.members:
        if not sample.reviewed:
            uses_by_round[starts[visit.day]][sample.method] += 1
    uses_overall = sum(uses_by_round.values(), Counter[str]())

    def round_and_model(visit: Visit, sample: Sample) -> tuple[date, str]:
        start = starts[visit.day]
        if not sample.reviewed:
            return start, sample.method
        uses = uses_by_round[start] or uses_overall
        if not uses:
            return start, REVIEWED
        most_used, _ = uses.most_common(1)[0]
        return start, most_used

    return dict(sorted(total.group_by(round_and_model).items()))
