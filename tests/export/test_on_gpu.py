"""These tests need a real GPU. `make gpu-checks` runs them."""

from importlib.util import find_spec

import onnxruntime
import pytest
import torch

from helpers import lines
from survey.demo.meadow import render, scatter
from survey_export.cli import main

INSTALLED = {
    "cuda": "CUDAExecutionProvider" in onnxruntime.get_available_providers(),
    "tensorrt": find_spec("tensorrt"),
}


@pytest.fixture(scope="session", params=INSTALLED)
def backend(request):
    """Give each GPU back end in turn, and skip those that cannot run here."""
    if not (INSTALLED[request.param] and torch.cuda.is_available()):
        pytest.skip(f"no GPU with {request.param}")
    return request.param


def test_a_model_trained_on_the_gpu_passes_the_parity_gate_there(
    backend, trained, exported
):
    (result,) = lines("parity", trained, exported, "--backend", backend, command=main)
    assert result["passed"]


def test_the_built_in_model_counts_a_crowded_frame_on_the_gpu(backend, tmp_path):
    flowers = scatter({"daisy": 500, "dandelion": 204}, 7)
    photo = tmp_path / "crowded.jpg"
    photo.write_bytes(render(flowers, 7).jpeg())
    (line,) = lines("count", photo, "--backend", backend)
    assert line["backend"] == backend
    assert len(line["detections"]) == pytest.approx(704, rel=0.01)
