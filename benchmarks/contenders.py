"""Who is timed by `counting.py`. Each is a way to decode a file, and a way to count what was decoded."""

from collections.abc import Callable
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np

from survey.counting.counter import FlowerCounter
from survey.ground.footprint import Footprint
from survey.imaging.photo import Photo
from survey.models.backends import load_model
from survey.models.file import BUILT_IN, ModelFile, pack

Contender = tuple[Callable[[Path], Any], Callable[[Any], int]]
PAPER_SPECIES = 49
PROPOSALS_PER_PAPER_TILE = 300


def _through(counter: FlowerCounter) -> Contender:
    return lambda path: counter.view(Photo.open(path), Footprint()), lambda view: len(
        counter.count(view)
    )


def ours(backend: str) -> Contender:
    return _through(load_model(ModelFile.load(BUILT_IN), backend).counter)


def paper(device: str) -> Contender:
    """Its inference code: tiles of about 1,333 px, one at a time. Trained or not, it classifies 1,000 boxes a tile."""
    import torch
    from PIL import Image
    from torchvision.models.detection import fasterrcnn_resnet50_fpn_v2
    from torchvision.transforms.functional import to_tensor

    network = (
        fasterrcnn_resnet50_fpn_v2(num_classes=PAPER_SPECIES + 1).eval().to(device)
    )

    @torch.inference_mode()
    def count(image: Image.Image) -> int:
        xs, ys = (
            [side * i // max(1, side // 1333) for i in range(max(1, side // 1333) + 1)]
            for side in image.size
        )
        tiles = (
            image.crop((x0, y0, x1, y1))
            for (x0, x1), (y0, y1) in product(pairwise(xs), pairwise(ys))
        )
        return sum(
            int((network([to_tensor(tile).to(device)])[0]["scores"] > 0.6).sum())
            for tile in tiles
        )

    return lambda path: Image.open(path).convert("RGB"), count


def paper_exported(device: str) -> Contender:
    """Untrained, so the objectness floor is set to let about 300 proposals through for each of the paper's tiles."""
    import torch

    from survey.demo.meadow import render
    from survey.models.graph import GraphDetector, PerSizeDetector, dimensions
    from survey.models.onnx_runtime import BoundProgram, CpuProgram
    from survey_export.to_onnx import export_graph
    from survey_trainer.networks.checkpoint import Checkpoint
    from survey_trainer.networks.presets import PAPER

    preset = PAPER
    network = preset.build(preset.backbone, PAPER_SPECIES, False)
    ground = np.array(render([], 0, (896, 800)).image)
    with torch.no_grad():  # Untrained batch norms let values grow past FP16's range.
        for _ in range(30):
            network.backbone(torch.rand(1, 3, 128, 128) * 4 - 2)
    config = {
        "species": tuple(map(str, range(PAPER_SPECIES))),
        "thresholds": (0.6,) * PAPER_SPECIES,
    }
    config |= {
        "strides": preset.strides,
        "max_tile_px": preset.max_tile_px,
        "objectness_weight": 0,
    }
    card = ModelFile.load(BUILT_IN).card.model_copy(
        update=config | {"pixels_per_m2": preset.max_pixels_per_m2}
    )
    model = ModelFile.parse(
        pack(card, export_graph(Checkpoint(network, card))), BUILT_IN
    )
    detector = (
        PerSizeDetector(
            lambda size: GraphDetector(
                BoundProgram(model, dimensions(size, card.strides)), card.strides, size
            )
        )
        if device == "cuda"
        else GraphDetector(CpuProgram(model), card.strides)
    )
    logit = np.sort(
        GraphDetector(CpuProgram(model), card.strides).scan(ground).objectness, None
    )[-PROPOSALS_PER_PAPER_TILE]
    floor = {
        "lowest_objectness": float(1 / (1 + np.exp(-logit))),
        "largest_fcu_px": 448,
        "second_look_below_pixels_per_m2": 0,
    }
    return _through(FlowerCounter(detector, card.model_copy(update=floor)))


def our_gflop_per_megapixel() -> float:
    """Of the first stage."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from survey_trainer.networks.presets import build_network

    card = ModelFile.load(BUILT_IN).card
    network = build_network(card).eval()
    with torch.no_grad(), FlopCounterMode(display=False) as flops:
        network.rpn.head(list(network.backbone(torch.zeros(1, 3, 1024, 1024)).values()))
    return flops.get_total_flops() / 1024**2 / 1e3


def machine_gflops(device: str, precision: str) -> float:
    """The best of ten large matrix products."""
    import timeit

    import torch

    side = 8192 if device == "cuda" else 2048
    matrix = torch.rand(side, side, device=device).to(getattr(torch, precision))
    return (
        2
        * side**3
        / 1e9
        / min(
            timeit.repeat(lambda: (matrix @ matrix)[0, 0].item(), number=1, repeat=10)
        )
    )
