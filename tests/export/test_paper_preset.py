"""The paper's pipeline, for one step: training it properly takes a GPU."""

import numpy as np

from helpers import lines, meadow, run
from survey.counting.geometry import Rect, iou
from survey.models.file import ModelFile, pack
from survey.models.graph import GraphDetector
from survey.models.onnx_runtime import CpuProgram
from survey_export.to_onnx import export_graph
from survey_trainer.checkpoint import Checkpoint
from survey_trainer.cli import main


def test_it_fits_on_the_balanced_tiles_and_its_graph_matches_torchvision(dataset, tmp_path):
    options = ["--preset", "paper", "--weights", "none", "--quotas", 5, 5, 5, "--epochs", 1]
    run("fit", dataset, *options, "-o", tmp_path, command=main)
    (scores,) = lines("evaluate", dataset, "--model", tmp_path, "--per-tile", command=main)
    assert {own["true"] for own in scores["species"].values()} == {5}

    checkpoint = Checkpoint.load(tmp_path)
    model = ModelFile.parse(pack(checkpoint.card, export_graph(checkpoint)), tmp_path)
    pixels = np.asarray(meadow({"daisy": 2}, size=(256, 192)).image)
    expected, found = (
        detector.scan(pixels)(Rect(64, 64, 128, 128)).detections
        for detector in (checkpoint.counter().detector, GraphDetector(CpuProgram(model), model.card.strides))
    )
    overlap = iou(expected.boxes, found.boxes) * (found.scores > 0)
    assert len(expected) > 10
    assert np.median(overlap.max(axis=1)) > 0.95
    assert np.median(np.abs(found.class_scores[overlap.argmax(axis=1)] - expected.class_scores)) < 0.01
