"""This module runs the exported graph with TensorRT 10.3 to 11.

Its engines are strongly typed. They are built on the device, and cached there.
"""

import math
import re
import weakref
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from survey.durable import write_durably
from survey.errors import SurveyError
from survey.models.file import STAGES, ModelFile, Stage
from survey.models.graph import Arrays


@cache
def _logger(trt: Any) -> Any:
    """Return the only logger, because TensorRT keeps the first that it is given."""
    return trt.Logger(trt.Logger.ERROR)


def build_engine(trt: Any, graph: bytes, dimensions: Mapping[str, int]) -> bytes:
    """Build a serialised engine from an ONNX graph, with the named dimensions fixed.

    `trt` is the `tensorrt` module, or `tensorrt_rtx`, which builds without a GPU.
    """
    builder = trt.Builder(_logger(trt))
    flags = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    network = builder.create_network(flags)
    parser = trt.OnnxParser(network, _logger(trt))
    if not parser.parse(graph):
        errors = [str(parser.get_error(index)) for index in range(parser.num_errors)]
        raise SurveyError(f"TensorRT cannot parse the model: {'; '.join(errors)}")
    for index in range(network.num_inputs):
        tensor = network.get_input(index)
        # A dynamic dimension has a negative size.
        tensor.shape = [
            side if side >= 0 else dimensions[tensor.get_dimension_name(axis)]
            for axis, side in enumerate(tensor.shape)
        ]
    engine = builder.build_serialized_network(network, builder.create_builder_config())
    if engine is None:
        raise SurveyError("TensorRT cannot build the model; its own message is above")
    return bytes(engine)


class Gpu:
    """This class opens the first CUDA device, and loads engines onto it.

    Creating one raises ImportError if TensorRT or the CUDA bindings are not installed.
    """

    def __init__(self) -> None:
        import tensorrt
        from cuda.bindings import runtime

        self.trt = tensorrt
        self.cuda = runtime
        version = tensorrt.__version__
        major, minor = map(int, version.split(".")[:2])
        if (major, minor) < (10, 3):
            raise SurveyError(f"TensorRT {version} is too old; 10.3 or later is needed")
        device = self.call("cudaGetDeviceProperties", 0)
        name = re.sub(r"\W+", "-", device.name.decode()).strip("-")
        # An engine works only on the kind of GPU and the TensorRT that built it.
        self.key = f"{name}-sm{device.major}{device.minor}-tensorrt{version}"
        self.runtime = tensorrt.Runtime(_logger(tensorrt))
        self.stream = self.call("cudaStreamCreate")

    def call(self, function: str, *arguments: Any) -> Any:
        """Call a CUDA runtime function, check its status, and return its result."""
        status, *results = getattr(self.cuda, function)(*arguments)
        if status != self.cuda.cudaError_t.cudaSuccess:
            raise SurveyError(f"{function} failed: {status.name}")
        return results[0] if results else None

    def upload(self, array: NDArray[Any], address: int) -> None:
        """Queue a copy of a contiguous array to an address on the device."""
        kind = self.cuda.cudaMemcpyKind.cudaMemcpyHostToDevice
        host = array.ctypes.data
        self.call("cudaMemcpyAsync", address, host, array.nbytes, kind, self.stream)

    def download(self, address: int, array: NDArray[Any]) -> None:
        """Queue a copy from an address on the device into a contiguous array."""
        kind = self.cuda.cudaMemcpyKind.cudaMemcpyDeviceToHost
        host = array.ctypes.data
        self.call("cudaMemcpyAsync", host, address, array.nbytes, kind, self.stream)

    def engine_file(
        self, model: ModelFile, stage: Stage, dimensions: Mapping[str, int]
    ) -> Path:
        """Return where the engine for one stage and tile size is cached."""
        cache_folder = platformdirs.user_cache_path("wildflower-survey")
        name = f"{stage}-{dimensions['width']}x{dimensions['height']}.engine"
        return cache_folder / self.key / model.id / name

    def engine(
        self, model: ModelFile, stage: Stage, dimensions: Mapping[str, int]
    ) -> Any:
        """Load an engine from the cache, building it first if missing or unusable."""
        file = self.engine_file(model, stage, dimensions)
        if file.exists():
            engine = self.runtime.deserialize_cuda_engine(file.read_bytes())
            if engine:
                return engine
        graph = model.graph(stage, "float16")
        write_durably(file, build_engine(self.trt, graph, dimensions))
        engine = self.runtime.deserialize_cuda_engine(file.read_bytes())
        if not engine:
            raise SurveyError(f"TensorRT cannot load the engine that it built, {file}")
        return engine


class TensorRtProgram:
    """This program runs one tile size, with an engine for each stage.

    The stages share the pyramid's memory, so the pyramid never leaves the device.
    """

    def __init__(
        self, gpu: Gpu, model: ModelFile, dimensions: Mapping[str, int]
    ) -> None:
        self.gpu = gpu
        self.engines = {stage: gpu.engine(model, stage, dimensions) for stage in STAGES}
        self.contexts = {
            stage: engine.create_execution_context()
            for stage, engine in self.engines.items()
        }
        if not all(self.contexts.values()):
            raise SurveyError(
                "TensorRT cannot start the model; the GPU may be out of memory"
            )
        self.addresses: dict[str, int] = {}
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.dtypes: dict[str, np.dtype[Any]] = {}
        for stage, engine in self.engines.items():
            for index in range(engine.num_io_tensors):
                name = engine.get_tensor_name(index)
                if name not in self.addresses:
                    self._allocate(name, engine)
                self.contexts[stage].set_tensor_address(name, self.addresses[name])

    def _allocate(self, name: str, engine: Any) -> None:
        """Allocate device memory for a tensor, to be freed with this program."""
        shape = tuple(engine.get_tensor_shape(name))
        dtype = np.dtype(self.gpu.trt.nptype(engine.get_tensor_dtype(name)))
        address = int(self.gpu.call("cudaMalloc", math.prod(shape) * dtype.itemsize))
        weakref.finalize(self, self.gpu.cuda.cudaFree, address)
        self.addresses[name] = address
        self.shapes[name] = shape
        self.dtypes[name] = dtype

    def run(
        self, stage: Stage, inputs: Arrays, wanted: Sequence[str]
    ) -> list[NDArray[Any]]:
        for name, array in inputs.items():
            self.gpu.upload(array, self.addresses[name])
        if not self.contexts[stage].execute_async_v3(int(self.gpu.stream)):
            raise SurveyError(
                "TensorRT failed to run the model; its own message is above"
            )
        results = [np.empty(self.shapes[name], self.dtypes[name]) for name in wanted]
        for name, array in zip(wanted, results, strict=True):
            self.gpu.download(self.addresses[name], array)
        self.gpu.call("cudaStreamSynchronize", self.gpu.stream)
        return results
