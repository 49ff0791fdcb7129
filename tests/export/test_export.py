"""An exported model counts as its checkpoint does, or the parity gate refuses it."""

import zipfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper

from helpers import box, lines, meadow, run
from survey.counting.config import Rescoring
from survey.counting.counter import FlowerCounter
from survey.counting.detections import Detections
from survey.models.file import STAGES, ModelFile, pack
from survey.models.graph import PROPOSALS_PER_RUN
from survey_export import exporting
from survey_export.cases import Case, parity_cases
from survey_export.cli import main
from survey_export.parity import Parity, Tally, compare
from survey_trainer.cli import main as train
from survey_trainer.datasets.reader import read_datasets
from survey_trainer.networks.checkpoint import Checkpoint
from survey_trainer.networks.folding import measure_norms
from survey_trainer.networks.weights import load_parent


def test_both_precisions_count_what_torchvision_counts(trained, exported):
    (result,) = lines("parity", trained, exported, command=main)
    assert result["passed"]
    assert set(result["exported"]) >= {"float32", "float16"}
    assert result["reference"]["ap50"] > 0.5


def test_the_trainers_figure_is_the_figure_in_the_field(dataset, trained, exported):
    (before,) = lines("evaluate", dataset, "--model", trained, command=train)
    (after,) = lines("evaluate", dataset, "--model", exported, command=train)
    assert after["ap50"] == pytest.approx(before["ap50"], abs=0.01)
    (everything,) = lines(
        "evaluate", dataset, "--model", exported, "--split", "all", command=train
    )
    in_the_field = Counter()
    for line in lines("count", dataset, "--model", exported):
        in_the_field.update(line["counts"])
        assert "notice" not in line
    for name, figures in everything["species"].items():
        assert in_the_field[name] == figures["counted"] > 50


def test_a_model_file_gives_back_the_network_that_it_was_made_from(trained, exported):
    pixels = np.array(meadow({"daisy": 3, "rose": 3}, size=(384, 320)).image)
    original = Checkpoint.load(trained)
    restored = load_parent(exported)
    measure_norms(restored.network, [torch.from_numpy(pixels).permute(2, 0, 1)])
    expected = original.counter().detector.scan(pixels)
    found = restored.counter().detector.scan(pixels)
    assert found.objectness == pytest.approx(expected.objectness, abs=0.1)
    proposals = np.array([[10, 20, 60, 70], [100, 50, 220, 180]], np.float32)
    assert found.classify(proposals).class_scores == pytest.approx(
        expected.classify(proposals).class_scores, abs=0.02
    )
    # In training, the norms use each batch's own statistics.
    batch, _ = restored.network.transform([torch.tensor(pixels).permute(2, 0, 1) / 255])
    before = restored.network.backbone(batch.tensors)["0"]
    for module in restored.network.modules():
        module.train(isinstance(module, torch.nn.BatchNorm2d))
    after = restored.network.backbone(batch.tensors)["0"]
    assert (after - before).abs().mean() < 0.05 * before.abs().mean()


def test_the_gate_runs_the_second_look_and_rescoring(dataset, trained):
    checkpoint = Checkpoint.load(trained)
    plain = checkpoint.card.model_copy(
        update={"second_look_below_pixels_per_m2": 0, "rescoring": Rescoring()}
    )
    photos = [photo for photo in read_datasets([dataset]).photos if photo.names]
    case = next(parity_cases(photos, plain))
    assert case.view.occasion.habitat == "Marsh"

    # Its species are all tied, so that only rescoring can name one.
    for parameter in checkpoint.network.roi_heads.box_predictor.cls_score.parameters():
        parameter.data[2:] = parameter.data[1]
    detector = Mock(wraps=checkpoint.counter().detector)
    field = plain.model_copy(
        update={
            "thresholds": (0.3,) * 3,
            "second_look_below_pixels_per_m2": 1e9,
            "rescoring": Rescoring(habitat=1, by_habitat={"marsh": (9, 1, 1)}),
        }
    )
    tally = compare(FlowerCounter(detector, field), {}, [case]).reference
    assert tally.totals["daisy"] == tally.total > 0
    widths = [call.args[0].shape[1] for call in detector.scan.call_args_list]
    assert widths == [384, round(384 * 1.4)]


def test_an_empty_photo_and_a_crowded_one_with_a_seam_are_always_among_the_cases(
    trained,
):
    card = Checkpoint.load(trained).card
    photos = exporting.parity_photos(trained, [], None)
    flowering = next(photo for photo in photos if photo.names)
    _, empty, crowded = parity_cases([flowering], card)
    assert len(empty.boxes) == 0
    assert len(crowded.boxes) > 2 * PROPOSALS_PER_RUN
    assert crowded.view.pixels.shape[1] > card.max_tile_px


