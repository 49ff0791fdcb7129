"""Faster R-CNN rewritten with no data-dependent shape, so that TensorRT builds it without plugins.

Features and weights are FP16 here; coordinates are always float32. `survey.models.graph` lists the
inputs and outputs.
"""

import math

import torch
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN

from survey_trainer.network import ANCHOR_BUDGET, LOWEST_OBJECTNESS, PROPOSAL_BUDGET, likeliest_only

NMS_ROUNDS = 8
"""Each round settles one more link in a chain of boxes that suppress each other."""


class Features(nn.Module):
    def __init__(self, network: FasterRCNN) -> None:
        super().__init__()
        self.backbone, self.rpn_head, self.rival_cells = network.backbone, network.rpn.head, network.rival_cells
        self.mean = (255 * torch.tensor(network.transform.image_mean)).reshape(1, 3, 1, 1).half()
        self.gain = (1 / (255 * torch.tensor(network.transform.image_std))).reshape(1, 3, 1, 1).half()

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        # TensorRT allows nothing on uint8 but a cast.
        maps = list(self.backbone((pixels.half()[None].permute(0, 3, 1, 2) - self.mean) * self.gain).values())
        objectness, deltas = self.rpn_head(maps)
        return tuple(
            torch.cat([level.permute(0, 2, 3, 1).reshape(-1, level.shape[1]) for level in levels])
            for levels in (maps, [likeliest_only(level, self.rival_cells) for level in objectness], deltas)
        )


class Search(nn.Module):
    def __init__(self, network: FasterRCNN, strides: tuple[int, ...]) -> None:
        super().__init__()
        heads, pool = network.roi_heads, network.roi_heads.box_roi_pool
        self.box_head, self.box_predictor = heads.box_head, heads.box_predictor
        self.anchor_coder, self.box_coder, self.nms_iou = (
            network.rpn.box_coder,
            heads.box_coder,
            network.rpn.nms_thresh,
        )
        self.anchors = torch.cat(network.rpn.anchor_generator.cell_anchors).float()
        self.strides = torch.tensor(strides, dtype=torch.float32)
        self.earlier_cells_per_px = torch.tensor([sum(s**-2 for s in strides[:i]) for i in range(len(strides))])
        self.rank = torch.arange(ANCHOR_BUDGET, dtype=torch.float32)
        self.bins, self.samples = pool.output_size[0], pool.sampling_ratio
        self.steps = (torch.arange(self.bins * self.samples) + 0.5) / (self.bins * self.samples)
        coarser = self.strides[1 : len(pool.featmap_names)]
        self.level_areas = (pool.canonical_scale * coarser / 2**pool.canonical_level) ** 2

    def forward(
        self, pyramid: Tensor, objectness: Tensor, deltas: Tensor, window: Tensor, size: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        starts = size[:1] * size[1:] * self.earlier_cells_per_px
        logits, index = (objectness.float() + (window[:, None] - 1) * 1e4).reshape(-1).topk(ANCHOR_BUDGET)
        likely = (logits >= math.log(LOWEST_OBJECTNESS / (1 - LOWEST_OBJECTNESS))).float()
        anchors, levels = self._anchors_at(index, objectness.shape[1], starts, size)
        moves = deltas.reshape(-1, 4).index_select(0, index).float()
        proposals = _clip(self.anchor_coder.decode_single(moves, anchors), size)
        kept = self._suppress(proposals, levels, likely)
        places, chosen = (kept * (ANCHOR_BUDGET - self.rank)).topk(PROPOSAL_BUDGET)
        proposals, alive = proposals.index_select(0, chosen), (places > 0).float()

        class_logits, moves = self.box_predictor(self.box_head(self._pool(pyramid, proposals, starts, size)))
        scores = class_logits.float().softmax(dim=1)[:, 1:]
        best = self.rank[:PROPOSAL_BUDGET] * class_logits.shape[1] + scores.topk(1).indices[:, 0].float() + 1
        moves = moves.float().reshape(-1, 4).index_select(0, best.int())
        boxes = _clip(self.box_coder.decode_single(moves, proposals), size)
        return boxes, scores * alive[:, None], torch.maximum(likely[-1:], alive[-1:])

    def _anchors_at(self, index: Tensor, per_cell: int, starts: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
        """Worked out from their indices, which float32 holds exactly, so that no table depends on the size."""
        cell = ((index.float() + 0.5) / per_cell).floor()
        level = (cell[:, None] >= starts[1:]).float().sum(dim=1)
        stride, start = self.strides.index_select(0, level.int()), starts.index_select(0, level.int())
        columns = size[:1] / stride
        y = ((cell - start + 0.5) / columns).floor()
        x = cell - start - y * columns
        shapes = self.anchors.index_select(0, (index.float() + (level - cell) * per_cell).int())
        return shapes + torch.stack([x, y, x, y], dim=1) * stride[:, None], level

    def _suppress(self, boxes: Tensor, levels: Tensor, likely: Tensor) -> Tensor:
        """Greedy suppression within each level, as the fixed point of a matrix product."""
        left, top, right, bottom = (boxes[:, edge] for edge in range(4))
        apart = levels * 16384  # Boxes of different levels never meet.
        width = _shared(left, right)
        height = _shared(top + apart, bottom + apart)
        area = (right - left) * (bottom - top) * (self.nms_iou / (1 + self.nms_iou))
        beats = ((width * height > area[:, None] + area) & (self.rank[:, None] < self.rank)).float()
        kept = usable = likely * (torch.minimum(right - left, bottom - top) >= 1e-3).float()
        for _ in range(NMS_ROUNDS):
            kept = usable * ((kept[None] @ beats)[0] < 0.5).float()
        return kept

    def _pool(self, pyramid: Tensor, boxes: Tensor, starts: Tensor, size: Tensor) -> Tensor:
        """RoIAlign as four gathers. TensorRT's own would round the coordinates to FP16."""
        extent = boxes[:, 2:] - boxes[:, :2]
        level = (extent[:, :1] * extent[:, 1:] >= self.level_areas).float().sum(dim=1).int()
        stride, start = self.strides.index_select(0, level)[:, None], starts.index_select(0, level)
        grid = (size / stride)[:, :, None]
        points = (boxes[:, :2] / stride)[:, :, None] + (extent / stride).clamp(min=1)[:, :, None] * self.steps
        points = torch.minimum(points, grid - 1)
        low = points.floor()
        neighbours = (low, 1 - (points - low)), (torch.minimum(low + 1, grid - 1), points - low)
        terms = []
        for rows, row_weights in neighbours:
            for columns, column_weights in neighbours:
                cells = start[:, None, None] + rows[:, 1, :, None] * grid[:, :1] + columns[:, 0, None, :]
                weights = row_weights[:, 1, :, None] * column_weights[:, 0, None, :]
                terms.append(pyramid.index_select(0, cells.reshape(-1).int()) * weights.reshape(-1, 1).half())
        side = self.bins * self.samples
        pooled = sum(terms[1:], terms[0]).reshape(PROPOSAL_BUDGET, side, side, -1).permute(0, 3, 1, 2)
        return nn.functional.avg_pool2d(pooled, self.samples) if self.samples > 1 else pooled


def _shared(low: Tensor, high: Tensor) -> Tensor:
    return (torch.minimum(high[:, None], high) - torch.maximum(low[:, None], low)).relu()


def _clip(boxes: Tensor, size: Tensor) -> Tensor:
    return torch.minimum(boxes.relu(), torch.cat([size, size]))
