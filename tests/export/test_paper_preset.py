"""The paper's pipeline runs for one step here, because real training takes a GPU."""

import shlex

import numpy as np

from helpers import lines, meadow, run
from survey.geometry import iou
from survey.models.file import PRECISIONS, ModelFile, pack
from survey.models.graph import GraphDetector
from survey.models.onnx_runtime import CpuProgram
from survey_export.to_onnx import export_graph
from survey_trainer.cli import main
from survey_trainer.networks.checkpoint import Checkpoint

PEAK_LOGITS_ABOVE = -1000
"""An anchor that is not a local peak of objectness is given a logit below this."""


def test_it_fits_on_the_balanced_tiles_and_its_graph_matches_torchvision(
    dataset, tmp_path
):
    options = shlex.split("--preset paper --weights none --quotas 5 5 5 --epochs 1")
    run("fit", dataset, *options, "-o", tmp_path, command=main)
    (scores,) = lines(
        "evaluate", dataset, "--model", tmp_path, "--per-tile", command=main
    )
    assert {species["true"] for species in scores["species"].values()} == {5}

    checkpoint = Checkpoint.load(tmp_path)
    model = ModelFile.parse(pack(checkpoint.card, export_graph(checkpoint)), tmp_path)
    pixels = np.asarray(meadow({"daisy": 2}, size=(256, 192)).image)
    expected = checkpoint.counter().detector.scan(pixels)
    proposals = np.array(
        [[10, 20, 40, 60], [100, 50, 220, 180], [0, 0, 256, 192]], np.float32
    )
    for precision in PRECISIONS:
        detector = GraphDetector(CpuProgram(model, precision), model.card.strides)
        found = detector.scan(pixels)
        expected_peaks = expected.objectness > PEAK_LOGITS_ABOVE
        found_peaks = found.objectness > PEAK_LOGITS_ABOVE
        assert expected_peaks.any()
        assert (found_peaks == expected_peaks).mean() > 0.98
        assert np.median(np.abs(found.anchor_boxes - expected.anchor_boxes)) < 0.5

        wanted = expected.classify(proposals)
        given = found.classify(proposals)
        assert (iou(wanted.boxes, given.boxes).diagonal() > 0.95).all()
        assert np.abs(wanted.class_scores - given.class_scores).max() < 0.02
