"""The frames of a scope, gathered into visits: what every report starts from."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date
from functools import cache

from survey.counting.config import OTHER_FLOWER, UNKNOWN_FLOWER
from survey.importing.species import Catalogue
from survey.models.card import TRIAL_NOTICE
from survey.names import species_key
from survey.records.entries import ModelEntry, Plot
from survey.records.folder import SurveyFolder
from survey.records.queries import Scope
from survey.records.tallies import FrameTally, Treatment, frame_tallies, unlisted_model

UNNAMED = (OTHER_FLOWER, UNKNOWN_FLOWER)


class Spellings(dict[str, str]):
    """Gives each species the spelling under which it was first met."""

    def __init__(self) -> None:
        self.by_key = {species_key(name): name for name in UNNAMED}

    def __missing__(self, name: str) -> str:
        return self.setdefault(name, self.by_key.setdefault(species_key(name), name))


@dataclass(slots=True)
class Sample:
    """A visit's counted frames that had the same treatment."""

    model: ModelEntry | None
    threshold: float | None
    reviewed: bool
    sought: frozenset[str]
    """By its model."""
    recordable: frozenset[str] = frozenset()
    """Where these are not found, that is a zero. A review boxes every flower, whatever the model knows."""
    area_m2: float = 0
    counts: dict[str, int] = field(default_factory=dict)

    @property
    def method(self) -> str:
        """Samples are comparable when this is the same, or when one is reviewed."""
        if self.reviewed or not self.model:
            return "reviewed"
        return f"{self.model.name} {self.model.id[:8]}{self.at_threshold}"

    @property
    def at_threshold(self) -> str:
        return "" if self.threshold is None else f" at threshold {self.threshold}"

    @property
    def trial(self) -> bool:
        return bool(self.model and self.model.trial_only and not self.reviewed)


@dataclass(slots=True)
class Visit:
    """A plot on a local day. Frames that are left out of the totals are not in it."""

    plot_id: str
    plot: Plot
    day: date
    frames: list[FrameTally]
    counted: list[FrameTally]
    samples: dict[Treatment, Sample]
    """Empty if no frame was counted."""

    @property
    def area_m2(self) -> float:
        return sum(sample.area_m2 for sample in self.samples.values())

    @property
    def area_basis(self) -> str:
        return " + ".join(sorted({frame.area_basis for frame in self.counted}))

    @property
    def counts(self) -> dict[str, int]:
        found = Counter[str]()
        for sample in self.samples.values():
            found.update(sample.counts)
        return found

    @property
    def methods(self) -> list[str]:
        return sorted({sample.method for sample in self.samples.values()})

    @property
    def several_rigs(self) -> bool:
        return len({frame.device for frame in self.counted}) > 1

    @property
    def flags(self) -> list[str]:
        raised = {
            "several rigs": self.several_rigs,
            "several models": len(set(self.methods) - {"reviewed"}) > 1,
            "clock not trusted": not all(frame.clock_trusted for frame in self.frames),
            TRIAL_NOTICE: any(sample.trial for sample in self.samples.values()),
        }
        return [flag for flag, applies in raised.items() if applies]

    def areas_sought(self) -> dict[str, float]:
        """The ground on which each species could have been recorded. One that is missing here is NA, not zero."""
        areas: dict[str, float] = {}
        for sample in self.samples.values():
            for name in sample.recordable.union(sample.counts):
                areas[name] = areas.get(name, 0) + sample.area_m2
        return areas


@dataclass(frozen=True, slots=True)
class Results:
    survey: SurveyFolder
    scope: Scope
    visits: list[Visit]
    """By site, then in the plot list's order, then by day."""
    plots: dict[str, Plot]
    """The whole survey's."""
    species: list[str]
    """All that were sought or found, with the unnamed classes."""
    spellings: Spellings
    catalogue: Catalogue
    left_out: Counter[str]


def read_results(survey: SurveyFolder, scope: Scope) -> Results:
    grouped, left_out = (
        defaultdict[tuple[str, str], list[FrameTally]](list),
        Counter[str](),
    )
    for frame in frame_tallies(survey, scope):
        if frame.left_out:
            left_out[frame.left_out] += 1
        else:
            grouped[frame.plot_id, frame.day].append(frame)
    plots, spellings = survey.journal.latest(Plot), Spellings()
    listed = {model.id: model for model in survey.journal.of_kind(ModelEntry)}

    @cache
    def described(model_id: str | None) -> tuple[ModelEntry | None, frozenset[str]]:
        model = (
            listed.get(model_id) or unlisted_model(survey, model_id)
            if model_id
            else survey.current_model()
        )
        return model, frozenset(
            spellings[name] for name in (model.species if model else ())
        )

    visits = []
    for (plot_id, day), frames in sorted(grouped.items()):
        if (
            plot_id not in plots
        ):  # A sync was cut between the frame's row and the plot's.
            state = survey.existing(frames[0].id)
            plots[plot_id] = Plot(site=state.site, name=state.plot)
        frames.sort(key=lambda frame: (frame.taken, frame.id))
        counted = [frame for frame in frames if frame.status == "counted"]
        visit = Visit(
            plot_id, plots[plot_id], date.fromisoformat(day), frames, counted, {}
        )
        for frame in counted:
            if (key := frame.treatment) not in visit.samples:
                model, sought = described(frame.model_id)
                visit.samples[key] = Sample(
                    model, frame.threshold, bool(frame.reviewed), sought
                )
            visit.samples[key].area_m2 += frame.area_m2
            counts = visit.samples[key].counts
            for label, fcus in frame.counts.items():
                name = spellings[label]
                counts[name] = counts.get(name, 0) + fcus
        visits.append(visit)
    visits.sort(
        key=lambda visit: (
            visit.plot.site.casefold(),
            visit.plot.order or 0,
            visit.plot.name,
            visit.day,
        )
    )
    species = sorted(set(spellings.values()), key=str.casefold)
    everything = frozenset(species)
    with_unknown = cache(
        lambda sought: sought | ({UNKNOWN_FLOWER} & everything)
    )  # Any flower may get that name.
    for sample in (sample for visit in visits for sample in visit.samples.values()):
        sample.recordable = (
            everything if sample.reviewed else with_unknown(sample.sought)
        )
    return Results(
        survey, scope, visits, plots, species, spellings, Catalogue(survey), left_out
    )
