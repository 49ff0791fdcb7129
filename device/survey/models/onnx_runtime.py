"""The graph on onnxruntime: plainly on the CPU, or with bound buffers and a CUDA graph on a GPU."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from survey.errors import SurveyError
from survey.models.file import STAGES, ModelFile, Precision, Stage
from survey.models.graph import Arrays

Provider = tuple[str, dict[str, str]]
CPU: Provider = ("CPUExecutionProvider", {})
CUDA: Provider = ("CUDAExecutionProvider", {"enable_cuda_graph": "1", "use_tf32": "0"})
_DTYPES = {
    "tensor(uint8)": np.uint8,
    "tensor(float16)": np.float16,
    "tensor(float)": np.float32,
}


def _session(graph: bytes, provider: Provider, dimensions: Mapping[str, int]) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Two sessions take turns, and one's idle threads must not spin on the other's cores.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.enable_mem_pattern = (
        False  # It would allocate a tile's working memory a second time.
    )
    for name, value in dimensions.items():
        options.add_free_dimension_override_by_name(name, value)
    session = onnxruntime.InferenceSession(
        graph, options, [provider], enable_fallback=False
    )
    session.disable_fallback()
    if session.get_providers()[0] != provider[0]:
        raise SurveyError(f"onnxruntime could not start its {provider[0]}")
    return session


class CpuProgram:
    """One pair of sessions serves every tile size."""

    def __init__(self, model: ModelFile, precision: Precision = "float32") -> None:
        self.sessions = {
            stage: _session(model.graph(stage, precision), CPU, {}) for stage in STAGES
        }
        self.kept: Arrays = {}

    def run(
        self, stage: Stage, inputs: Arrays, wanted: Sequence[str]
    ) -> list[NDArray[Any]]:
        if stage == "classify":
            return self.sessions[stage].run(wanted, {**self.kept, **inputs})
        self.kept = {}
        pyramid, *results = self.sessions[stage].run(["pyramid", *wanted], inputs)
        self.kept = {"pyramid": pyramid}
        return results


class BoundProgram:
    """Fixed shapes at fixed addresses, which is what lets a CUDA graph be replayed."""

    def __init__(
        self, model: ModelFile, dimensions: Mapping[str, int], provider: Provider = CUDA
    ) -> None:
        self.device = "cuda" if provider == CUDA else "cpu"
        self.buffers: dict[str, Any] = {}
        self.stages = {}
        for stage in STAGES:
            session = _session(model.graph(stage, "float16"), provider, dimensions)
            binding = session.io_binding()
            for tensor in session.get_inputs():
                binding.bind_ortvalue_input(
                    tensor.name, self._buffer(tensor, dimensions)
                )
            for tensor in session.get_outputs():
                binding.bind_ortvalue_output(
                    tensor.name, self._buffer(tensor, dimensions)
                )
            self.stages[stage] = session, binding

    def _buffer(self, tensor: Any, dimensions: Mapping[str, int]) -> Any:
        if tensor.name not in self.buffers:
            shape = [dimensions.get(side, side) for side in tensor.shape]
            value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(
                shape, _DTYPES[tensor.type], self.device
            )
            self.buffers[tensor.name] = value
        return self.buffers[tensor.name]

    def run(
        self, stage: Stage, inputs: Arrays, wanted: Sequence[str]
    ) -> list[NDArray[Any]]:
        session, binding = self.stages[stage]
        for name, array in inputs.items():
            self.buffers[name].update_inplace(array)
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        return [self.buffers[name].numpy().copy() for name in wanted]


def require_cuda() -> None:
    if CUDA[0] not in onnxruntime.get_available_providers():
        raise ImportError("onnxruntime-gpu is not installed; run `make gpu`")
    if hasattr(
        onnxruntime, "preload_dlls"
    ):  # From 1.21: finds CUDA libraries that pip installed.
        onnxruntime.preload_dlls()
