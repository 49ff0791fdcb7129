"""This module rewrites Faster R-CNN as two stages with no data-dependent shape.

TensorRT can then build it without plugins. Features and weights are FP16 here, and
coordinates are always float32. `survey.models.graph` lists the inputs and outputs.
"""

import torch
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN

from survey_trainer.networks.network import anchor_outputs, by_cell


class Features(nn.Module):
    """The first stage runs the backbone and the region proposal network on a tile.

    It gives the feature pyramid as one table with a row for each cell, finest level
    first, followed by the objectness and the box of every anchor.
    """

    def __init__(self, network: FasterRCNN) -> None:
        super().__init__()
        self.backbone = network.backbone
        self.rpn = network.rpn
        mean = 255 * torch.tensor(network.transform.image_mean)
        std = 255 * torch.tensor(network.transform.image_std)
        self.mean = mean.reshape(1, 3, 1, 1).half()
        self.gain = (1 / std).reshape(1, 3, 1, 1).half()

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        # The cast comes first, because TensorRT allows nothing else on uint8.
        batch = pixels.half()[None].permute(0, 3, 1, 2)
        normalised = (batch - self.mean) * self.gain
        levels = list(self.backbone(normalised).values())
        pyramid = torch.cat([by_cell(level) for level in levels])
        objectness, anchor_boxes = anchor_outputs(self.rpn, levels)
        return pyramid, objectness, anchor_boxes


class Classify(nn.Module):
    """The second stage scores a fixed number of proposals, and refines their boxes."""

    def __init__(self, network: FasterRCNN, strides: tuple[int, ...]) -> None:
        super().__init__()
        heads = network.roi_heads
        pool = heads.box_roi_pool
        self.box_head = heads.box_head
        self.box_predictor = heads.box_predictor
        self.box_coder = heads.box_coder
        self.strides = torch.tensor(strides, dtype=torch.float32)

        # Times a tile's pixels, this gives the pyramid row at which each level starts.
        cells_per_px = [stride**-2 for stride in strides]
        self.earlier_cells_per_px = torch.tensor(
            [sum(cells_per_px[:level]) for level in range(len(strides))]
        )

        # RoIAlign samples a box at these fractions of its sides.
        self.samples_per_bin = pool.sampling_ratio
        self.samples_per_side = pool.output_size[0] * pool.sampling_ratio
        self.steps = (torch.arange(self.samples_per_side) + 0.5) / self.samples_per_side

        # A box moves up a level for each of these areas that it reaches, as in
        # torchvision's LevelMapper.
        coarser_strides = self.strides[1 : len(pool.featmap_names)]
        level_sides = pool.canonical_scale * coarser_strides / 2**pool.canonical_level
        self.level_areas = level_sides**2

    def forward(
        self, pyramid: Tensor, proposals: Tensor, size: Tensor
    ) -> tuple[Tensor, Tensor]:
        level_starts = size[:1] * size[1:] * self.earlier_cells_per_px
        pooled = self._roi_align(pyramid, proposals, level_starts, size)
        class_logits, deltas = self.box_predictor(self.box_head(pooled))
        # Class 0 is the background.
        scores = class_logits.float().softmax(dim=1)[:, 1:]

        # Each proposal has box deltas for every class. Its best species' are used.
        class_count = class_logits.shape[1]
        first_rows = torch.arange(len(proposals), dtype=torch.float32) * class_count
        deltas = deltas.float().reshape(-1, 4)
        best_species = scores.topk(1).indices[:, 0].float()
        best_deltas = deltas.index_select(0, (first_rows + best_species + 1).int())
        return self.box_coder.decode_single(best_deltas, proposals), scores

    def _roi_align(
        self, pyramid: Tensor, boxes: Tensor, level_starts: Tensor, size: Tensor
    ) -> Tensor:
        """Compute multi-scale RoIAlign, with bilinear interpolation as four gathers.

        TensorRT's own RoIAlign would round the coordinates to FP16.
        """
        extents = boxes[:, 2:] - boxes[:, :2]
        areas = extents[:, :1] * extents[:, 1:]
        levels = (areas >= self.level_areas).float().sum(dim=1).int()
        strides = self.strides.index_select(0, levels)[:, None]
        starts = level_starts.index_select(0, levels)

        # From here, coordinates are in cells of each box's level. `points` has shape
        # (boxes, 2, samples), with x before y.
        grid_sizes = (size / strides)[:, :, None]
        corners = (boxes[:, :2] / strides)[:, :, None]
        spans = (extents / strides).clamp(min=1)[:, :, None]
        points = torch.minimum(corners + spans * self.steps, grid_sizes - 1)

        low = points.floor()
        low_weights = 1 - (points - low)
        high = torch.minimum(low + 1, grid_sizes - 1)
        high_weights = points - low
        neighbours = ((low, low_weights), (high, high_weights))

        terms = []
        for rows, row_weights in neighbours:
            for columns, column_weights in neighbours:
                cells = (
                    starts[:, None, None]
                    + rows[:, 1, :, None] * grid_sizes[:, :1]
                    + columns[:, 0, None, :]
                )
                weights = row_weights[:, 1, :, None] * column_weights[:, 0, None, :]
                features = pyramid.index_select(0, cells.reshape(-1).int())
                terms.append(features * weights.reshape(-1, 1).half())

        side = self.samples_per_side
        samples = sum(terms[1:], terms[0]).reshape(len(boxes), side, side, -1)
        samples = samples.permute(0, 3, 1, 2)
        if self.samples_per_bin > 1:
            return nn.functional.avg_pool2d(samples, self.samples_per_bin)
        return samples
