"""The weights that training starts from."""

import pickle
from collections.abc import Mapping
from pathlib import Path

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN, FasterRCNN_ResNet50_FPN_V2_Weights

from survey.errors import SurveyError
from survey.models.card import ModelCard
from survey_trainer.networks.checkpoint import Checkpoint
from survey_trainer.networks.network import build_network, freeze_early_layers


def starting_network(
    card: ModelCard, weights: str | None, parent: Checkpoint | None
) -> FasterRCNN:
    """`weights` is "none", a file, a timm name, or None for the preset's own."""
    from_timm = card.preset == "edge" and not weights and not parent
    network = build_network(
        card.preset, card.backbone, len(card.species), pretrained=from_timm
    )
    if weights == "none":
        return network
    if parent:
        _inherit(network, card, parent)
    elif not from_timm:
        state = _fetch(weights)
        whole_detector = any(name.startswith("rpn.") for name in state)
        _load_matching(
            network if whole_detector else network.backbone.body,
            state,
            weights or "COCO",
        )
    freeze_early_layers(network)
    return network


def _fetch(weights: str | None) -> Mapping[str, Tensor]:
    try:
        if not weights:
            return FasterRCNN_ResNet50_FPN_V2_Weights.COCO_V1.get_state_dict(
                check_hash=True, weights_only=True
            )
        if not Path(weights).is_file():
            return timm.create_model(weights, pretrained=True).state_dict()
        return (
            load_file(weights)
            if weights.endswith(".safetensors")
            else torch.load(weights, "cpu", weights_only=True)
        )
    except (
        OSError,
        RuntimeError,
        EOFError,
        SafetensorError,
        pickle.UnpicklingError,
    ) as error:
        raise SurveyError(
            f"cannot load the {weights or 'COCO'} weights ({error}); give --weights a file of plain weights, "
            "or a timm name such as resnet50.tv_in1k"
        ) from error


def _load_matching(module: nn.Module, state: Mapping[str, Tensor], source: str) -> None:
    """All but the predictor, which is new, must be there."""
    wanted = {
        name: value
        for name, value in module.state_dict().items()
        if "box_predictor" not in name
    }
    usable = {
        name: state[name]
        for name in wanted
        if name in state and state[name].shape == wanted[name].shape
    }
    if missing := [
        name
        for name in wanted
        if name not in usable and not name.endswith("num_batches_tracked")
    ]:
        raise SurveyError(
            f"the weights {source} are for another network: they lack {missing[0]}"
        )
    module.load_state_dict(usable, strict=False)


def _inherit(network: FasterRCNN, card: ModelCard, parent: Checkpoint) -> None:
    """Species that the parent knew keep their rows of the predictor."""
    _load_matching(network, parent.network.state_dict(), parent.card.name)
    known = [name for name in card.species if name in parent.card.species]
    rows = [0, *(card.species.index(name) + 1 for name in known)]
    parent_rows = [0, *(parent.card.species.index(name) + 1 for name in known)]
    predictors = network.roi_heads.box_predictor, parent.network.roi_heads.box_predictor
    for (name, new), old in zip(
        predictors[0].state_dict().items(),
        predictors[1].state_dict().values(),
        strict=True,
    ):
        if card.preset == "edge" and name.startswith(
            "bbox_pred"
        ):  # Shared by all species.
            new.copy_(old)
        else:
            new.view(len(card.species) + 1, -1)[rows] = old.view(
                len(parent.card.species) + 1, -1
            )[parent_rows]
