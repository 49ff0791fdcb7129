from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import STARTER, lines, write_meadow
from survey.counting.config import Rescoring
from survey.counting.detections import Detections
from survey.counting.rescoring import FORTNIGHTS, Occasion, rescore
from survey.geometry import Size
from survey.models.file import ModelFile
from survey_trainer.datasets.model import Circumstances, LabelledPhoto
from survey_trainer.evaluation.metrics import PhotoOutcome
from survey_trainer.training.calibration import calibrate, learn_odds

MAY, AUGUST = date(2026, 5, 10), date(2026, 8, 20)
CARD = ModelFile.load(STARTER).card.model_copy(
    update={"species": ("early", "late"), "thresholds": (0.4, 0.4)}
)
ONLY_EARLY = Rescoring(
    neighbours=2,
    season=2,
    habitat=2,
    by_fortnight=((2, 0.01),) * 26,
    by_habitat={"fen": (2, 0.01)},
)


def row_of(*scores):
    return Detections.from_class_scores(
        np.array([(99 * n, 0, 99 * n + 50, 50) for n in range(len(scores))], float),
        np.array(scores),
    )


def rescored(found, occasion=(), thresholds=(0.4, 0.4), **off):
    card = CARD.model_copy(
        update={
            "rescoring": ONLY_EARLY.model_copy(update=off),
            "thresholds": thresholds,
        }
    )
    return rescore(found, card, Occasion(*occasion))


def test_a_doubtful_flower_takes_the_species_of_its_nearest_sure_neighbours():
    found = row_of((0.4, 0.5), *[(0.9, 0.01)] * 5, *[(0.01, 0.9)] * 9, (0.5, 0.4))
    assert rescored(found).labels.tolist() == [0] * 6 + [1] * 10
    assert rescored(found).class_scores.sum(axis=1) == pytest.approx(
        found.class_scores.sum(axis=1)
    )


@pytest.mark.parametrize(
    ("occasion", "label"),
    [((MAY, None), 0), ((None, " FEN"), 0), ((None, "dune"), 1), ((None, None), 1)],
)
def test_date_and_habitat_weigh_a_doubtful_flower_where_they_are_known(occasion, label):
    assert rescored(row_of((0.4, 0.5)), occasion).labels.tolist() == [label]


def test_a_confident_flower_out_of_season_among_others_stays_as_it_is():
    found = row_of((0.1, 0.85), *[(0.9, 0.01)] * 5)
    assert np.array_equal(
        rescored(found, (MAY, "fen")).class_scores, found.class_scores
    )


def test_the_same_flowers_count_after_rescoring():
    rng = np.random.default_rng(0)
    found = row_of(*rng.dirichlet((1, 1, 1), 300)[:, :2])
    after = rescored(found, (MAY, "fen"), thresholds=(0.9, 0.3))
    assert (after.labels != found.labels).any()
    assert np.array_equal(after.passing((0.9, 0.3)), found.passing((0.9, 0.3)))


def photos_and_outcomes(labels_of, count=40):
    """Photos alternate between May and August. A third of the flowers are doubtful, and half of those wrong."""
    rng, photos, outcomes = np.random.default_rng(0), [], []
    for number in range(count):
        labels = np.array(labels_of(number, rng))
        own = rng.choice([0.95, 0.45, 0.55], len(labels), p=(2 / 3, 1 / 6, 1 / 6))
        found = row_of(
            *np.where(labels[:, None] == [0, 1], own[:, None], 1 - own[:, None])
        )
        known = Circumstances(
            (MAY, AUGUST)[number % 2], ("fen", "dune")[number // 2 % 2]
        )
        names = tuple(CARD.species[label] for label in labels)
        photos.append(
            LabelledPhoto(
                Path(f"{number}.jpg"), Size(2000, 50), found.boxes, names, known=known
            )
        )
        outcomes.append(PhotoOutcome(found, found.boxes, labels))
    return photos, outcomes


@pytest.mark.parametrize(
    ("labels_of", "cues"),
    [
        (lambda number, rng: [number % 2] * 20, {"season"}),
        (lambda number, rng: [number // 2 % 2] * 20, {"habitat"}),
        (lambda number, rng: [0] * 10 + [1] * 10, {"neighbours"}),
        (lambda number, rng: [0, 1] * 10, set()),
        (lambda number, rng: [number // 4 % 2] * 20, set()),
    ],
    ids=["seasonal", "by habitat", "in patches", "interleaved", "one species a photo"],
)
def test_only_the_cues_that_help_are_switched_on(labels_of, cues):
    photos, outcomes = photos_and_outcomes(labels_of)
    fitted = calibrate(CARD, photos, photos, outcomes).rescoring
    assert {
        cue for cue in ("season", "habitat", "neighbours") if getattr(fitted, cue)
    } == cues


def test_a_time_of_year_with_no_photos_favours_no_species():
    photos, _ = photos_and_outcomes(lambda number, rng: [number % 2])
    assert learn_odds(photos, CARD.species).by_fortnight[0] == (1, 1)
    undated = [replace(photo, known=Circumstances()) for photo in photos]
    assert learn_odds(undated, CARD.species) == Rescoring(
        by_fortnight=((1, 1),) * FORTNIGHTS
    )


@pytest.mark.parametrize("command", [["count"], ["capture", "--source"]])
def test_the_commands_pass_on_the_photos_date_and_the_habitat(
    command, tmp_path, monkeypatch
):
    seen, exif = [], Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2026:05:10 12:00:00"
    monkeypatch.setattr(
        "survey.counting.counter.rescore",
        lambda found, _, occasion: seen.append(occasion) or found,
    )
    lines(
        *command,
        write_meadow(tmp_path / "a.jpg", {"daisy": 2}, exif=exif),
        "--habitat",
        "fen",
    )
    assert seen == [(MAY, "fen")]
