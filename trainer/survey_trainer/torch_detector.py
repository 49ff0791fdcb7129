"""A torchvision network as a tile detector: the reference that an exported graph must match."""

from typing import Any

import torch
from torch import Tensor
from torchvision.models.detection import FasterRCNN
from torchvision.ops import clip_boxes_to_image

from survey.counting.detections import Detections
from survey.counting.detector import Proposals, Scan, pad, padded_size, window_masks
from survey.counting.geometry import Pixels, Rect, Size
from survey_trainer.network import ANCHOR_BUDGET, LOWEST_OBJECTNESS, PROPOSAL_BUDGET, likeliest_only


class TorchDetector:
    """Runs the stages of torchvision's forward pass, less the last: the counter merges instead."""

    def __init__(self, network: FasterRCNN, strides: tuple[int, ...]) -> None:
        self.network, self.strides = network.eval(), strides

    @torch.no_grad()
    def scan(self, tile: Pixels) -> Scan:
        size = padded_size(Size.of(tile), self.strides[-1])
        device = next(self.network.parameters()).device
        images, _ = self.network.transform([torch.from_numpy(pad(tile, size)).to(device).permute(2, 0, 1) / 255])
        features = self.network.backbone(images.tensors.contiguous(memory_format=torch.channels_last))
        features = {name: maps.contiguous() for name, maps in features.items()}
        objectness, deltas = self.network.rpn.head(list(features.values()))
        objectness = [likeliest_only(level, self.network.rival_cells) for level in objectness]

        @torch.no_grad()
        def search(window: Rect) -> Proposals:
            masks = [torch.from_numpy(mask).to(device) for mask in window_masks(window, size, self.strides)]
            logits = [level.masked_fill(mask == 0, -1e4) for level, mask in zip(objectness, masks, strict=True)]
            proposals, crowded = self._propose(images, features, logits, deltas)
            return Proposals(self._classify(features, proposals, images.image_sizes[0]), crowded)

        return search

    def _propose(
        self, images: Any, features: dict[str, Tensor], logits: list[Tensor], deltas: list[Tensor]
    ) -> tuple[Tensor, bool]:
        """The region proposal network's own pass, on head outputs that are computed once per tile."""
        rpn = self.network.rpn
        # The floor applies only here: training needs weak proposals as negatives.
        rpn.score_thresh, rpn.head.forward = LOWEST_OBJECTNESS, lambda _: (logits, deltas)
        try:
            (proposals,), _ = rpn(images, features)
        finally:
            rpn.score_thresh = 0.0
            del rpn.head.forward
        likely_anchors = sum(int((level.sigmoid() >= LOWEST_OBJECTNESS).sum()) for level in logits)
        return proposals, likely_anchors >= ANCHOR_BUDGET or len(proposals) >= PROPOSAL_BUDGET

    def _classify(self, features: dict[str, Tensor], proposals: Tensor, shape: tuple[int, int]) -> Detections:
        heads = self.network.roi_heads
        logits, deltas = heads.box_predictor(heads.box_head(heads.box_roi_pool(features, [proposals], [shape])))
        scores = logits.softmax(dim=1)[:, 1:]
        best = deltas.unflatten(1, (-1, 4))[torch.arange(len(scores)), scores.argmax(dim=1) + 1]
        boxes = heads.box_coder.decode(best, [proposals]).reshape(-1, 4)
        return Detections(clip_boxes_to_image(boxes, shape).cpu().numpy(), scores.cpu().numpy())
