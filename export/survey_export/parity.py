"""The gate: an exported graph must count what torchvision counts, through the same counter."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from survey.counting.counter import FlowerCounter
from survey_export.cases import Case
from survey_trainer.evaluation import metrics

MAX_AP50_LOSS = 0.01
MAX_TOTAL_CHANGE = 0.01
MAX_SPECIES_CHANGE = 0.03
MAX_SPECIES_CHANGE_FCUS = 2


@dataclass(frozen=True, slots=True)
class Tally:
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
    counters = [reference, *exported.values()]
    outcomes = [
        [
            metrics.PhotoOutcome(counter.detect(case.pixels), case.boxes, case.labels)
            for counter in counters
        ]
        for case in cases
    ]
    tallies = []
    for counter, own in zip(counters, zip(*outcomes, strict=True), strict=True):
        counted, true = metrics.count_tables(own, counter.config.thresholds)
        totals = dict(
            zip(counter.config.species, counted.sum(axis=0).tolist(), strict=True)
        )
        # By boxes: in a plain mean, one flower of a rare species would decide.
        ap50 = np.nansum(metrics.average_precision(own)[0] * true.sum(axis=0)) / max(
            1, true.sum()
        )
        tallies.append(Tally(float(ap50), totals))
    return Parity(tallies[0], dict(zip(exported, tallies[1:], strict=True)))


def _differences(reference: Tally, exported: Tally) -> Iterable[str]:
    if reference.ap50 - exported.ap50 > MAX_AP50_LOSS:
        yield f"AP50 falls from {reference.ap50:.3f} to {exported.ap50:.3f}"
    if abs(exported.total - reference.total) > max(
        MAX_TOTAL_CHANGE * reference.total, 1
    ):
        yield f"the total count changes from {reference.total} to {exported.total}"
    for species, expected in reference.totals.items():
        if abs(exported.totals[species] - expected) > max(
            MAX_SPECIES_CHANGE * expected, MAX_SPECIES_CHANGE_FCUS
        ):
            yield f"{species} changes from {expected} to {exported.totals[species]}"
