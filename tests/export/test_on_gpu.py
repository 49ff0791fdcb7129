"""What only a real GPU can show. `make gpu-checks` runs these."""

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
pytestmark = pytest.mark.parametrize(
    "backend",
    [
        pytest.param(
            name,
            marks=pytest.mark.skipif(
                not (there and torch.cuda.is_available()), reason=f"no GPU with {name}"
            ),
        )
        for name, there in INSTALLED.items()
    ],
)


def test_a_model_trained_on_the_gpu_passes_the_parity_gate_there(
    trained, exported, backend
):
    assert lines("parity", trained, exported, "--backend", backend, command=main)[0][
        "passed"
    ]


def test_the_starter_model_counts_a_crowded_frame_on_the_gpu(tmp_path, backend):
    (tmp_path / "a.jpg").write_bytes(
        render(scatter({"daisy": 500, "dandelion": 204}, 7), 7).jpeg()
    )
    (line,) = lines("count", tmp_path / "a.jpg", "--backend", backend)
    assert (line["backend"], len(line["detections"])) == (
        backend,
        pytest.approx(704, rel=0.01),
    )
