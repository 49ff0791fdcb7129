"""The two stages as ONNX, in FP16 and in float32, sharing one set of FP16 weights."""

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

OPSET = 18


def export_graph(checkpoint: Checkpoint) -> dict[str, bytes]:
    """The model file's graph members."""
    network = _with_norms_folded(checkpoint.network).half()
    strides = checkpoint.card.strides
    features, classify = Features(network).eval(), Classify(network, strides).eval()
    pixels = torch.zeros(256, 320, 3, dtype=torch.uint8)
    with torch.no_grad():
        maps = features(pixels)
    sides = {
        0: strides[-1] * Dim("rows", min=2),
        1: strides[-1] * Dim("columns", min=2),
    }
    inputs = (maps[0], torch.zeros(PROPOSALS_PER_RUN, 4), torch.tensor([320.0, 256.0]))
    graphs = {
        "features": _trace(features, (pixels,), ("pixels",), FEATURES, (sides,)),
        "classify": _trace(
            classify,
            inputs,
            ("pyramid", "proposals", "size"),
            RESULTS,
            ({0: Dim.DYNAMIC}, None, None),
        ),
    }
    members = {}
    for stage, model in graphs.items():
        weights = onnx.ModelProto(
            graph=onnx.GraphProto(initializer=model.graph.initializer)
        )
        widened = _widened(model)
        for precision, version in (("float16", model), ("float32", widened)):
            del version.graph.initializer[:]
            members[f"{stage}.{precision}.onnx"] = version.SerializeToString()
        members[f"{stage}.weights.onnx"] = weights.SerializeToString()
    return members


def _with_norms_folded(original: FasterRCNN) -> FasterRCNN:
    """Folds each batch norm into its convolution while both are float32; small variances vanish in FP16."""
    network = (
        copy.deepcopy(original).cpu().eval().to(memory_format=torch.contiguous_format)
    )
    calls: list[tuple[Any, Tensor, Tensor]] = []
    hooks = [
        module.register_forward_hook(
            lambda module, inputs, output: calls.append((module, inputs[0], output))
        )
        for module in network.modules()
        if isinstance(module, nn.Conv2d | nn.BatchNorm2d)
    ]
    with torch.no_grad():
        network.backbone(torch.zeros(1, 3, 64, 64))
        network.roi_heads.box_head(torch.zeros(1, network.backbone.out_channels, 7, 7))
    for hook in hooks:
        hook.remove()
    producers = {
        id(output): module
        for module, _, output in calls
        if isinstance(module, nn.Conv2d)
    }
    names = {module: name for name, module in network.named_modules()}
    for norm, source, _ in calls:
        if isinstance(norm, nn.BatchNorm2d) and (conv := producers.get(id(source))):
            statistics: Any = (
                norm.running_mean,
                norm.running_var,
                norm.eps,
                norm.weight,
                norm.bias,
            )
            conv.weight, conv.bias = fuse_conv_bn_weights(
                conv.weight, conv.bias, *statistics
            )
            network.set_submodule(
                names[norm], getattr(norm, "act", nn.Identity())
            )  # timm's hold the activation.
    return network


def _trace(
    stage: nn.Module,
    inputs: tuple[Tensor, ...],
    names: tuple[str, ...],
    outputs: tuple[str, ...],
    free: Any,
) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            stage,
            inputs,
            input_names=names,
            output_names=outputs,
            opset_version=OPSET,
            dynamic_shapes=free,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    model.ir_version = 9  # What the oldest supported runtimes read.
    graph = model.graph
    del graph.value_info[:]
    parts: list[Any] = [
        model,
        graph,
        *graph.node,
        *graph.initializer,
        *graph.input,
        *graph.output,
    ]
    for part in parts:
        del part.metadata_props[:]  # Stack traces, with this machine's paths.
    for tensor in (*graph.input, *graph.output):
        named = (
            ("height", "width")
            if tensor.name == "pixels"
            else ("cells",) * (tensor.name in FEATURES)
        )
        for dimension, name in zip(
            tensor.type.tensor_type.shape.dim, named, strict=False
        ):
            dimension.dim_param = name
    return model


def _widened(half: onnx.ModelProto) -> onnx.ModelProto:
    """The same graph in float32. It casts the FP16 weights, which a runtime does once, at load."""
    model = copy.deepcopy(half)
    graph = model.graph
    wide = {
        w.name: f"{w.name}.float32"
        for w in graph.initializer
        if w.data_type == TensorProto.FLOAT16
    }
    for node in graph.node:
        node.input[:] = [wide.get(name, name) for name in node.input]
        for attribute in node.attribute:
            if attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
                attribute.i = TensorProto.FLOAT
            elif attribute.t.data_type == TensorProto.FLOAT16:
                attribute.t.CopyFrom(
                    numpy_helper.from_array(
                        numpy_helper.to_array(attribute.t).astype(np.float32)
                    )
                )
    for name, wide_name in wide.items():
        graph.node.insert(
            0, helper.make_node("Cast", [name], [wide_name], to=TensorProto.FLOAT)
        )
    for tensor in (*graph.input, *graph.output):
        if tensor.type.tensor_type.elem_type == TensorProto.FLOAT16:
            tensor.type.tensor_type.elem_type = TensorProto.FLOAT
    return model