def with_changed_weights(exported, stage, is_target, change):
    """Return a model file's members, with `change` applied to some of its tensors."""
    members = dict(ModelFile.load(exported).members)
    weights = onnx.load_from_string(members[f"{stage}.weights.onnx"])
    targets = [tensor for tensor in weights.graph.initializer if is_target(tensor)]
    assert targets
    for tensor in targets:
        changed = change(numpy_helper.to_array(tensor))
        tensor.CopyFrom(numpy_helper.from_array(changed, tensor.name))
    return members | {f"{stage}.weights.onnx": weights.SerializeToString()}


def with_swapped_channels(exported):
    """Make the first convolution read BGR in place of RGB."""
    return with_changed_weights(
        exported,
        "features",
        is_target=lambda tensor: list(tensor.dims[1:]) == [3, 3, 3],
        change=lambda filters: filters[:, ::-1],
    )


def with_shuffled_classes(exported):
    """Give each species the scores of the next one."""
    return with_changed_weights(
        exported,
        "classify",
        is_target=lambda tensor: "cls_score" in tensor.name,
        change=lambda rows: rows[[0, 2, 3, 1]],
    )


@pytest.mark.parametrize("breakage", [with_swapped_channels, with_shuffled_classes])
def test_a_broken_export_fails_the_gate_and_no_model_is_written(
    trained, exported, breakage, monkeypatch, tmp_path
):
    members = breakage(exported)
    monkeypatch.setattr(exporting, "export_graph", lambda checkpoint: members)
    model = tmp_path / "broken.wfm"
    result = run("onnx", trained, "-o", model, command=main, status=1)
    assert "fails the parity gate" in result.stderr
    assert not model.exists()

    # Had it been written, a rig would refuse it before it read any photo.
    model.write_bytes(pack(ModelFile.load(exported).card, members))
    result = run("count", exported, "--model", model, status=1)
    assert "self-test" in result.stderr


@pytest.mark.parametrize(
    ("ap50", "totals", "failure"),
    [
        (0.791, {"a": 1003, "b": 12}, None),
        (0.789, {"a": 1000, "b": 10}, "AP50"),
        (0.8, {"a": 1011, "b": 10}, "total"),
        (0.8, {"a": 997, "b": 13}, "b changes"),
    ],
)
def test_the_gates_limits(ap50, totals, failure):
    reference = Tally(0.8, {"a": 1000, "b": 10})
    failures = Parity(reference, {"float32": Tally(ap50, totals)}).failures()
    if failure is None:
        assert failures == []
    else:
        (message,) = failures
        assert failure in message


def test_one_flower_of_a_rare_species_does_not_decide_the_gate():
    boxes = np.array([box(number) for number in range(300)])
    labels = np.array([0] * 298 + [1] * 2)
    config = SimpleNamespace(
        species=("common", "rare"), thresholds=(0.5, 0.5), naming_score=0.6
    )

    everything = Detections.from_class_scores(boxes, np.eye(2)[labels])

    def counter_that_finds(rows):
        return SimpleNamespace(config=config, candidates=lambda view: everything[rows])

    reference = counter_that_finds(np.arange(300))
    exported = {
        "misses one rare": counter_that_finds(np.arange(299)),
        "misses nine common": counter_that_finds(np.arange(9, 300)),
    }
    failures = compare(reference, exported, [Case(None, boxes, labels)]).failures()
    assert failures[0].startswith("misses nine common: AP50")


@pytest.mark.parametrize(("total", "failure_count"), [(38, 0), (37, 1)])
def test_one_flower_at_a_threshold_does_not_fail_a_small_set(total, failure_count):
    parity = Parity(Tally(0.8, {"a": 39}), {"float32": Tally(0.8, {"a": total})})
    assert len(parity.failures()) == failure_count


def test_the_model_file_holds_its_weights_once_and_no_code_or_paths(exported):
    model = ModelFile.load(exported)
    assert model.card.credits == ("Rendered",)
    with zipfile.ZipFile(exported) as archive:
        suffixes = {Path(name).suffix for name in archive.namelist()}
    assert suffixes == {".json", ".onnx", ".jpg"}
    assert b"site-packages" not in exported.read_bytes()
    for stage in STAGES:
        nodes_only = onnx.load_from_string(model.member(f"{stage}.float32.onnx"))
        assert not nodes_only.graph.initializer
