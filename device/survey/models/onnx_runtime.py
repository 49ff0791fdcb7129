"""This module runs the exported graph with ONNX Runtime, on the CPU or with CUDA."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from survey.errors import SurveyError
from survey.models.file import STAGES, ModelFile, Precision, Stage
from survey.models.graph import Arrays

Provider = tuple[str, dict[str, str]]
"""This is an execution provider's name, and its options."""
CPU: Provider = ("CPUExecutionProvider", {})
CUDA: Provider = ("CUDAExecutionProvider", {"enable_cuda_graph": "1", "use_tf32": "0"})

_LOG_ERRORS_ONLY = 3
_DTYPES = {
    "tensor(uint8)": np.uint8,
    "tensor(float16)": np.float16,
    "tensor(float)": np.float32,
}


def _session(graph: bytes, provider: Provider, dimensions: Mapping[str, int]) -> Any:
    """Start a session on exactly that provider, with the named dimensions fixed."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _LOG_ERRORS_ONLY
    # The two stages' sessions take turns, and the idle one's threads must not spin on
    # the cores that the other needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # A memory pattern would allocate a tile's working memory a second time.
    options.enable_mem_pattern = False
    for name, value in dimensions.items():
        options.add_free_dimension_override_by_name(name, value)
    session = onnxruntime.InferenceSession(
        graph, options, [provider], enable_fallback=False
    )
    session.disable_fallback()
    provider_name, _ = provider
    if session.get_providers()[0] != provider_name:
        raise SurveyError(f"onnxruntime could not start its {provider_name}")
    return session


class CpuProgram:
    """This program runs on the CPU, where one pair of sessions serves any tile size."""

    def __init__(self, model: ModelFile, precision: Precision = "float32") -> None:
        self.sessions = {
            stage: _session(model.graph(stage, precision), CPU, {}) for stage in STAGES
        }
        self.last_features: Arrays = {}

    def run(
        self, stage: Stage, inputs: Arrays, wanted: Sequence[str]
    ) -> list[NDArray[Any]]:
        session = self.sessions[stage]
        if stage == "classify":
            return session.run(wanted, {**self.last_features, **inputs})
        # The last tile's pyramid is freed first, so that two are never in memory.
        self.last_features = {}
        pyramid, *results = session.run(["pyramid", *wanted], inputs)
        self.last_features = {"pyramid": pyramid}
        return results


class BoundProgram:
    """This program runs one tile size, with its inputs and outputs bound to buffers.

    A CUDA graph can be replayed only if its shapes and addresses are fixed. The two
    stages share the pyramid's buffer, so the pyramid never leaves the device.
    """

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
                buffer = self._buffer(tensor, dimensions)
                binding.bind_ortvalue_input(tensor.name, buffer)
            for tensor in session.get_outputs():
                buffer = self._buffer(tensor, dimensions)
                binding.bind_ortvalue_output(tensor.name, buffer)
            self.stages[stage] = (session, binding)

    def _buffer(self, tensor: Any, dimensions: Mapping[str, int]) -> Any:
        """Return the buffer for a tensor's name, allocating it on first use."""
        if tensor.name not in self.buffers:
            # Each side is a number, or the name of a dimension.
            shape = [dimensions.get(side, side) for side in tensor.shape]
            buffer = onnxruntime.OrtValue.ortvalue_from_shape_and_type(
                shape, _DTYPES[tensor.type], self.device
            )
            self.buffers[tensor.name] = buffer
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
    """Load the CUDA libraries. Raise ImportError if this build cannot use CUDA."""
    provider_name, _ = CUDA
    if provider_name not in onnxruntime.get_available_providers():
        raise ImportError("onnxruntime-gpu is not installed; run `make gpu`")
    # From version 1.21, this finds the CUDA libraries that pip installed.
    if hasattr(onnxruntime, "preload_dlls"):
        onnxruntime.preload_dlls()
