"""How each preset's weights are optimised."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torchvision.models.detection import FasterRCNN


@dataclass(frozen=True, slots=True)
class Optimisation:
    optimiser: Callable[[FasterRCNN], torch.optim.Optimizer]
    rate_factor: Callable[[float], float]
    """Scales the learning rate, given the share of training that is done."""
    should_stop: Callable[[Sequence[float]], bool]
    """Decides to stop early, given each epoch's validation AP50 so far."""
    averages_weights: bool
    """Whether the result is the mean of about the last sixth of training's weights."""
    rpn_takes_bfloat16: bool


def _adamw(network: FasterRCNN, backbone_rate: float) -> torch.optim.Optimizer:
    """The pretrained backbone learns slowly, and only weight matrices decay."""
    backbone = set(network.backbone.body.parameters())
    groups = defaultdict(list)
    for parameter in network.parameters():
        rate = backbone_rate if parameter in backbone else 1.5e-3
        decay = 0.05 if parameter.ndim > 1 else 0.0
        groups[rate, decay].append(parameter)
    settings = [
        {"params": members, "lr": rate, "weight_decay": decay}
        for (rate, decay), members in groups.items()
    ]
    return torch.optim.AdamW(settings, foreach=True)


def _sgd(network: FasterRCNN) -> torch.optim.Optimizer:
    """The paper gives no rates, so these are from torchvision's fine-tuning tutorial."""
    return torch.optim.SGD(
        network.parameters(), lr=0.005, momentum=0.9, weight_decay=5e-4
    )


def paper_would_stop(history: Sequence[float]) -> bool:
    """The paper stops when an epoch's mAP falls below the mean of the five before."""
    return len(history) > 5 and history[-1] < sum(history[-6:-1]) / 5


def averaged_adamw(backbone_rate: float) -> Optimisation:
    """The edge preset's optimisation: AdamW with a cosine decay, and averaged weights."""
    return Optimisation(
        optimiser=partial(_adamw, backbone_rate=backbone_rate),
        rate_factor=lambda done: 0.57 + 0.43 * math.cos(math.pi * done),
        should_stop=lambda history: False,
        averages_weights=True,
        rpn_takes_bfloat16=True,
    )


PAPER_SGD = Optimisation(
    optimiser=_sgd,
    rate_factor=lambda done: 1,
    should_stop=paper_would_stop,
    averages_weights=False,
    rpn_takes_bfloat16=False,
)
