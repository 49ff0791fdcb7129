"""The edge preset's region proposal network (RPN), with one anchor for each cell.

torchvision's RPN labels anchors by their fixed shapes, so it hardly learns a flower
that is smaller than every anchor. This one teaches the cells whose predicted boxes
fit a flower best, as RTMDet does (arXiv:2212.07784). Their objectness learns the IoU
of that fit.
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


class FittingProposals(RegionProposalNetwork):
    def __init__(self, channels: int, strides: tuple[int, ...]) -> None:
        anchors = AnchorGenerator(
            tuple((side,) for side in ANCHOR_SIDES_PX), ((1.0,),) * len(strides)
        )
        # The thresholds and caps are torchvision's to label anchors by, and go unused.
        super().__init__(
            anchors, RPNHead(channels, 1), 0.5, 0.5, 0, 0, {}, {}, nms_thresh=0.7
        )
        # Start by expecting one cell in a hundred to be on a flower.
        nn.init.constant_(self.head.cls_logits.bias, -math.log(99))
        self.strides = strides
        self.proposals_per_image = 96

    def forward(
        self, images: Any, features: dict[str, Tensor], targets: list[dict[str, Tensor]]
    ) -> tuple[list[Tensor], dict[str, Tensor]]:
        """Proposals and losses, for training. The counter chooses its own proposals."""
        maps = list(features.values())
        in_bfloat16 = maps[0].dtype == torch.bfloat16
        with torch.autocast(maps[0].device.type, torch.bfloat16, enabled=in_bfloat16):
            logit_maps, delta_maps = self.head(maps)
        logits = _all_cells(logit_maps)[:, 0]
        deltas = _all_cells(delta_maps)
        grids = [level[0, 0].float() for level in logit_maps]
        anchors = self.anchor_generator(images, grids)[0]
        strides = torch.cat(
            [
                torch.full_like(grid, stride).flatten()
                for grid, stride in zip(grids, self.strides, strict=True)
            ]
        )

        proposals = []
        wanted_objectness = torch.zeros_like(logits)
        box_loss = deltas.new_zeros(())
        for image, target in enumerate(targets):
            boxes = self.box_coder.decode_single(deltas[image].T, anchors)
            scores = logits[image].detach()
            true = target["boxes"]
            cells, flowers, ious = _assign(
                boxes.detach(), scores, anchors, strides, true
            )
            wanted_objectness[image, cells] = ious
            misfits = generalized_box_iou_loss(boxes[cells], true[flowers])
            box_loss = box_loss + (misfits * ious).sum()
            shape = images.image_sizes[image]
            proposals.append(self._best_boxes(boxes.detach(), scores, shape))

        total = wanted_objectness.sum().clamp(min=1)
        objectness_loss = _quality_focal_loss(logits, wanted_objectness).sum()
        return proposals, {
            "loss_objectness": objectness_loss / total,
            "loss_rpn_box_reg": 2 * box_loss / total,
        }

    def _best_boxes(
        self, boxes: Tensor, scores: Tensor, shape: tuple[int, int]
    ) -> Tensor:
        scores, best = scores.topk(min(4 * self.proposals_per_image, len(scores)))
        boxes = clip_boxes_to_image(boxes[best], shape)
        has_area = (boxes[:, 2:] - boxes[:, :2]).amin(dim=1) >= 1
        boxes = boxes[has_area]
        kept = nms(boxes, scores[has_area], self.nms_thresh)
        return boxes[kept[: self.proposals_per_image]]


def _all_cells(maps: list[Tensor]) -> Tensor:
    """Joins feature maps into shape (images, channels, cells), in float32."""
    return torch.cat([level.flatten(2) for level in maps], dim=2).float()


def _quality_focal_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """The focal loss for a target between 0 and 1 (arXiv:2006.04388)."""
    cross_entropy = nn.functional.binary_cross_entropy_with_logits(
        logits, wanted, reduction="none"
    )
    return cross_entropy * (logits.sigmoid() - wanted) ** 2


def _assign(
    boxes: Tensor, logits: Tensor, anchors: Tensor, strides: Tensor, true: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Chooses the cells that learn each true flower.

    Returns those cells, each one's flower, and the IoU of its box with that flower.
    The matrices here have a row for each flower and a column for each cell.
    """
    if len(true) == 0:
        no_rows = logits.new_zeros(0, dtype=torch.long)
        return no_rows, no_rows, logits.new_zeros(0)
    ious = box_iou(true, boxes)
    cell_centres = (anchors[:, :2] + anchors[:, 2:]) / 2
    flower_centres = (true[:, None, :2] + true[:, None, 2:]) / 2
    offsets = (cell_centres - flower_centres).abs()
    half_sides = (true[:, None, 2:] - true[:, None, :2]) / 2
    # A tiny flower may cover no cell's centre, so it reaches at least one cell.
    inside = (offsets <= half_sides.clamp(min=strides.min().item())).all(dim=2)

    off_centre = 10 ** (offsets.norm(dim=2) / strides - 3).clamp(max=3)
    cost = _quality_focal_loss(logits.expand_as(ious), ious)
    cost = cost - 3 * (ious + 1e-7).log() + off_centre
    cost = cost.masked_fill(~inside, math.inf)

    # Each flower takes its cheapest cells, and more of them the better they fit.
    lowest_costs, cheapest = cost.topk(MOST_CELLS_PER_FLOWER, largest=False)
    best_ious = ious.where(inside, 0).topk(MOST_CELLS_PER_FLOWER).values
    quota = best_ious.sum(dim=1, keepdim=True).int().clamp(min=1)
    rank = torch.arange(MOST_CELLS_PER_FLOWER, device=cost.device)
    lowest_costs = lowest_costs.masked_fill(rank >= quota, math.inf)

    # A cell that several flowers take goes to the one for which it is cheapest.
    taken = torch.full_like(cost, math.inf).scatter(1, cheapest, lowest_costs)
    cell_costs, flowers = taken.min(dim=0)
    cells = cell_costs.isfinite().nonzero()[:, 0]
    return cells, flowers[cells], ious[flowers[cells], cells]
