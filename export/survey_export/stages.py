"""Faster R-CNN rewritten with no data-dependent shape, so that TensorRT builds it without plugins.

Features and weights are FP16 here; coordinates are always float32. `survey.models.graph` lists the
inputs and outputs.
"""

import torch
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN

from survey_trainer.networks.network import anchor_outputs, by_cell


class Features(nn.Module):
    def __init__(self, network: FasterRCNN) -> None:
        super().__init__()
        self.backbone, self.rpn = network.backbone, network.rpn
        self.mean = (
            (255 * torch.tensor(network.transform.image_mean))
            .reshape(1, 3, 1, 1)
            .half()
        )
        self.gain = (
            (1 / (255 * torch.tensor(network.transform.image_std)))
            .reshape(1, 3, 1, 1)
            .half()
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        # TensorRT allows nothing on uint8 but a cast.
        maps = list(
            self.backbone(
                (pixels.half()[None].permute(0, 3, 1, 2) - self.mean) * self.gain
            ).values()
        )
        return torch.cat([by_cell(level) for level in maps]), *anchor_outputs(
            self.rpn, maps
        )


class Classify(nn.Module):
    def __init__(self, network: FasterRCNN, strides: tuple[int, ...]) -> None:
        super().__init__()
        heads, pool = network.roi_heads, network.roi_heads.box_roi_pool
        self.box_head, self.box_predictor, self.box_coder = (
            heads.box_head,
            heads.box_predictor,
            heads.box_coder,
        )
        self.strides = torch.tensor(strides, dtype=torch.float32)
        self.earlier_cells_per_px = torch.tensor(
            [sum(s**-2 for s in strides[:i]) for i in range(len(strides))]
        )
        self.bins, self.samples = pool.output_size[0], pool.sampling_ratio
        self.steps = (torch.arange(self.bins * self.samples) + 0.5) / (
            self.bins * self.samples
        )
        coarser = self.strides[1 : len(pool.featmap_names)]
        self.level_areas = (
            pool.canonical_scale * coarser / 2**pool.canonical_level
        ) ** 2

    def forward(
        self, pyramid: Tensor, proposals: Tensor, size: Tensor
    ) -> tuple[Tensor, Tensor]:
        starts = size[:1] * size[1:] * self.earlier_cells_per_px
        class_logits, moves = self.box_predictor(
            self.box_head(self._pool(pyramid, proposals, starts, size))
        )
        scores = class_logits.float().softmax(dim=1)[:, 1:]
        rows = torch.arange(len(proposals), dtype=torch.float32) * class_logits.shape[1]
        moves = (
            moves.float()
            .reshape(-1, 4)
            .index_select(0, (rows + scores.topk(1).indices[:, 0].float() + 1).int())
        )
        return self.box_coder.decode_single(moves, proposals), scores

    def _pool(
        self, pyramid: Tensor, boxes: Tensor, starts: Tensor, size: Tensor
    ) -> Tensor:
        """RoIAlign as four gathers. TensorRT's own would round the coordinates to FP16."""
        extent = boxes[:, 2:] - boxes[:, :2]
        level = (
            (extent[:, :1] * extent[:, 1:] >= self.level_areas).float().sum(dim=1).int()
        )
        stride, start = (
            self.strides.index_select(0, level)[:, None],
            starts.index_select(0, level),
        )
        grid = (size / stride)[:, :, None]
        points = (boxes[:, :2] / stride)[:, :, None] + (extent / stride).clamp(min=1)[
            :, :, None
        ] * self.steps
        points = torch.minimum(points, grid - 1)
        low = points.floor()
        neighbours = (
            (low, 1 - (points - low)),
            (torch.minimum(low + 1, grid - 1), points - low),
        )
        terms = []
        for rows, row_weights in neighbours:
            for columns, column_weights in neighbours:
                cells = (
                    start[:, None, None]
                    + rows[:, 1, :, None] * grid[:, :1]
                    + columns[:, 0, None, :]
                )
                weights = row_weights[:, 1, :, None] * column_weights[:, 0, None, :]
                terms.append(
                    pyramid.index_select(0, cells.reshape(-1).int())
                    * weights.reshape(-1, 1).half()
                )
        side = self.bins * self.samples
        pooled = (
            sum(terms[1:], terms[0])
            .reshape(len(boxes), side, side, -1)
            .permute(0, 3, 1, 2)
        )
        return (
            nn.functional.avg_pool2d(pooled, self.samples)
            if self.samples > 1
            else pooled
        )
