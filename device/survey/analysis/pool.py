"""Pooling samples by plot, which is the unit that intervals are computed across."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from survey.analysis import figures
from survey.analysis.figures import Density
from survey.analysis.visits import Diversity, Sample, Visit, diversity_of

Key = TypeVar("Key", bound=Hashable)


class Pool:
    """Samples taken together, such as those of one site or of one round.

    Attributes:
        members: Each sample, with its visit.
        plots: The plots by id, in the order of the arrays' rows.
        species: The species, in the order of the arrays' columns.
        areas_m2: The ground that was counted, with shape (plots,).
        fcus: The FCUs that were found, with shape (plots, species).
        sought_m2: The ground on which a species could have been recorded, with
            shape (plots, species).
        counts: The total FCUs of each species.
        area_basis: How the frames' areas are known, such as "nominal + quadrat".
    """

    def __init__(
        self, members: Sequence[tuple[Visit, Sample]], species: Sequence[str]
    ) -> None:
        self.members = members
        self.species = species
        self.plots = {visit.plot_id: visit.plot for visit, _ in members}
        self._column_of = {name: column for column, name in enumerate(species)}

        row_of = {plot_id: row for row, plot_id in enumerate(self.plots)}
        plot_rows = np.array([row_of[visit.plot_id] for visit, _ in members], int)

        def sum_by_plot(by_sample: NDArray[np.float64]) -> NDArray[np.float64]:
            totals = np.zeros((len(self.plots), *by_sample.shape[1:]))
            np.add.at(totals, plot_rows, by_sample)
            return totals

        areas_m2 = np.array([sample.area_m2 for _, sample in members])
        fcus = self._fcus_by_sample()
        sought = self._recordable_by_sample() | (fcus > 0)
        self.areas_m2 = sum_by_plot(areas_m2)
        self.fcus = sum_by_plot(fcus)
        self.sought_m2 = sum_by_plot(np.where(sought, areas_m2[:, None], 0.0))

        totals = self.fcus.sum(axis=0)
        self.counts = {
            name: round(total) for name, total in zip(species, totals, strict=True)
        }
        bases = {frame.area_basis for visit, _ in members for frame in visit.counted}
        self.area_basis = " + ".join(sorted(bases))

    def _fcus_by_sample(self) -> NDArray[np.float64]:
        """Return the FCUs, with shape (samples, species)."""
        fcus = np.zeros((len(self.members), len(self.species)))
        for row, (_, sample) in enumerate(self.members):
            for name, count in sample.counts.items():
                fcus[row, self._column_of[name]] = count
        return fcus

    def _recordable_by_sample(self) -> NDArray[np.bool_]:
        """Return which species could be recorded, with shape (samples, species)."""
        # Thousands of samples share a few sets of species, so each is looked up once.
        rows_by_names = defaultdict(list)
        for row, (_, sample) in enumerate(self.members):
            rows_by_names[sample.recordable].append(row)
        recordable = np.zeros((len(self.members), len(self.species)), bool)
        for names, rows in rows_by_names.items():
            recordable[rows] = [name in names for name in self.species]
        return recordable

    def density(self, species: str | None = None) -> Density | None:
        """Return the density of all flowers, or of one species.

        A species' density covers only the ground on which it was sought, and is None
        if there is no such ground.
        """
        if species is None:
            return figures.density(self.fcus.sum(axis=1), self.areas_m2)
        column = self._column_of[species]
        return figures.density(self.fcus[:, column], self.sought_m2[:, column])

    @property
    def diversity(self) -> Diversity:
        return diversity_of(self.counts, (sample for _, sample in self.members))

    def group_by(self, key: Callable[[Visit, Sample], Key]) -> dict[Key, "Pool"]:
        """Split the samples into one pool for each value of `key`."""
        groups = defaultdict(list)
        for visit, sample in self.members:
            groups[key(visit, sample)].append((visit, sample))
        if len(groups) == 1:
            return dict.fromkeys(groups, self)
        return {name: Pool(members, self.species) for name, members in groups.items()}
