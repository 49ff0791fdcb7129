"""A torchvision network as a tile detector, which an exported graph must match."""

from functools import partial

import torch
from torch import Tensor
from torchvision.models.detection import FasterRCNN

from survey.counting.detections import Detections
from survey.counting.detector import Scan, pad, padded_size
from survey.geometry import Floats, Pixels, Size
from survey_trainer.networks.network import anchor_outputs


class TorchDetector:
    def __init__(self, network: FasterRCNN, strides: tuple[int, ...]) -> None:
        self.network = network.eval()
        self.strides = strides

    @torch.no_grad()
    def scan(self, tile: Pixels) -> Scan:
        size = padded_size(Size.of(tile), self.strides[-1])
        device = next(self.network.parameters()).device
        image = torch.tensor(pad(tile, size), device=device).permute(2, 0, 1) / 255
        images, _ = self.network.transform([image])
        batch = images.tensors.contiguous(memory_format=torch.channels_last)
        features = self.network.backbone(batch)
        objectness, boxes = anchor_outputs(self.network.rpn, list(features.values()))
        classify = partial(self._classify, features, size)
        return Scan(size, objectness.cpu().numpy(), boxes.cpu().numpy(), classify)

    @torch.no_grad()
    def _classify(
        self, features: dict[str, Tensor], size: Size, proposals: Floats
    ) -> Detections:
        heads = self.network.roi_heads
        device = next(self.network.parameters()).device
        boxes = [torch.from_numpy(proposals).to(device)]
        pooled = heads.box_roi_pool(features, boxes, [(size.height, size.width)])
        logits, deltas = heads.box_predictor(heads.box_head(pooled))
        # Class 0 is the background. Each box is refined as its likeliest species.
        scores = logits.softmax(dim=1)[:, 1:]
        rows = torch.arange(len(scores))
        best_deltas = deltas.unflatten(1, (-1, 4))[rows, scores.argmax(dim=1) + 1]
        refined = heads.box_coder.decode(best_deltas, boxes).reshape(-1, 4)
        return Detections.from_class_scores(refined.cpu().numpy(), scores.cpu().numpy())
