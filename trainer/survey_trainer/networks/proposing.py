"""The edge preset's region proposal network: one anchor per cell, which learns how well its box fits.

torchvision's labels anchors by their fixed shapes, which leaves a flower smaller than every anchor all but
untaught. This one teaches the cells whose present boxes fit best, as RTMDet does (arXiv:2212.07784).
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead
from torchvision.ops import box_iou, clip_boxes_to_image, generalized_box_iou_loss, nms

ANCHOR_SIDES_PX = (24, 72, 200)
MOST_CELLS_PER_FLOWER = 10
TRAINING_PROPOSALS = 96


class FittingProposals(RegionProposalNetwork):
    def __init__(self, channels: int, strides: tuple[int, ...]) -> None:
        anchors = AnchorGenerator(
            tuple((side,) for side in ANCHOR_SIDES_PX), ((1.0,),) * len(strides)
        )
        super().__init__(
            anchors, RPNHead(channels, 1), 0.5, 0.5, 0, 0, {}, {}, nms_thresh=0.7
        )
        nn.init.constant_(
            self.head.cls_logits.bias, -math.log(99)
        )  # One cell in a hundred is on a flower.
        self.strides = strides

    def forward(
        self, images: Any, features: dict[str, Tensor], targets: list[dict[str, Tensor]]
    ) -> tuple[list[Tensor], dict[str, Tensor]]:
        """For training only: `survey.counting.proposals` chooses the proposals when counting."""
        maps = list(features.values())
        with torch.autocast(
            maps[0].device.type, torch.bfloat16, enabled=maps[0].dtype == torch.bfloat16
        ):
            outputs = self.head(maps)
        objectness, deltas = (
            torch.cat([level.flatten(2) for level in out], 2).float() for out in outputs
        )
        grids = [level[0, 0].float() for level in outputs[0]]
        anchors = self.anchor_generator(images, grids)[0]
        strides = torch.cat(
            [
                torch.full_like(grid, s).flatten()
                for grid, s in zip(grids, self.strides, strict=True)
            ]
        )
        proposals, fits, box_loss = (
            [],
            torch.zeros_like(objectness[:, 0]),
            deltas.new_zeros(()),
        )
        for logits, moves, fit, target, shape in zip(
            objectness[:, 0], deltas, fits, targets, images.image_sizes, strict=True
        ):
            boxes = self.box_coder.decode_single(moves.T, anchors)
            cells, flowers, overlaps = _assign(
                boxes.detach(), logits.detach(), anchors, strides, target["boxes"]
            )
            fit[cells] = overlaps
            box_loss = (
                box_loss
                + (
                    generalized_box_iou_loss(boxes[cells], target["boxes"][flowers])
                    * overlaps
                ).sum()
            )
            scores, best = logits.detach().topk(
                min(4 * TRAINING_PROPOSALS, len(logits))
            )
            likely = clip_boxes_to_image(boxes.detach()[best], shape)
            likely, scores = (
                part[(likely[:, 2:] - likely[:, :2]).amin(dim=1) >= 1]
                for part in (likely, scores)
            )
            proposals.append(
                likely[nms(likely, scores, self.nms_thresh)[:TRAINING_PROPOSALS]]
            )
        total = fits.sum().clamp(min=1)
        losses = {
            "loss_objectness": _fit_loss(objectness[:, 0], fits).sum(),
            "loss_rpn_box_reg": 2 * box_loss,
        }
        return proposals, {name: loss / total for name, loss in losses.items()}


def _fit_loss(logits: Tensor, fits: Tensor) -> Tensor:
    """The quality focal loss (arXiv:2006.04388)."""
    return (
        nn.functional.binary_cross_entropy_with_logits(logits, fits, reduction="none")
        * (logits.sigmoid() - fits) ** 2
    )


def _assign(
    boxes: Tensor, logits: Tensor, anchors: Tensor, strides: Tensor, true: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The cells to teach, each one's flower, and how well it fits now. A flower that fits well gets more cells."""
    if not len(true):
        return (
            logits.new_zeros(0, dtype=torch.long),
            logits.new_zeros(0, dtype=torch.long),
            logits.new_zeros(0),
        )
    overlap = box_iou(true, boxes)
    offsets = (
        (anchors[:, :2] + anchors[:, 2:]) / 2
        - (true[:, None, :2] + true[:, None, 2:]) / 2
    ).abs()
    inside = (
        offsets
        <= ((true[:, None, 2:] - true[:, None, :2]) / 2).clamp(min=strides.min().item())
    ).all(dim=2)
    off_centre = 10 ** (offsets.norm(dim=2) / strides - 3).clamp(max=3)
    cost = (
        _fit_loss(logits.expand_as(overlap), overlap)
        - 3 * (overlap + 1e-7).log()
        + off_centre
    )
    costs, nearest = cost.masked_fill(~inside, math.inf).topk(
        MOST_CELLS_PER_FLOWER, largest=False
    )
    quota = (
        (overlap * inside)
        .topk(MOST_CELLS_PER_FLOWER)
        .values.sum(dim=1, keepdim=True)
        .int()
        .clamp(min=1)
    )
    costs = costs.masked_fill(
        torch.arange(MOST_CELLS_PER_FLOWER, device=cost.device) >= quota, math.inf
    )
    lowest, flowers = (
        torch.full_like(cost, math.inf).scatter(1, nearest, costs).min(dim=0)
    )
    cells = lowest.isfinite().nonzero()[:, 0]
    return cells, flowers[cells], overlap[flowers[cells], cells]
