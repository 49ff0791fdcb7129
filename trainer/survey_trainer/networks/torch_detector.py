"""A torchvision network as a tile detector: the reference that an exported graph must match."""

import torch
from torchvision.models.detection import FasterRCNN

from survey.counting.detections import Detections
from survey.counting.detector import Scan, pad, padded_size
from survey.geometry import Floats, Pixels, Size
from survey_trainer.networks.network import anchor_outputs


class TorchDetector:
    def __init__(self, network: FasterRCNN, strides: tuple[int, ...]) -> None:
        self.network, self.strides = network.eval(), strides

    @torch.no_grad()
    def scan(self, tile: Pixels) -> Scan:
        size = padded_size(Size.of(tile), self.strides[-1])
        device, heads = next(self.network.parameters()).device, self.network.roi_heads
        images, _ = self.network.transform(
            [torch.tensor(pad(tile, size), device=device).permute(2, 0, 1) / 255]
        )
        features = self.network.backbone(
            images.tensors.contiguous(memory_format=torch.channels_last)
        )
        objectness, anchor_boxes = anchor_outputs(
            self.network.rpn, list(features.values())
        )

        @torch.no_grad()
        def classify(proposals: Floats) -> Detections:
            boxes = [torch.from_numpy(proposals).to(device)]
            logits, deltas = heads.box_predictor(
                heads.box_head(heads.box_roi_pool(features, boxes, [size[::-1]]))
            )
            scores = logits.softmax(dim=1)[:, 1:]
            best = deltas.unflatten(1, (-1, 4))[
                torch.arange(len(scores)), scores.argmax(dim=1) + 1
            ]
            return Detections(
                heads.box_coder.decode(best, boxes).reshape(-1, 4).cpu().numpy(),
                scores.cpu().numpy(),
            )

        return Scan(
            size, objectness.cpu().numpy(), anchor_boxes.cpu().numpy(), classify
        )
