"""The parity gate: an exported graph must count what torchvision counts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from survey.counting.config import CountingConfig
from survey.counting.counter import FlowerCounter
from survey.names import UNKNOWN_FLOWER
from survey_export.cases import Case
from survey_trainer.evaluation import metrics

MAX_AP50_LOSS = 0.01
MAX_TOTAL_CHANGE = 0.01
MAX_SPECIES_CHANGE = 0.03
MAX_SPECIES_CHANGE_FCUS = 2


@dataclass(frozen=True, slots=True)
class Tally:
    """What one counter made of all the cases."""

    ap50: float
    totals: dict[str, int]

    @property
    def total(self) -> int:
        return sum(self.totals.values())


@dataclass(frozen=True, slots=True)
class Parity:
    reference: Tally
    exported: dict[str, Tally]

    def failures(self) -> list[str]:
        return [
            f"{name}: {why}"
            for name, tally in self.exported.items()
            for why in _differences(self.reference, tally)
        ]


def compare(
    reference: FlowerCounter,
    exported: Mapping[str, FlowerCounter],
    cases: Iterable[Case],
) -> Parity:
    """Counts every case as the field does, with second looks and rescoring."""
    counters = [reference, *exported.values()]
    outcomes: list[list[metrics.PhotoOutcome]] = [[] for _ in counters]
    for case in cases:
        for counter, own in zip(counters, outcomes, strict=True):
            found = counter.candidates(case.view)
            own.append(metrics.PhotoOutcome(found, case.boxes, case.labels))
    expected, *tallies = [
        _tally(own, counter.config)
        for counter, own in zip(counters, outcomes, strict=True)
    ]
    return Parity(expected, dict(zip(exported, tallies, strict=True)))


def _tally(outcomes: Sequence[metrics.PhotoOutcome], config: CountingConfig) -> Tally:
    counted, true = metrics.count_tables(outcomes, config)
    totals = dict(zip(config.species, counted.sum(axis=0).tolist(), strict=True))
    totals.setdefault(UNKNOWN_FLOWER, metrics.unknown_flowers(outcomes, config))
    # Species are weighted by their boxes, or one flower of a rare one would decide.
    weighted = metrics.average_precision(outcomes)[0] * true.sum(axis=0)
    return Tally(float(np.nansum(weighted) / max(1, true.sum())), totals)


def _differences(reference: Tally, exported: Tally) -> Iterable[str]:
    if reference.ap50 - exported.ap50 > MAX_AP50_LOSS:
        yield f"AP50 falls from {reference.ap50:.3f} to {exported.ap50:.3f}"
    allowed = max(MAX_TOTAL_CHANGE * reference.total, 1)
    if abs(exported.total - reference.total) > allowed:
        yield f"the total count changes from {reference.total} to {exported.total}"
    for species, expected in reference.totals.items():
        allowed = max(MAX_SPECIES_CHANGE * expected, MAX_SPECIES_CHANGE_FCUS)
        if abs(exported.totals[species] - expected) > allowed:
            yield f"{species} changes from {expected} to {exported.totals[species]}"
