"""Gathering the frames of a scope into visits, from which every report starts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from survey.analysis import figures
from survey.importing.species import Catalogue
from survey.names import UNKNOWN_FLOWER, UNNAMED, species_key
from survey.records.entries import ModelEntry, Plot
from survey.records.folder import SurveyFolder
from survey.records.queries import Scope
from survey.records.tallies import FrameTally, Treatment, frame_tallies, unlisted_model

REVIEWED = "reviewed"
"""This stands in place of a model's name for counts that a person has reviewed."""


class Spellings(dict[str, str]):
    """A map from any label to the spelling under which its species was first met.

    Looking a label up adds it.
    """

    def __init__(self) -> None:
        self._by_key = {species_key(name): name for name in UNNAMED}

    def __missing__(self, label: str) -> str:
        spelling = self._by_key.setdefault(species_key(label), label)
        self[label] = spelling
        return spelling


@dataclass(slots=True)
class Sample:
    """The counted frames of a visit that share a model, threshold and review state."""

    model: ModelEntry | None
    threshold: float | None
    reviewed: bool
    sought: frozenset[str]
    """These are the species that the model looks for."""
    recordable: frozenset[str] = frozenset()
    """For these species, finding none is a count of 0, and not a missing value.

    A review boxes every flower, so it covers species that the model does not know.
    """
    area_m2: float = 0
    counts: dict[str, int] = field(default_factory=dict)

    @property
    def method(self) -> str:
        """The name of what made the counts: a model with any threshold, or a review.

        Two samples are comparable if their methods are equal, or one is reviewed.
        """
        if self.reviewed or not self.model:
            return REVIEWED
        return f"{self.model.name} {self.model.id[:8]}{self.at_threshold}"

    @property
    def at_threshold(self) -> str:
        """The words that follow a model's name if its thresholds were overridden."""
        return "" if self.threshold is None else f" at threshold {self.threshold}"

    @property
    def tells_species_apart(self) -> bool:
        """Whether species were looked for. A finder alone looks for none."""
        if self.reviewed or self.sought != {UNKNOWN_FLOWER}:
            return True
        return any(name not in UNNAMED for name in self.counts)

    @property
    def notice(self) -> str | None:
        """A warning, if the counts are a trial model's and have not been reviewed."""
        return self.model.notice if self.model and not self.reviewed else None


class Diversity(NamedTuple):
    """Both figures are None where nobody has told the species apart."""

    richness: int | None
    shannon: float | None


def diversity_of(counts: Mapping[str, int], samples: Iterable[Sample]) -> Diversity:
    if not any(sample.tells_species_apart for sample in samples):
        return Diversity(None, None)
    return Diversity(figures.richness(counts), figures.shannon(counts))


