import zipfile
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from helpers import box, lines, run
from survey.counting.detections import Detections
from survey.models.file import STAGES, ModelFile, pack
from survey.models.graph import PROPOSALS_PER_RUN
from survey_export import exporting
from survey_export.cases import Case, parity_cases
from survey_export.cli import main
from survey_export.parity import Parity, Tally, compare
from survey_trainer.cli import main as train
from survey_trainer.networks.checkpoint import Checkpoint


def test_both_precisions_count_what_torchvision_counts(trained, exported):
    (result,) = lines("parity", trained, exported, command=main)
    assert result["passed"]
    assert set(result["exported"]) >= {"float32", "float16"}
    assert result["reference"]["ap50"] > 0.5


def test_the_trainers_figure_is_the_figure_in_the_field(dataset, trained, exported):
    before, after = (
        lines("evaluate", dataset, "--model", m, command=train)[0]
        for m in (trained, exported)
    )
    assert after["ap50"] == pytest.approx(before["ap50"], abs=0.01)
    counted = lines(
        "count",
        *[worst["photo"] for worst in after["worst_photos"]] or [dataset],
        "--model",
        exported,
    )
    for worst, line in zip(after["worst_photos"], counted, strict=False):
        assert len(line["detections"]) == worst["counted"]
    assert "notice" not in counted[0]


def test_an_empty_photo_and_a_crowded_one_with_a_seam_are_always_among_the_cases(
    trained,
):
    card = Checkpoint.load(trained).card
    *_, empty, crowded = parity_cases(
        [p for p in exporting.parity_photos(trained, [], None) if p.names][:1], card
    )
    assert len(empty.boxes) == 0
    assert len(crowded.boxes) > 2 * PROPOSALS_PER_RUN
    assert crowded.pixels.shape[1] > card.max_tile_px


def broken(exported, stage, is_target, change):
    members = dict(ModelFile.load(exported).members)
    weights = onnx.load_from_string(members[f"{stage}.weights.onnx"])
    targets = [tensor for tensor in weights.graph.initializer if is_target(tensor)]
    assert targets
    for tensor in targets:
        tensor.CopyFrom(
            numpy_helper.from_array(change(numpy_helper.to_array(tensor)), tensor.name)
        )
    return members | {f"{stage}.weights.onnx": weights.SerializeToString()}


BREAKAGES = {
    "swapped channels": (
        "features",
        lambda t: list(t.dims[1:]) == [3, 3, 3],
        lambda w: w[:, ::-1],
    ),
    "shuffled classes": (
        "classify",
        lambda t: "cls_score" in t.name,
        lambda w: w[[0, 2, 3, 1]],
    ),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_broken_export_fails_the_gate_and_no_model_is_written(
    trained, exported, breakage, monkeypatch, tmp_path
):
    members = broken(exported, *BREAKAGES[breakage])
    monkeypatch.setattr(exporting, "export_graph", lambda checkpoint: members)
    assert (
        "fails the parity gate"
        in run("onnx", trained, "-o", tmp_path / "m.wfm", command=main, status=1).stderr
    )
    assert not (tmp_path / "m.wfm").exists()
    (tmp_path / "m.wfm").write_bytes(pack(ModelFile.load(exported).card, members))
    assert (
        "self-test"
        in run("count", exported, "--model", tmp_path / "m.wfm", status=1).stderr
    )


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
    failures = Parity(
        Tally(0.8, {"a": 1000, "b": 10}), {"x": Tally(ap50, totals)}
    ).failures()
    assert [failure in message for message in failures] == [True] * bool(failure)


def test_one_flower_of_a_rare_species_does_not_decide_the_gate():
    boxes, labels = (
        np.array([box(n) for n in range(300)]),
        np.array([0] * 298 + [1] * 2),
    )
    config = SimpleNamespace(species=("common", "rare"), thresholds=(0.5, 0.5))

    def finding(found):
        return SimpleNamespace(
            config=config, detect=lambda _: Detections(boxes, np.eye(2)[labels])[found]
        )

    exported = {
        "one less": finding(np.arange(299)),
        "shifted": finding(np.arange(9, 300)),
    }
    failures = compare(
        finding(np.arange(300)), exported, [Case(None, boxes, labels)]
    ).failures()
    assert failures[0].startswith("shifted: AP50")


def test_one_flower_at_a_threshold_does_not_fail_a_small_set():
    failures = (
        Parity(Tally(0.8, {"a": 39}), {"x": Tally(0.8, {"a": total})}).failures()
        for total in (38, 37)
    )
    assert list(map(len, failures)) == [0, 1]


def test_the_model_file_holds_its_weights_once_and_no_code_or_paths(exported):
    model = ModelFile.load(exported)
    assert model.card.credits == ("Rendered",)
    assert {
        name.rpartition(".")[2] for name in zipfile.ZipFile(exported).namelist()
    } == {"json", "onnx", "jpg"}
    assert b"site-packages" not in exported.read_bytes()
    for stage in STAGES:
        assert not onnx.load_from_string(
            model.member(f"{stage}.float32.onnx")
        ).graph.initializer
