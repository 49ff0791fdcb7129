"""This module runs the graph's first stage with OpenVINO, in bfloat16.

That is twice as fast as float32, on processors that have bfloat16 instructions.
"""

import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from survey.models.file import ModelFile, Stage
from survey.models.graph import Arrays, Program


def can_run() -> bool:
    """Tell whether OpenVINO is installed and the processor computes in bfloat16."""
    cpu_info = Path("/proc/cpuinfo")
    if find_spec("openvino") is None or not cpu_info.exists():
        return False
    return "avx512_bf16" in cpu_info.read_text()


class Bfloat16Program:
    """This program computes the features in bfloat16, and has `exact` classify.

    The second stage works with coordinates, for which bfloat16 is too coarse.
    """

    def __init__(self, model: ModelFile, exact: Program) -> None:
        # Blocking this import keeps OpenVINO from reporting each start to its makers.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino

        core = openvino.Core()
        graph = core.read_model(model.graph("features", "float32"))
        options = {"INFERENCE_PRECISION_HINT": "bf16"}
        self.request = core.compile_model(graph, "CPU", options).create_infer_request()
        self.exact = exact

    def run(
        self, stage: Stage, inputs: Arrays, wanted: Sequence[str]
    ) -> list[NDArray[Any]]:
        if stage == "classify":
            pyramid = self.request.get_tensor("pyramid").data
            return self.exact.run(stage, {"pyramid": pyramid, **inputs}, wanted)
        outputs = self.request.infer(inputs, share_inputs=True, share_outputs=True)
        return [outputs[name] for name in wanted]
