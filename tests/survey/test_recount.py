import pytest

from helpers import STARTER, count_entry, lines, log, run, write_meadow
from survey.models.file import ModelFile, pack
from survey.models.notices import FINDER_NOTICE
from survey.records.assessing import Assessor
from survey.records.corrections import Edit
from survey.records.entries import Count, ModelEntry


@pytest.fixture
def real_model(tmp_path):
    """The starter, with its daisies renamed and not for trial only."""
    starter = ModelFile.load(STARTER)
    path = tmp_path / "real.wfm"
    species = ("Bellis perennis", *starter.card.species[1:])
    card = starter.card.model_copy(
        update={"name": "real", "trial_only": False, "species": species}
    )
    path.write_bytes(pack(card, starter.members))
    return path


@pytest.fixture
def frames(survey, tmp_path):
    photos = [
        write_meadow(tmp_path / f"{seed}.jpg", {"daisy": 3}, seed).read_bytes()
        for seed in range(2)
    ]
    return [
        log(survey, photo, plot=str(plot), width=960, height=640)
        for plot, photo in enumerate(photos)
    ]


def recount(survey, *options):
    (outcome,) = lines("recount", "--data", survey.folder, "--backend", "cpu", *options)
    return outcome


def test_recount_keeps_counts_and_corrections_and_shows_the_change(
    survey, frames, real_model
):
    first = recount(survey)
    assert (first["species"][0]["first_counted"], first["notice"]) == (6, FINDER_NOTICE)
    state = survey.existing(frames[0])
    Edit(survey, "ann").fix_flower(
        state, state.flowers[0].id, state.flowers[0].box, "rose"
    )
    outcome = recount(survey, "--model", real_model)
    changes = {
        row["species"]: (row["before"], row["after"]) for row in outcome["species"]
    }
    assert changes == {
        "unknown flower": (5, 0),
        "Bellis perennis": (0, 5),
        "rose": (1, 1),
    }
    assert (outcome["changed"], survey.current_model().name) == (2, "real")
    assert len(survey.existing(frames[0]).rows(Count)) == 2
    assert recount(survey)["recounted"] == 0


def test_recount_resumes_after_an_interruption(survey, frames, monkeypatch):
    count_frame = Assessor.count_frame

    def only_the_first(self, survey, frame_id, view):
        if frame_id != frames[0]:
            raise KeyboardInterrupt
        return count_frame(self, survey, frame_id, view)

    with monkeypatch.context() as patch:
        patch.setattr(Assessor, "count_frame", only_the_first)
        interrupted = run("recount", "--data", survey.folder, status=1)
        assert "unknown flower" in interrupted.stdout
    assert recount(survey, "--plot", "0")["recounted"] == 0
    assert recount(survey)["recounted"] == 1


def test_missing_and_damaged_photos_are_skipped_and_keep_their_counts(
    survey, frames, real_model
):
    survey.add(
        ModelEntry(id="a" * 64, name="older", species=("rose",), trial_only=False)
    )
    counted = [
        log(survey, photo, {"rose": 2}, plot="9") for photo in (b"gone", b"damaged")
    ]
    survey.photo_path(counted[0], ".jpg").unlink()
    survey.photo_path(counted[1], ".jpg").write_bytes(b"other bytes")
    assert (
        "older, is missing or damaged"
        in run("recount", "--data", survey.folder, status=1).stderr
    )
    outcome = recount(survey, "--model", real_model)
    assert (outcome["recounted"], outcome["skipped"]) == (2, sorted(counted))
    assert [survey.existing(frame_id).counts for frame_id in counted] == [
        {"rose": 2}
    ] * 2


def test_recount_replaces_a_count_made_at_another_threshold(survey, frames, real_model):
    survey.add(
        count_entry(
            frames[0],
            {"Bellis perennis": 9},
            model_id=ModelFile.load(real_model).id,
            threshold=0.1,
        )
    )
    assert recount(survey, "--model", real_model, "--plot", "0")["changed"] == 1
    assert survey.existing(frames[0]).counts == {"Bellis perennis": 3}
    assert recount(survey, "--plot", "0")["recounted"] == 0


def test_a_frame_that_is_not_assessed_is_reported_once_and_keeps_its_count(
    survey, real_model
):
    frame_id = log(survey, b"not a photo", {"rose": 2})
    assert list(recount(survey, "--model", real_model)["not_assessed"]) == [frame_id]
    assert (survey.existing(frame_id).counts, recount(survey)["recounted"]) == (
        {"rose": 2},
        0,
    )
