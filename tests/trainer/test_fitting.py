import json
import os
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import torchvision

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


def test_a_fitted_model_finds_flowers_in_photos_it_has_not_seen(
    dataset, trained, tmp_path
):
    run(
        "evaluate", dataset, "--model", trained, "-o", tmp_path / "e.html", command=main
    )
    scores = json.loads((tmp_path / "e.json").read_text())
    card = Checkpoint.load(trained).card
    assert scores["ap50"] > 0.7
    assert scores["photos"] == 30 - len(card.photos["train"]) - len(
        card.photos["valid"]
    )
    assert "Confusion matrix" in (tmp_path / "e.html").read_text()
    assert card.pixels_per_m2 == 384 * 320
    assert list((trained / "logs").glob("events.out.tfevents.*"))
    assert (
        lines("evaluate", dataset, "--model", trained, "--per-tile", command=main)[0][
            "unit"
        ]
        == "tiles"
    )


def test_a_finished_run_is_never_overwritten(dataset, trained):
    assert (
        "finished run"
        in run("fit", dataset, "-o", trained, *TINY, command=main, status=1).stderr
    )


def test_crops_decode_each_photo_once_and_favour_rare_species(
    dataset, tmp_path, monkeypatch
):
    photos = [
        replace(p, names=("common",) * len(p.names))
        for p in read_datasets([dataset]).photos
    ]
    photos[0] = replace(
        photos[0], boxes=np.array([[99, 99, 140, 140]], np.float32), names=("rare",)
    )
    decoded = Counter()
    decode = Photo.decode
    monkeypatch.setattr(
        Photo,
        "decode",
        lambda self, size: decoded.update([self.source]) or decode(self, size),
    )
    cache = PhotoCache(tmp_path, 7.5e6)
    cache.fill(photos)
    crops = Crops(photos, [], ["common", "rare"], cache, 128, 0)
    labels = torch.cat([crops(number)[1]["labels"] for number in range(300)])
    assert set(decoded.values()) == {1}
    assert (labels == 2).float().mean() > 5 / 360


def test_a_killed_run_resumes_and_ends_as_an_unbroken_one_does(
    dataset, tmp_path, monkeypatch
):
    arguments = ["fit", dataset, *TINY, "--crops", 320, "--epochs", 4, "-o"]
    with subprocess.Popen(
        [SURVEY_TRAIN, *map(str, arguments), tmp_path / "killed"]
    ) as process:
        while not (tmp_path / "killed/resume.ckpt").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert (
        "other data or settings"
        in run(
            *arguments, tmp_path / "killed", "--seed", 1, command=main, status=1
        ).stderr
    )
    with monkeypatch.context() as patch:  # And once more, after its last epoch.
        patch.setattr(
            "survey_trainer.training.fitting.calibrate",
            Mock(side_effect=KeyboardInterrupt),
        )
        assert (
            "Epoch 0"
            not in run(*arguments, tmp_path / "killed", command=main, status=1).stderr
        )
    run(*arguments, tmp_path / "killed", command=main)
    assert "Epoch 0" in run(*arguments, tmp_path / "whole", command=main).stderr
    resumed, whole = (
        Checkpoint.load(tmp_path / name).network.state_dict()
        for name in ("killed", "whole")
    )
    torch.testing.assert_close(resumed, whole)


def test_two_processes_share_the_training(dataset, trained, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    arguments = [
        dataset,
        "--from",
        trained,
        "--crop-px",
        128,
        "--crops",
        320,
        "--devices",
        2,
        "-o",
        tmp_path,
    ]
    subprocess.run(
        [SURVEY_TRAIN, "fit", *map(str, arguments)],
        check=True,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )
    assert Checkpoint.load(tmp_path).card.accuracy["ap50"] > 0.5
    assert (
        EventAccumulator(str(tmp_path / "logs")).Reload().Scalars("loss")[-1].step
        == 320 // (2 * 8) - 1
    )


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
    source = (
        torchvision.models.detection.fasterrcnn_resnet50_fpn_v2()
        if whole_detector
        else torchvision.models.resnet50()
    )
    torch.save(source.state_dict(), tmp_path / "w.pth")
    card = Checkpoint.load(trained).card.model_copy(update={"preset": "paper"})
    network = pretrained_network(card, str(tmp_path / "w.pth"))
    body = source.backbone.body if whole_detector else source
    assert torch.equal(
        network.backbone.body.layer3[0].conv1.weight, body.layer3[0].conv1.weight
    )
    assert network.roi_heads.box_predictor.cls_score.out_features == 4