@dataclass(slots=True)
class Visit:
    """A plot on a local day, without the frames that are left out of the totals."""

    plot_id: str
    plot: Plot
    day: date
    frames: list[FrameTally]
    counted: list[FrameTally]
    samples: dict[Treatment, Sample]
    """There are no samples if no frame was counted."""

    @property
    def area_m2(self) -> float:
        return sum(sample.area_m2 for sample in self.samples.values())

    @property
    def area_basis(self) -> str:
        return " + ".join(sorted({frame.area_basis for frame in self.counted}))

    @property
    def counts(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for sample in self.samples.values():
            counts.update(sample.counts)
        return counts

    @property
    def methods(self) -> list[str]:
        return sorted({sample.method for sample in self.samples.values()})

    @property
    def several_rigs(self) -> bool:
        return len({frame.device for frame in self.counted}) > 1

    @property
    def diversity(self) -> Diversity:
        return diversity_of(self.counts, self.samples.values())

    @property
    def notices(self) -> list[str]:
        """The warnings of the trial models whose unreviewed counts it holds."""
        samples = self.samples.values()
        return sorted({sample.notice for sample in samples if sample.notice})

    @property
    def flags(self) -> list[str]:
        """The short warnings that go in the visit's notes."""
        flags = []
        if self.several_rigs:
            flags.append("several rigs")
        if len(set(self.methods) - {REVIEWED}) > 1:
            flags.append("several models")
        if not all(frame.clock_trusted for frame in self.frames):
            flags.append("clock not trusted")
        return flags + self.notices

    def areas_sought(self) -> dict[str, float]:
        """Return the area in m² on which each species could have been recorded.

        The count of a species that is not among the keys is missing (NA), not 0.
        """
        areas: dict[str, float] = {}
        for sample in self.samples.values():
            for name in sample.recordable.union(sample.counts):
                areas[name] = areas.get(name, 0) + sample.area_m2
        return areas


@dataclass(frozen=True, slots=True)
class Results:
    """The visits of a scope, with what a report needs to describe them."""

    survey: SurveyFolder
    scope: Scope
    visits: list[Visit]
    """They are sorted by site, then in the plot list's order, then by day."""
    plots: dict[str, Plot]
    """These are all the survey's plots by id, including those outside the scope."""
    species: list[str]
    """These are all that were sought or found, including the unnamed classes."""
    spellings: Spellings
    catalogue: Catalogue
    left_out: Counter[str]
    """This is the number of frames that are left out of the totals, by reason."""


def read_results(survey: SurveyFolder, scope: Scope) -> Results:
    """Read the current counts of a scope, and gather them into visits."""
    frames_by_visit = defaultdict(list)
    left_out: Counter[str] = Counter()
    for frame in frame_tallies(survey, scope):
        if frame.left_out:
            left_out[frame.left_out] += 1
        else:
            frames_by_visit[frame.plot_id, frame.day].append(frame)

    plots = survey.journal.latest(Plot)
    sampler = _Sampler(survey)
    visits = []
    for (plot_id, day), frames in sorted(frames_by_visit.items()):
        if plot_id not in plots:
            # A sync was cut off after the frame's row, and before the plot's.
            state = survey.existing(frames[0].id)
            plots[plot_id] = Plot(site=state.site, name=state.plot)
        frames.sort(key=lambda frame: (frame.taken, frame.id))
        counted = [frame for frame in frames if frame.status == "counted"]
        visit = Visit(
            plot_id=plot_id,
            plot=plots[plot_id],
            day=date.fromisoformat(day),
            frames=frames,
            counted=counted,
            samples=sampler.samples_of(counted),
        )
        visits.append(visit)
    visits.sort(key=_report_order)

    species = sorted(set(sampler.spellings.values()), key=str.casefold)
    _set_recordable(visits, frozenset(species))
    return Results(
        survey=survey,
        scope=scope,
        visits=visits,
        plots=plots,
        species=species,
        spellings=sampler.spellings,
        catalogue=Catalogue(survey),
        left_out=left_out,
    )


class _Sampler:
    """Adds frames up into samples, with one spelling for each species throughout."""

    def __init__(self, survey: SurveyFolder) -> None:
        self.spellings = Spellings()
        self._survey = survey
        self._listed = {model.id: model for model in survey.journal.of_kind(ModelEntry)}
        self._models: dict[str | None, tuple[ModelEntry | None, frozenset[str]]] = {}

    def samples_of(self, counted: list[FrameTally]) -> dict[Treatment, Sample]:
        samples: dict[Treatment, Sample] = {}
        for frame in counted:
            treatment = frame.treatment
            if treatment not in samples:
                model, sought = self._model_and_species(frame.model_id)
                reviewed = bool(frame.reviewed)
                samples[treatment] = Sample(model, frame.threshold, reviewed, sought)
            sample = samples[treatment]
            sample.area_m2 += frame.area_m2
            for label, fcus in frame.counts.items():
                name = self.spellings[label]
                sample.counts[name] = sample.counts.get(name, 0) + fcus
        return samples

    def _model_and_species(
        self, model_id: str | None
    ) -> tuple[ModelEntry | None, frozenset[str]]:
        if model_id not in self._models:
            model = self._find_model(model_id)
            labels = model.species if model else ()
            sought = frozenset(self.spellings[label] for label in labels)
            self._models[model_id] = (model, sought)
        return self._models[model_id]

    def _find_model(self, model_id: str | None) -> ModelEntry | None:
        if not model_id:
            return self._survey.current_model()
        return self._listed.get(model_id) or unlisted_model(self._survey, model_id)


def _report_order(visit: Visit) -> tuple[str, int, str, date]:
    plot = visit.plot
    return plot.site.casefold(), plot.order or 0, plot.name, visit.day


def _set_recordable(visits: list[Visit], all_species: frozenset[str]) -> None:
    """Tell each sample which of the results' species it could have recorded."""
    # A person can call any flower unknown, whichever model found it.
    always_recordable = all_species & {UNKNOWN_FLOWER}
    # The samples of one model share one set, which saves memory in a large survey.
    by_sought: dict[frozenset[str], frozenset[str]] = {}
    for visit in visits:
        for sample in visit.samples.values():
            if sample.reviewed:
                sample.recordable = all_species
                continue
            if sample.sought not in by_sought:
                by_sought[sample.sought] = sample.sought | always_recordable
            sample.recordable = by_sought[sample.sought]
