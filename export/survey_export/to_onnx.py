"""This module exports the two stages to ONNX.

Each stage has an FP16 graph and a float32 graph, which share one set of FP16 weights.
"""

import copy
import logging
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from torch.export import Dim
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torchvision.models.detection import FasterRCNN

from survey.models.graph import FEATURES, PROPOSALS_PER_RUN, RESULTS
from survey_export.stages import Classify, Features
from survey_trainer.networks.checkpoint import Checkpoint
from survey_trainer.networks.folding import norms_after_convolutions

OPSET = 18
IR_VERSION = 9
"""This is the newest version of the format that the oldest supported runtimes read."""


def export_graph(checkpoint: Checkpoint) -> dict[str, bytes]:
    """Return the graphs and weights of a model file, by their names in the archive."""
    members = {}
    for stage, float16_model in _trace_stages(checkpoint).items():
        weights = onnx.GraphProto(initializer=float16_model.graph.initializer)
        models = {"float16": float16_model, "float32": _to_float32(float16_model)}
        for precision, model in models.items():
            del model.graph.initializer[:]
            members[f"{stage}.{precision}.onnx"] = model.SerializeToString()
        weights_model = onnx.ModelProto(graph=weights)
        members[f"{stage}.weights.onnx"] = weights_model.SerializeToString()
    return members


def _trace_stages(checkpoint: Checkpoint) -> dict[str, onnx.ModelProto]:
    """Trace both stages in FP16, for tiles whose sides are multiples of the stride."""
    network = _with_batch_norms_folded(checkpoint.network).half()
    strides = checkpoint.card.strides
    features = Features(network).eval()
    classify = Classify(network, strides).eval()

    pixels = torch.zeros(256, 320, 3, dtype=torch.uint8)
    with torch.no_grad():
        pyramid, _, _ = features(pixels)
    proposals = torch.zeros(PROPOSALS_PER_RUN, 4)
    size = torch.tensor([320.0, 256.0])
    height = strides[-1] * Dim("rows", min=2)
    width = strides[-1] * Dim("columns", min=2)
    return {
        "features": _trace(
            features,
            inputs={"pixels": pixels},
            output_names=FEATURES,
            dynamic_shapes=({0: height, 1: width},),
        ),
        "classify": _trace(
            classify,
            inputs={"pyramid": pyramid, "proposals": proposals, "size": size},
            output_names=RESULTS,
            dynamic_shapes=({0: Dim.DYNAMIC}, None, None),
        ),
    }


def _with_batch_norms_folded(original: FasterRCNN) -> FasterRCNN:
    """Return a copy with each batch norm folded into the convolution before it.

    This must be done in float32, because small variances underflow in FP16.
    """
    network = copy.deepcopy(original).cpu().eval()
    network = network.to(memory_format=torch.contiguous_format)
    names = {module: name for name, module in network.named_modules()}
    for norm, conv in norms_after_convolutions(network).items():
        conv.weight, conv.bias = fuse_conv_bn_weights(
            conv.weight,
            conv.bias,
            norm.running_mean,
            norm.running_var,
            norm.eps,
            norm.weight,
            norm.bias,
        )
        # timm's batch norms include the activation, which has to stay.
        network.set_submodule(names[norm], getattr(norm, "act", nn.Identity()))
    return network


def _trace(
    stage: nn.Module,
    inputs: dict[str, Tensor],
    output_names: tuple[str, ...],
    dynamic_shapes: Any,
) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            stage,
            tuple(inputs.values()),
            input_names=tuple(inputs),
            output_names=output_names,
            opset_version=OPSET,
            dynamic_shapes=dynamic_shapes,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    model.ir_version = IR_VERSION
    _strip_metadata(model)
    _name_dimensions(model.graph)
    return model


def _strip_metadata(model: onnx.ModelProto) -> None:
    """Remove the inferred shapes, and the stack traces, which hold local paths."""
    graph = model.graph
    del graph.value_info[:]
    del model.metadata_props[:]
    del graph.metadata_props[:]
    parts: list[Any] = [*graph.node, *graph.initializer, *graph.input, *graph.output]
    for part in parts:
        del part.metadata_props[:]


def _name_dimensions(graph: onnx.GraphProto) -> None:
    """Give the dynamic dimensions the names by which the back ends fix them."""
    for tensor in (*graph.input, *graph.output):
        dimensions = tensor.type.tensor_type.shape.dim
        if tensor.name == "pixels":
            dimensions[0].dim_param = "height"
            dimensions[1].dim_param = "width"
        elif tensor.name in FEATURES:
            dimensions[0].dim_param = "cells"


def _to_float32(float16_model: onnx.ModelProto) -> onnx.ModelProto:
    """Return the same graph in float32.

    Its weights stay FP16 and are cast, which a runtime does once, when it loads them.
    """
    model = copy.deepcopy(float16_model)
    graph = model.graph
    cast_names = {
        weight.name: f"{weight.name}.float32"
        for weight in graph.initializer
        if weight.data_type == TensorProto.FLOAT16
    }
    for node in graph.node:
        node.input[:] = [cast_names.get(name, name) for name in node.input]
        for attribute in node.attribute:
            if attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
                attribute.i = TensorProto.FLOAT
            elif attribute.t.data_type == TensorProto.FLOAT16:
                constant = numpy_helper.to_array(attribute.t).astype(np.float32)
                attribute.t.CopyFrom(numpy_helper.from_array(constant))
    for name, cast_name in cast_names.items():
        cast = helper.make_node("Cast", [name], [cast_name], to=TensorProto.FLOAT)
        graph.node.insert(0, cast)
    for tensor in (*graph.input, *graph.output):
        if tensor.type.tensor_type.elem_type == TensorProto.FLOAT16:
            tensor.type.tensor_type.elem_type = TensorProto.FLOAT
    return model
