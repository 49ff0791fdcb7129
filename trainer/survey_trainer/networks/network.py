"""The presets' networks: torchvision's Faster R-CNN, without its own resizing."""

import logging
from collections import OrderedDict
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

EDGE_STRIDES = (8, 16, 32)
PAPER_STRIDES = (4, 8, 16, 32, 64)


def _normed_relu(channels: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(inplace=True))


class TimmPyramid(nn.Module):
    """A timm backbone with a narrow feature pyramid, at strides 8, 16 and 32."""

    out_channels = 64

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        # timm would warn that its classifier's weights go unused.
        logging.getLogger("timm").setLevel(logging.ERROR)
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
        if tuple(levels.reduction()) != EDGE_STRIDES:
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
        levels = enumerate(self.body(images))
        return self.fpn(OrderedDict((str(level), maps) for level, maps in levels))


class SharedBoxPredictor(nn.Module):
    """A predictor with one box regressor, which rare species share with common ones."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.1)
        self.cls_score = nn.Linear(width, classes)
        self.bbox_pred = nn.Linear(width, 4)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        deltas = self.bbox_pred(features).repeat(1, self.cls_score.out_features)
        return self.cls_score(self.dropout(features)), deltas


class NoResize(GeneralizedRCNNTransform):
    """Leaves a picture's size alone, as the counter has already scaled it by ground."""

    def resize(self, image: Tensor, target: Any = None) -> tuple[Tensor, Any]:
        return image, target


def build_edge_network(backbone: str, species: int, pretrained: bool) -> FasterRCNN:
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
    network.rpn = FittingProposals(TimmPyramid.out_channels, EDGE_STRIDES)
    return _without_resizing(network, EDGE_STRIDES)


def build_paper_network(backbone: str, species: int, pretrained: bool) -> FasterRCNN:
    """The backbone is always ResNet-50, whatever its name."""
    network = fasterrcnn_resnet50_fpn_v2(
        num_classes=species + 1, weights_backbone="DEFAULT" if pretrained else None
    )
    return _without_resizing(network, PAPER_STRIDES)


def _without_resizing(network: FasterRCNN, strides: tuple[int, ...]) -> FasterRCNN:
    old = network.transform
    network.transform = NoResize(
        1, 1, old.image_mean, old.image_std, size_divisible=strides[-1]
    )
    return network.to(memory_format=torch.channels_last)


def anchor_outputs(
    rpn: RegionProposalNetwork, maps: list[Tensor]
) -> tuple[Tensor, Tensor]:
    """One picture's `objectness` and `anchor_boxes`, as the counter's `Scan` has them."""
    objectness, anchor_boxes = [], []
    for logits, deltas, anchors in zip(
        *rpn.head(maps), rpn.anchor_generator.cell_anchors, strict=True
    ):
        if len(anchors) > 1:
            logits = _peaks_only(logits)
        objectness.append(by_cell(logits).float())

        anchor_sides = anchors[:, 2:] - anchors[:, :2]
        anchor_sides = anchor_sides.to(deltas.device, torch.float32)
        deltas = by_cell(deltas).float().reshape(-1, len(anchors), 4)
        centres = deltas[..., :2] * anchor_sides
        scales = deltas[..., 2:].clamp(max=rpn.box_coder.bbox_xform_clip).exp()
        half_sides = scales * (anchor_sides / 2)
        boxes = torch.cat([centres - half_sides, centres + half_sides], dim=2)
        anchor_boxes.append(boxes.flatten(1))
    return torch.cat(objectness), torch.cat(anchor_boxes)


def by_cell(level: Tensor) -> Tensor:
    """Reshapes a feature map from (1, channels, rows, columns) to (cells, channels)."""
    return level.permute(0, 2, 3, 1).reshape(-1, level.shape[1])


def _peaks_only(logits: Tensor) -> Tensor:
    """Silences all but the best anchor within each 3 × 3 cells.

    The paper's anchors are eight cells wide, so the others find the same flower.
    """
    best = nn.functional.max_pool2d(logits.amax(dim=1, keepdim=True), 3, 1, 1)
    # A runtime may round `best` to 16 bits and not `logits`. Without this margin,
    # the best anchor could lose to itself.
    return logits.masked_fill(logits < best - 0.004 * best.abs(), -1e4)


def freeze_early_layers(network: FasterRCNN) -> None:
    """Freezes the backbone down to stride 4.

    Those layers cost the most to train, and an edge looks the same in a meadow.
    """
    last_module = getattr(network.backbone, "last_early_module", "layer1")
    prefix = last_module.replace("_", ".") + "."
    named = list(network.backbone.body.named_parameters())
    last = max(
        index
        for index, (name, _) in enumerate(named)
        if name.replace("_", ".").startswith(prefix)
    )
    for _, parameter in named[: last + 1]:
        parameter.requires_grad_(False)
        # A dead channel's weights give subnormal products, which a CPU is slow at.
        parameter.masked_fill_(parameter.abs() < 1e-9, 0)
