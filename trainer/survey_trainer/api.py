"""The trainer as a Python library. `survey-train fit` and `evaluate` call this."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from survey.durable import write_durably
from survey.errors import SurveyError
from survey.models.card import ModelCard
from survey.models.file import BUILT_IN
from survey_trainer.datasets.model import LabelledPhoto, boxes_per_species
from survey_trainer.datasets.reader import (
    read_background,
    read_datasets,
    with_one_spelling,
)
from survey_trainer.evaluation import inference
from survey_trainer.evaluation.pages import evaluation_page
from survey_trainer.evaluation.scores import score
from survey_trainer.training.settings import FitSettings

AnyPath = str | PathLike[str]
Paths = AnyPath | Sequence[AnyPath]

log = logging.getLogger("survey_trainer")


def fit(
    datasets: Paths,
    out: AnyPath = FitSettings.out,
    *,
    parent: AnyPath | None = None,
    background: Paths = (),
    area_m2: float | None = None,
    on_notice: Callable[[str], None] = log.warning,
    **settings: Any,
) -> ModelCard | None:
    """Trains a model on labelled photos, and saves it in the folder `out`.

    `parent` is a model to fine-tune, and `background` is folders of flowerless
    photos. The other options of `survey-train fit` are keywords with the same
    names. It returns the model's card; of several processes, only the first does.

    >>> card = fit("labelled-photos/", out="runs/meadow", crops=8000)
    >>> card.species, card.accuracy["ap50"]
    """
    chosen = FitSettings(Path(out), parent=Path(parent) if parent else None, **settings)
    photos = read_photos(datasets, area_m2, on_notice)
    ground = [photo for path in _paths(background) for photo in read_background(path)]

    from survey_trainer.training import fitting  # Torch takes seconds to import.

    return fitting.fit(photos, ground, chosen, on_notice)


@dataclass(frozen=True, slots=True)
class Evaluation:
    """How well a model counts labelled photos."""

    scores: dict[str, Any]
    """The figures, as `survey-train evaluate --json` prints them."""
    card: ModelCard = field(repr=False)
    run: inference.Run = field(repr=False)

    def save(self, path: AnyPath) -> tuple[Path, Path]:
        """Writes a page and a JSON file with the name of `path`, and returns both."""
        page = Path(path).with_suffix(".html")
        figures = Path(path).with_suffix(".json")
        write_durably(page, evaluation_page(self.scores, self.run, self.card).encode())
        write_durably(figures, json.dumps(self.scores, indent=1).encode())
        return page, figures


def evaluate(
    datasets: Paths,
    model: AnyPath | None = None,
    *,
    split: Literal["test", "valid", "all"] = "test",
    per_tile: bool = False,
    area_m2: float | None = None,
    backend: str = "auto",
    on_notice: Callable[[str], None] = log.warning,
) -> Evaluation:
    """Scores a model on labelled photos that it has not seen, as a rig would count.

    `model` is a run's folder, a checkpoint or a model file, and by default the
    built-in model.

    >>> evaluation = evaluate("labelled-photos/", model="runs/meadow")
    >>> evaluation.scores["count_error"]["value"]
    >>> evaluation.save("evaluation.html")
    """
    if split not in ("test", "valid", "all"):
        raise SurveyError(f"there is no split {split!r}; use test, valid or all")
    photos = read_photos(datasets, area_m2, on_notice)
    counter, card = inference.open_model(Path(model or BUILT_IN), backend)
    photos = with_one_spelling(photos, card.species)
    photos, seen = inference.choose(photos, card, split, per_tile)
    run = inference.run_model(counter, photos)
    outside = boxes_per_species(photos).keys() - set(card.species)
    scores = {
        "model": card.name,
        "split": split,
        "unit": "tiles" if per_tile else "photos",
        **score(run, card),
        "seen_in_training": seen,
        "outside_model": sorted(outside),
    }
    return Evaluation(scores, card, run)


def read_photos(
    datasets: Paths,
    area_m2: float | None,
    on_notice: Callable[[str], None],
    need_photos: bool = True,
) -> list[LabelledPhoto]:
    """Reads datasets, and tells of what the reader mended or left out."""
    if area_m2 is not None and not area_m2 > 0:
        raise SurveyError(f"area_m2 must be above 0, and is {area_m2}")
    dataset = read_datasets(_paths(datasets), area_m2, need_photos)
    for kind, number in Counter(finding.kind for finding in dataset.findings).items():
        on_notice(f"{kind}: {number} (`survey-train audit` lists them)")
    return dataset.photos


def _paths(paths: Paths) -> list[Path]:
    if isinstance(paths, str | PathLike):
        return [Path(paths)]
    return [Path(path) for path in paths]
