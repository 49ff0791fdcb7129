"""A tile's features in bfloat16 on OpenVINO: twice as fast, on processors that compute in it natively."""

import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from survey.models.file import ModelFile, Stage
from survey.models.graph import Arrays, Program


def can_run() -> bool:
    flags = Path("/proc/cpuinfo")
    return (
        bool(find_spec("openvino"))
        and flags.exists()
        and "avx512_bf16" in flags.read_text()
    )


class Bfloat16Program:
    """The second stage stays with `exact`, because bfloat16 cannot hold a coordinate."""

    def __init__(self, model: ModelFile, exact: Program) -> None:
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # It would report each start.
        import openvino

        core = openvino.Core()
        graph = core.read_model(model.graph("features", "float32"))
        self.request = core.compile_model(
            graph, "CPU", {"INFERENCE_PRECISION_HINT": "bf16"}
        ).create_infer_request()
        self.exact = exact

    def run(
        self, stage: Stage, inputs: Arrays, wanted: Sequence[str]
    ) -> list[NDArray[Any]]:
        if stage == "classify":
            return self.exact.run(
                stage,
                {"pyramid": self.request.get_tensor("pyramid").data, **inputs},
                wanted,
            )
        outputs = self.request.infer(inputs, share_inputs=True, share_outputs=True)
        return [outputs[name] for name in wanted]
