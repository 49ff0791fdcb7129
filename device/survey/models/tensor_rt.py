"""The graph on TensorRT 10.3 to 11: strongly typed engines, built on the device and cached."""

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
    """TensorRT keeps the first logger that it is given, for the life of the process."""
    return trt.Logger(trt.Logger.ERROR)


def build_engine(trt: Any, graph: bytes, dimensions: Mapping[str, int]) -> bytes:
    """`trt` is the `tensorrt` module, or `tensorrt_rtx`, which builds without a GPU."""
    builder = trt.Builder(_logger(trt))
    network = builder.create_network(
        1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    )
    parser = trt.OnnxParser(network, _logger(trt))
    if not parser.parse(graph):
        errors = "; ".join(
            str(parser.get_error(index)) for index in range(parser.num_errors)
        )
        raise SurveyError(f"TensorRT cannot parse the model: {errors}")
    for tensor in map(network.get_input, range(network.num_inputs)):
        tensor.shape = [
            side if side >= 0 else dimensions[tensor.get_dimension_name(axis)]
            for axis, side in enumerate(tensor.shape)
        ]
    engine = builder.build_serialized_network(network, builder.create_builder_config())
    if engine is None:
        raise SurveyError("TensorRT cannot build the model; its own message is above")
    return bytes(engine)


class Gpu:
    """The first CUDA device. Raises ImportError where there is no TensorRT to use on one."""

    def __init__(self) -> None:
        import tensorrt
        from cuda.bindings import runtime

        self.trt, self.cuda = tensorrt, runtime
        if tuple(map(int, tensorrt.__version__.split(".")[:2])) < (10, 3):
            raise SurveyError(
                f"TensorRT {tensorrt.__version__} is too old; 10.3 or later is needed"
            )
        device = self.call("cudaGetDeviceProperties", 0)
        name = re.sub(r"\W+", "-", device.name.decode()).strip("-")
        self.key = (
            f"{name}-sm{device.major}{device.minor}-tensorrt{tensorrt.__version__}"
        )
        self.runtime = tensorrt.Runtime(_logger(tensorrt))
        self.stream = self.call("cudaStreamCreate")

    def call(self, function: str, *arguments: Any) -> Any:
        status, *results = getattr(self.cuda, function)(*arguments)
        if status != self.cuda.cudaError_t.cudaSuccess:
            raise SurveyError(f"{function} failed: {status.name}")
        return results[0] if results else None

    def engine_file(
        self, model: ModelFile, stage: Stage, dimensions: Mapping[str, int]
    ) -> Path:
        name = f"{stage}-{dimensions['width']}x{dimensions['height']}.engine"
        return (
            platformdirs.user_cache_path("wildflower-survey")
            / self.key
            / model.id
            / name
        )

    def engine(
        self, model: ModelFile, stage: Stage, dimensions: Mapping[str, int]
    ) -> Any:
        file = self.engine_file(model, stage, dimensions)
        if file.exists() and (
            engine := self.runtime.deserialize_cuda_engine(file.read_bytes())
        ):
            return engine
        write_durably(
            file, build_engine(self.trt, model.graph(stage, "float16"), dimensions)
        )
        if engine := self.runtime.deserialize_cuda_engine(file.read_bytes()):
            return engine
        raise SurveyError(f"TensorRT cannot load the engine that it built, {file}")


class TensorRtProgram:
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
        self.layouts: dict[str, tuple[tuple[int, ...], np.dtype[Any]]] = {}
        for stage, engine in self.engines.items():
            for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
                if name not in self.addresses:
                    self._allocate(name, engine)
                self.contexts[stage].set_tensor_address(name, self.addresses[name])

    def _allocate(self, name: str, engine: Any) -> None:
        shape = tuple(engine.get_tensor_shape(name))
        dtype = np.dtype(self.gpu.trt.nptype(engine.get_tensor_dtype(name)))
        self.layouts[name] = shape, dtype
        self.addresses[name] = int(
            self.gpu.call("cudaMalloc", int(np.prod(shape)) * dtype.itemsize)
        )
        weakref.finalize(self, self.gpu.cuda.cudaFree, self.addresses[name])

    def run(
        self, stage: Stage, inputs: Arrays, wanted: Sequence[str]
    ) -> list[NDArray[Any]]:
        gpu, kinds = self.gpu, self.gpu.cuda.cudaMemcpyKind
        for name, array in inputs.items():
            to_device = (
                self.addresses[name],
                array.ctypes.data,
                array.nbytes,
                kinds.cudaMemcpyHostToDevice,
            )
            gpu.call("cudaMemcpyAsync", *to_device, gpu.stream)
        if not self.contexts[stage].execute_async_v3(int(gpu.stream)):
            raise SurveyError(
                "TensorRT failed to run the model; its own message is above"
            )
        results = [np.empty(*self.layouts[name]) for name in wanted]
        for name, array in zip(wanted, results, strict=True):
            to_host = (
                array.ctypes.data,
                self.addresses[name],
                array.nbytes,
                kinds.cudaMemcpyDeviceToHost,
            )
            gpu.call("cudaMemcpyAsync", *to_host, gpu.stream)
        gpu.call("cudaStreamSynchronize", gpu.stream)
        return results
