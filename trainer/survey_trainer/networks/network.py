"""The presets' networks: torchvision's Faster R-CNN, with its own resizing and caps turned off."""

import logging
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN, fasterrcnn_resnet50_fpn_v2
from torchvision.models.detection.faster_rcnn import TwoMLPHead
from torchvision.models.detection.rpn import RegionProposalNetwork
from torchvision.models.detection.transform import GeneralizedRCNNTransform
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign

from survey.errors import SurveyError
from survey_trainer.networks.proposing import FittingProposals


@dataclass(frozen=True, slots=True)
class Preset:
    backbone: str
    strides: tuple[int, ...]
    max_pixels_per_m2: float
    max_tile_px: int
    lowest_objectness: float
    objectness_weight: float


PRESETS = {
    "edge": Preset(
        "mobilenetv4_conv_small.e2400_r224_in1k", (8, 16, 32), 7.5e6, 3712, 0.1, 0.5
    ),
    # torchvision's resizing, which the paper leaves on, shows the network an EWD tile at this resolution.
    "paper": Preset("resnet50", (4, 8, 16, 32, 64), 10.7e6, 2688, 0.2, 0.0),
}


def _normed_relu(channels: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(inplace=True))


class TimmPyramid(nn.Module):
    """A timm backbone's maps at strides 8, 16 and 32, through a narrow feature pyramid."""

    out_channels = 64

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        logging.getLogger("timm").setLevel(
            logging.ERROR
        )  # It warns of the classifier that we leave out.
        try:
            self.body = timm.create_model(
                name,
                pretrained,
                features_only=True,
                out_indices=(-3, -2, -1),
                drop_path_rate=0.05,
            )
        except (RuntimeError, OSError) as error:
            raise SurveyError(
                f"cannot load the timm backbone {name}: {error}"
            ) from error
        levels: Any = self.body.feature_info
        if levels.reduction() != [8, 16, 32]:
            raise SurveyError(
                f"{name} ends in strides {levels.reduction()}, not 8, 16 and 32"
            )
        self.fpn = FeaturePyramidNetwork(
            levels.channels(), self.out_channels, norm_layer=_normed_relu
        )
        self.last_early_module = next(
            level["module"] for level in levels.info if level["reduction"] == 4
        )

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return self.fpn(
            OrderedDict(
                (str(level), maps) for level, maps in enumerate(self.body(images))
            )
        )


class SharedBoxPredictor(nn.Module):
    """One box regressor for all species, so that rare ones borrow from common ones."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.1)
        self.cls_score = nn.Linear(width, classes)
        self.bbox_pred = nn.Linear(width, 4)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        deltas = self.bbox_pred(features).repeat(1, self.cls_score.out_features)
        return self.cls_score(self.dropout(features)), deltas


class NoResize(GeneralizedRCNNTransform):
    """Scale is set by the ground resolution, before the network."""

    def resize(self, image: Tensor, target: Any = None) -> tuple[Tensor, Any]:
        return image, target


def build_network(
    preset: str, backbone: str, species: int, pretrained: bool = False
) -> FasterRCNN:
    """`pretrained` applies to a timm backbone; `weights.py` has the other ways to start."""
    if preset == "paper":
        network = fasterrcnn_resnet50_fpn_v2(num_classes=species + 1)
    else:
        network = FasterRCNN(
            TimmPyramid(backbone, pretrained),
            box_roi_pool=MultiScaleRoIAlign(
                ["0", "1", "2"], 7, sampling_ratio=1, canonical_scale=96
            ),
            box_head=TwoMLPHead(TimmPyramid.out_channels * 7 * 7, 256),
            box_predictor=SharedBoxPredictor(256, species + 1),
            box_batch_size_per_image=64,
            box_positive_fraction=0.5,
        )
        network.rpn = FittingProposals(
            TimmPyramid.out_channels, PRESETS[preset].strides
        )
    mean, std = network.transform.image_mean, network.transform.image_std
    network.transform = NoResize(
        1, 1, mean, std, size_divisible=PRESETS[preset].strides[-1]
    )
    return network.to(memory_format=torch.channels_last)


def anchor_outputs(
    rpn: RegionProposalNetwork, maps: list[Tensor]
) -> tuple[Tensor, Tensor]:
    """One picture's `objectness` and `anchor_boxes`, as `survey.counting.detector.Scan` describes them."""
    logits, anchor_boxes = [], []
    for level, deltas, anchors in zip(
        *rpn.head(maps), rpn.anchor_generator.cell_anchors, strict=True
    ):
        logits.append(
            by_cell(_peaks_only(level) if len(anchors) > 1 else level).float()
        )
        extents = (anchors[:, 2:] - anchors[:, :2]).to(deltas.device, torch.float32)
        moves = by_cell(deltas).float().reshape(-1, len(anchors), 4)
        shifts, halves = (
            moves[..., :2] * extents,
            moves[..., 2:].clamp(max=rpn.box_coder.bbox_xform_clip).exp(),
        )
        anchor_boxes.append(
            torch.cat(
                [shifts - halves * (extents / 2), shifts + halves * (extents / 2)], 2
            ).flatten(1)
        )
    return torch.cat(logits), torch.cat(anchor_boxes)


def by_cell(level: Tensor) -> Tensor:
    return level.permute(0, 2, 3, 1).reshape(-1, level.shape[1])


def _peaks_only(logits: Tensor) -> Tensor:
    """The paper's anchors are eight cells wide, so all within 3 × 3 cells find the same flower."""
    best = nn.functional.max_pool2d(logits.amax(dim=1, keepdim=True), 3, 1, 1)
    # A runtime may round `best` to 16 bits and not `logits`; without the margin, the best could lose to itself.
    return logits.masked_fill(logits < best - 0.004 * best.abs(), -1e4)


def freeze_early_layers(network: FasterRCNN) -> None:
    """Down to stride 4. They cost the most to train, and edges look the same in a meadow."""
    prefix = (
        getattr(network.backbone, "last_early_module", "layer1").replace("_", ".") + "."
    )
    named = list(network.backbone.body.named_parameters())
    last = max(
        index
        for index, (name, _) in enumerate(named)
        if name.replace("_", ".").startswith(prefix)
    )
    for _, parameter in named[: last + 1]:
        # Dead channels' weights are so small that their products are subnormal, which a CPU is slow at.
        parameter.requires_grad_(False).masked_fill_(parameter.abs() < 1e-9, 0)
