"""Training gives a model that counts, and it can be resumed, shared and continued."""

import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import torchvision
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import survey_trainer
from helpers import TINY, lines, run, write_dataset
from survey.errors import SurveyError
from survey.imaging.photo import Photo
from survey_trainer.cli import main
from survey_trainer.datasets.reader import read_datasets
from survey_trainer.networks.checkpoint import Checkpoint
from survey_trainer.networks.weights import pretrained_network
from survey_trainer.training.crops import Crops
from survey_trainer.training.optimising import paper_would_stop
from survey_trainer.training.photo_cache import PhotoCache

SURVEY_TRAIN = Path(sys.executable).with_name("survey-train")
MANUAL = Path(__file__).parents[2] / "docs/python.md"


def test_a_fitted_model_finds_flowers_in_photos_it_has_not_seen(
    dataset, trained, tmp_path
):
    page = tmp_path / "evaluation.html"
    run("evaluate", dataset, "--model", trained, "-o", page, command=main)
    scores = json.loads(page.with_suffix(".json").read_text())
    card = Checkpoint.load(trained).card
    seen = len(card.photos["train"]) + len(card.photos["valid"])
    assert scores["ap50"] > 0.7
    assert scores["photos"] == 30 - seen
    assert "Confusion matrix" in page.read_text()
    assert card.pixels_per_m2 == 384 * 320
    assert list((trained / "logs").glob("events.out.tfevents.*"))

    (tiled,) = lines(
        "evaluate", dataset, "--model", trained, "--per-tile", command=main
    )
    assert tiled["unit"] == "tiles"


