"""Getting a trainable network back from a model file.

Export folds each batch norm into the convolution before it. This undoes that.
"""

from collections.abc import Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN

from survey.errors import SurveyError
from survey.models.file import ModelFile
from survey_trainer.networks.presets import build_network


def norms_after_convolutions(network: FasterRCNN) -> dict[Any, nn.Conv2d]:
    """Each batch norm that follows a convolution, found by running the network."""
    outputs: list[tuple[nn.Conv2d, Tensor]] = []
    pairs = {}

    def watch(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            outputs.append((module, output))
        elif isinstance(module, nn.BatchNorm2d):
            for conv, made in outputs:
                if made is inputs[0]:
                    pairs[module] = conv

    hooks = [module.register_forward_hook(watch) for module in network.modules()]
    with torch.no_grad():
        network.eval().backbone(torch.zeros(1, 3, 64, 64))
        network.roi_heads.box_head(torch.zeros(1, network.backbone.out_channels, 7, 7))
    for hook in hooks:
        hook.remove()
    return pairs


def network_from_model_file(model: ModelFile) -> FasterRCNN:
    """A network that counts as the model file does. Call `measure_norms` to train it."""
    network = build_network(model.card)
    weights = _exported_weights(model)
    name_of = {module: name for name, module in network.named_modules()}
    try:
        state: dict[str, Tensor] = {}
        for norm, conv in norms_after_convolutions(network).items():
            state |= _unfolded(weights, name_of[conv], name_of[norm], norm.eps)
        for name, _ in network.named_parameters():
            if name not in state:
                state[name] = weights[name]
        network.load_state_dict(state, strict=False)
    except (KeyError, RuntimeError) as error:
        raise SurveyError(
            f"{model.path}: its weights cannot be trained further ({error}); "
            "give --from the run that it was exported from"
        ) from error
    return network


def _exported_weights(model: ModelFile) -> dict[str, Tensor]:
    """The graphs' weights, under the names that they have in the network."""
    weights = {}
    for stage, prefix in (("features", ""), ("classify", "roi_heads.")):
        graph = onnx.load_from_string(model.member(f"{stage}.weights.onnx")).graph
        for tensor in graph.initializer:
            values = onnx.numpy_helper.to_array(tensor)
            weights[prefix + tensor.name] = torch.tensor(values).float()
    return weights


def _unfolded(
    weights: dict[str, Tensor], conv: str, norm: str, epsilon: float
) -> dict[str, Tensor]:
    """Splits a folded convolution into filters of length 1, and a norm that scales them.

    Folding leaves the filters with very unequal lengths, and each would then learn
    at a different rate.
    """
    filters = weights[f"{conv}.weight"]
    lengths = filters.flatten(1).norm(dim=1)
    return {
        f"{conv}.weight": filters / lengths.clamp(min=1e-6).reshape(-1, 1, 1, 1),
        f"{norm}.weight": lengths * (1 + epsilon) ** 0.5,
        f"{norm}.bias": weights[f"{conv}.bias"],
    }


@torch.no_grad()
def measure_norms(network: FasterRCNN, images: Sequence[Tensor]) -> None:
    """Gives each batch norm the statistics of these images, without changing its output.

    Training normalises by each batch's own statistics. If the stored ones are far
    from those, the first step would scramble what the network has learnt.
    """

    def measure(norm: nn.BatchNorm2d, inputs: tuple[Tensor, ...]) -> None:
        assert norm.running_var is not None
        assert norm.running_mean is not None
        variance, mean = torch.var_mean(inputs[0], dim=(0, 2, 3))
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        norm.bias.add_(gain * (mean - norm.running_mean))
        norm.weight.copy_(gain * (variance + norm.eps).sqrt())
        norm.running_mean.copy_(mean)
        norm.running_var.copy_(variance)

    norms = [m for m in network.modules() if isinstance(m, nn.BatchNorm2d)]
    hooks = [norm.register_forward_pre_hook(measure) for norm in norms]
    batch, _ = network.eval().transform([image / 255 for image in images])
    features = network.backbone(batch.tensors)
    # The paper's second stage has norms too. Any boxes will do to measure them.
    corners = torch.rand(32, 2) * min(batch.image_sizes[0]) / 2
    boxes = [torch.cat([corners, corners + 64], dim=1)] * len(images)
    heads = network.roi_heads
    heads.box_head(heads.box_roi_pool(features, boxes, batch.image_sizes))
    for hook in hooks:
        hook.remove()
