"""The weights that training starts from."""

import math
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
from survey.models.file import ModelFile, is_model_file
from survey_trainer.networks.checkpoint import Checkpoint
from survey_trainer.networks.folding import network_from_model_file
from survey_trainer.networks.network import SharedBoxPredictor, freeze_early_layers
from survey_trainer.networks.presets import build_network


def load_parent(path: Path) -> Checkpoint:
    """The model to fine-tune, from a run's folder, a checkpoint or a model file."""
    if is_model_file(path):
        model = ModelFile.load(path)
        return Checkpoint(network_from_model_file(model), model.card)
    return Checkpoint.load(path)


def pretrained_network(card: ModelCard, weights: str) -> FasterRCNN:
    """`weights` is "imagenet", "coco", "none", a file or the name of a timm model."""
    network = build_network(card, pretrained=weights == "imagenet")
    if weights == "none":
        return network
    if weights != "imagenet":
        state = _fetch(weights)
        if any(name.startswith("rpn.") for name in state):
            _load_all_but_predictor(network, state, weights)
        else:
            _load_all_but_predictor(network.backbone.body, state, weights)
    freeze_early_layers(network)
    return network


def inherited_network(card: ModelCard, parent: Checkpoint) -> FasterRCNN:
    """The parent's network, with a predictor for the card's species.

    A species that the parent knew keeps its part of the predictor. From a finder,
    every species starts as an equal share of "any flower".
    """
    network = build_network(card)
    _load_all_but_predictor(network, parent.network.state_dict(), parent.card.name)
    old_species = parent.card.species
    old_class_of = {0: 0}  # Class 0 is the background.
    for new_class, name in enumerate(card.species, start=1):
        if parent.card.is_finder:
            old_class_of[new_class] = 1
        elif name in old_species:
            old_class_of[new_class] = old_species.index(name) + 1

    new = network.roi_heads.box_predictor
    old = parent.network.roi_heads.box_predictor
    _copy_classes(old.cls_score, new.cls_score, old_class_of, rows_per_class=1)
    if isinstance(new, SharedBoxPredictor):
        new.bbox_pred.load_state_dict(old.bbox_pred.state_dict())
    else:
        _copy_classes(old.bbox_pred, new.bbox_pred, old_class_of, rows_per_class=4)
    if parent.card.is_finder:
        new.cls_score.bias.data[1:] -= math.log(len(card.species))
    freeze_early_layers(network)
    return network


def _copy_classes(
    old: nn.Linear, new: nn.Linear, old_class_of: Mapping[int, int], rows_per_class: int
) -> None:
    for source, target in ((old.weight, new.weight), (old.bias, new.bias)):
        source_rows = source.data.split(rows_per_class)
        target_rows = target.data.split(rows_per_class)
        for new_class, old_class in old_class_of.items():
            target_rows[new_class].copy_(source_rows[old_class])


def _fetch(weights: str) -> Mapping[str, Tensor]:
    try:
        if weights == "coco":
            return FasterRCNN_ResNet50_FPN_V2_Weights.COCO_V1.get_state_dict(
                check_hash=True, weights_only=True
            )
        if not Path(weights).is_file():
            return timm.create_model(weights, pretrained=True).state_dict()
        if weights.endswith(".safetensors"):
            return load_file(weights)
        return torch.load(weights, "cpu", weights_only=True)
    except (
        OSError,
        RuntimeError,
        EOFError,
        SafetensorError,
        pickle.UnpicklingError,
    ) as error:
        raise SurveyError(
            f"cannot load the {weights} weights ({error}); give --weights a file of "
            "plain weights, or a timm name such as resnet50.tv_in1k"
        ) from error


def _load_all_but_predictor(
    module: nn.Module, state: Mapping[str, Tensor], source: str
) -> None:
    usable = {}
    for name, wanted in module.state_dict().items():
        if "box_predictor" in name:
            continue
        if name in state and state[name].shape == wanted.shape:
            usable[name] = state[name]
        elif not name.endswith("num_batches_tracked"):
            raise SurveyError(
                f"the weights {source} are for another network: they lack {name}"
            )
    module.load_state_dict(usable, strict=False)