def test_the_training_example_in_the_manual_runs(
    dataset, trained, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("labelled-photos").symlink_to(dataset)
    # To be quick, it continues from the tests' small model for only two steps.
    quick_fit = partial(survey_trainer.fit, parent=trained, crop_px=128, crops=16)
    monkeypatch.setattr(survey_trainer, "fit", quick_fit)
    _, _, section = MANUAL.read_text().partition("\n## Training")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", section, re.DOTALL):
        exec(example, names)
    assert names["card"].species == ("daisy", "dandelion", "rose")
    assert names["evaluation"].scores["ap50"] > 0.5
    assert Path("evaluation.html").exists()


def test_a_finished_run_is_never_overwritten(dataset, trained):
    result = run("fit", dataset, "-o", trained, *TINY, command=main, status=1)
    assert "finished run" in result.stderr


def test_crops_decode_each_photo_once_and_favour_rare_species(
    dataset, tmp_path, monkeypatch
):
    photos = [
        replace(photo, names=("common",) * len(photo.names))
        for photo in read_datasets([dataset]).photos
    ]
    rare_box = np.array([[99, 99, 140, 140]], np.float32)
    photos[0] = replace(photos[0], boxes=rare_box, names=("rare",))
    decoded = Counter()
    decode = Photo.decode

    def counted_decode(photo, size):
        decoded[photo.source] += 1
        return decode(photo, size)

    monkeypatch.setattr(Photo, "decode", counted_decode)
    cache = PhotoCache(tmp_path, 7.5e6)
    cache.fill(photos)
    crops = Crops(photos, [], ["common", "rare"], cache, 128, 0)
    examples = [crops(number) for number in range(300)]
    labels = torch.cat([target["labels"] for _, target in examples])
    assert set(decoded.values()) == {1}
    # The rare species is class 2, and has about one in 360 of the dataset's boxes.
    assert (labels == 2).float().mean() > 5 / 360


def test_a_killed_run_resumes_and_ends_as_an_unbroken_one_does(
    dataset, tmp_path, monkeypatch
):
    fit = ["fit", dataset, *TINY, "--crops", 320, "--epochs", 4]
    killed = tmp_path / "killed"
    unbroken = tmp_path / "unbroken"
    with subprocess.Popen([SURVEY_TRAIN, *map(str, fit), "-o", killed]) as process:
        while not (killed / "resume.ckpt").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    result = run(*fit, "-o", killed, "--seed", 1, command=main, status=1)
    assert "other data or settings" in result.stderr

    # It resumes, and is interrupted again after its last epoch.
    with monkeypatch.context() as patch:
        interrupt = Mock(side_effect=KeyboardInterrupt)
        patch.setattr("survey_trainer.training.fitting.calibrate", interrupt)
        result = run(*fit, "-o", killed, command=main, status=1)
    assert "Epoch 0" not in result.stderr
    run(*fit, "-o", killed, command=main)

    result = run(*fit, "-o", unbroken, command=main)
    assert "Epoch 0" in result.stderr
    torch.testing.assert_close(
        Checkpoint.load(killed).network.state_dict(),
        Checkpoint.load(unbroken).network.state_dict(),
    )


def test_two_processes_share_the_training(dataset, trained, tmp_path):
    options = ["--crop-px", "128", "--crops", "320", "--devices", "2"]
    subprocess.run(
        [SURVEY_TRAIN, "fit", dataset, "--from", trained, *options, "-o", tmp_path],
        check=True,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )
    assert Checkpoint.load(tmp_path).card.accuracy["ap50"] > 0.5
    losses = EventAccumulator(str(tmp_path / "logs")).Reload().Scalars("loss")
    crops_per_step = 2 * 8  # Each process takes a batch of 8.
    assert losses[-1].step + 1 == 320 // crops_per_step


@pytest.mark.parametrize("parent", ["trained", "exported"])
def test_fine_tuning_adds_a_species_and_keeps_what_was_learnt(
    parent, request, tmp_path
):
    """Four steps cannot teach a species, so the known ones must be inherited."""
    new = write_dataset(tmp_path / "new", 14, ("rose", "sunflower", "daisy"), 200)
    short = ["--crop-px", 128, "--crops", 32, "-o", tmp_path / "run"]
    parent_path = request.getfixturevalue(parent)
    result = run("fit", new, "--from", parent_path, *short, command=main)
    assert "dandelion: no boxes here" in result.stderr

    unseen = write_dataset(tmp_path / "unseen", 4, ("rose", "daisy"), 301)
    evaluation = survey_trainer.evaluate(unseen, tmp_path / "run")
    assert evaluation.card.species == ("daisy", "rose", "sunflower")
    assert evaluation.card.credits == ("Rendered",)
    assert evaluation.scores["species"]["daisy"]["ap50"] > 0.6
    assert evaluation.scores["species"]["rose"]["ap50"] > 0.6


class Payload:
    """Unpickling this object creates the file `marker`."""

    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return Path.touch, (self.marker,)


def test_no_checkpoint_or_weights_file_can_run_code(dataset, trained, tmp_path):
    torch.save({"state_dict": Payload(tmp_path / "ran")}, tmp_path / "bad.pt")
    with pytest.raises(SurveyError, match="not a checkpoint"):
        Checkpoint.load(tmp_path / "bad.pt")
    with pytest.raises(SurveyError, match="plain weights"):
        pretrained_network(Checkpoint.load(trained).card, str(tmp_path / "bad.pt"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("history", "stops"),
    [
        ([0.5, 0.1], False),
        ([0.1, 0.2, 0.3, 0.4, 0.5, 0.31], False),
        ([0.1, 0.2, 0.3, 0.4, 0.5, 0.29], True),
    ],
)
def test_the_paper_stops_when_an_epoch_falls_below_the_mean_of_the_last_five(
    history, stops
):
    assert paper_would_stop(history) == stops


@pytest.mark.parametrize("whole_detector", [True, False])
def test_the_paper_preset_starts_from_named_weights(trained, tmp_path, whole_detector):
    if whole_detector:
        source = torchvision.models.detection.fasterrcnn_resnet50_fpn_v2()
        body = source.backbone.body
    else:
        source = torchvision.models.resnet50()
        body = source
    torch.save(source.state_dict(), tmp_path / "w.pth")
    card = Checkpoint.load(trained).card.model_copy(update={"preset": "paper"})
    network = pretrained_network(card, str(tmp_path / "w.pth"))
    assert torch.equal(
        network.backbone.body.layer3[0].conv1.weight, body.layer3[0].conv1.weight
    )
    assert network.roi_heads.box_predictor.cls_score.out_features == 4
