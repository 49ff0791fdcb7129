"""Stands in for a GPU at the boundary: TensorRT's runtime and the CUDA calls, run on host memory.

Parsing and building are done by the real `tensorrt_rtx`; only executing the engine is replaced.
"""

import ctypes
import enum
import pickle
import sys
from types import SimpleNamespace

import numpy as np
import onnxruntime

from survey.models import tensor_rt

DTYPES = {
    "tensor(uint8)": np.uint8,
    "tensor(float16)": np.float16,
    "tensor(float)": np.float32,
}
Error = enum.Enum("Error", ["cudaSuccess", "cudaErrorNoDevice"])


class Engine:
    def __init__(self, graph, dimensions, gain):
        self.session, self.gain, self.addresses = (
            onnxruntime.InferenceSession(graph),
            gain,
            {},
        )
        self.tensors = {
            t.name: t for t in self.session.get_inputs() + self.session.get_outputs()
        }
        self.num_io_tensors, self.dimensions = len(self.tensors), dimensions

    def get_tensor_name(self, index):
        return list(self.tensors)[index]

    def get_tensor_shape(self, name):
        return [self.dimensions.get(side, side) for side in self.tensors[name].shape]

    def get_tensor_dtype(self, name):
        return DTYPES[self.tensors[name].type]

    def create_execution_context(self):
        return self

    def set_tensor_address(self, name, address):
        self.addresses[name] = address

    def view(self, name):
        shape, dtype = (
            self.get_tensor_shape(name),
            np.dtype(self.get_tensor_dtype(name)),
        )
        memory = (ctypes.c_char * int(np.prod(shape) * dtype.itemsize)).from_address(
            self.addresses[name]
        )
        return np.frombuffer(memory, dtype).reshape(shape)

    def execute_async_v3(self, stream):
        results = self.session.run(
            None, {t.name: self.view(t.name) for t in self.session.get_inputs()}
        )
        for tensor, result in zip(self.session.get_outputs(), results, strict=True):
            self.view(tensor.name)[:] = result * (
                self.gain if tensor.name == "pyramid" else 1
            )
        return True


def install(monkeypatch, rtx):
    """Returns the GPU's state: its `name`, the `builds` so far, and a `gain` that makes engines wrong."""
    gpu, memory, build = (
        SimpleNamespace(name=b"Orin", builds=[], gain=1),
        {},
        tensor_rt.build_engine,
    )

    def build_with_rtx(_trt, graph, dimensions):
        gpu.builds.append(build(rtx, graph, dimensions))
        return pickle.dumps((graph, dimensions))

    def deserialize(data):
        return (
            Engine(*pickle.loads(data), gpu.gain) if data.startswith(b"\x80") else None
        )

    def allocate(size):
        buffer = ctypes.create_string_buffer(size)
        memory[ctypes.addressof(buffer)] = buffer
        return Error.cudaSuccess, ctypes.addressof(buffer)

    def copy(destination, source, size, kind, stream):
        assert size == len(memory[destination if kind == "to device" else source])
        ctypes.memmove(destination, source, size)
        return (Error.cudaSuccess,)

    class TensorRt:
        __version__, Logger = "10.3.0", rtx.Logger
        nptype = staticmethod(lambda dtype: dtype)
        Runtime = staticmethod(
            lambda logger: SimpleNamespace(deserialize_cuda_engine=deserialize)
        )

    runtime = SimpleNamespace(
        cudaError_t=Error,
        cudaMemcpyKind=SimpleNamespace(
            cudaMemcpyHostToDevice="to device", cudaMemcpyDeviceToHost="to host"
        ),
        cudaGetDeviceProperties=lambda index: (
            Error.cudaSuccess,
            SimpleNamespace(name=gpu.name, major=8, minor=7),
        ),
        cudaStreamCreate=lambda: (Error.cudaSuccess, 1),
        cudaStreamSynchronize=lambda stream: (Error.cudaSuccess,),
        cudaMalloc=allocate,
        cudaFree=memory.pop,
        cudaMemcpyAsync=copy,
    )
    monkeypatch.setitem(sys.modules, "tensorrt", TensorRt)
    monkeypatch.setitem(sys.modules, "cuda.bindings", SimpleNamespace(runtime=runtime))
    monkeypatch.setattr(tensor_rt, "build_engine", build_with_rtx)
    return gpu
