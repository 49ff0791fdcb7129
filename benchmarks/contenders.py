"""These are the ways of counting that `counting.py` times, and its arithmetic floor.

Torch is imported only by the functions that need it. Our own counter is then timed
in a process without torch, as it runs on a rig.
"""

import timeit
from collections.abc import Callable
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from survey.counting.counter import FlowerCounter
from survey.demo.meadow import render
from survey.geometry import Size
from survey.ground.footprint import Footprint
from survey.imaging.photo import Photo
from survey.models.backends import load_model
from survey.models.file import BUILT_IN, ModelFile, pack
from survey.models.graph import GraphDetector, PerSizeDetector, dimensions
from survey.models.onnx_runtime import BoundProgram, CpuProgram

PAPER_SPECIES = 49
PAPER_THRESHOLD = 0.6
PAPER_TILE_PX = 1333
PROPOSALS_PER_PAPER_TILE = 300


class Contender(NamedTuple):
    """A contender decodes a file, and then counts the FCUs in what it decoded."""

    decode: Callable[[Path], Any]
    count: Callable[[Any], int]


def _using(counter: FlowerCounter) -> Contender:
    return Contender(
        decode=lambda path: counter.view(Photo.open(path), Footprint()),
        count=lambda view: len(counter.count(view)),
    )


def ours(backend: str) -> Contender:
    """Count with the built-in model."""
    return _using(load_model(ModelFile.load(BUILT_IN), backend).counter)


def paper(device: str) -> Contender:
    """Count as the paper's inference code does, one tile at a time.

    Trained or not, its network classifies 1,000 boxes in each tile.
    """
    import torch
    from torchvision.models.detection import fasterrcnn_resnet50_fpn_v2
    from torchvision.transforms.functional import to_tensor

    network = fasterrcnn_resnet50_fpn_v2(num_classes=PAPER_SPECIES + 1)
    network.eval().to(device)

    @torch.inference_mode()
    def count(image: Image.Image) -> int:
        columns = pairwise(_tile_edges(image.width))
        rows = pairwise(_tile_edges(image.height))
        fcus = 0
        for (left, right), (top, bottom) in product(columns, rows):
            tile = image.crop((left, top, right, bottom))
            (found,) = network([to_tensor(tile).to(device)])
            fcus += int((found["scores"] > PAPER_THRESHOLD).sum())
        return fcus

    return Contender(decode=lambda path: Image.open(path).convert("RGB"), count=count)


def _tile_edges(side_px: int) -> list[int]:
    """Return where the paper cuts a side of a photo into equal tiles."""
    tiles = max(1, side_px // PAPER_TILE_PX)
    return [side_px * number // tiles for number in range(tiles + 1)]


def paper_exported(device: str) -> Contender:
    """Count with the paper's network, through our export and our counter."""
    model = _untrained_paper_model()
    strides = model.card.strides

    def on_gpu(size: Size) -> GraphDetector:
        program = BoundProgram(model, dimensions(size, strides))
        return GraphDetector(program, strides, size)

    if device == "cuda":
        detector = PerSizeDetector(on_gpu)
    else:
        detector = GraphDetector(CpuProgram(model), strides)
    settings = {
        "lowest_objectness": _objectness_floor(model),
        "largest_fcu_px": 448,
        "second_look_below_pixels_per_m2": 0,
    }
    return _using(FlowerCounter(detector, model.card.model_copy(update=settings)))


def _untrained_paper_model() -> ModelFile:
    import torch

    from survey_export.to_onnx import export_graph
    from survey_trainer.networks.checkpoint import Checkpoint
    from survey_trainer.networks.presets import PAPER

    network = PAPER.build(PAPER.backbone, PAPER_SPECIES, False)
    # Batch norms that have seen no data would let values grow past FP16's range.
    with torch.no_grad():
        for _ in range(30):
            network.backbone(torch.rand(1, 3, 128, 128) * 4 - 2)
    settings = {
        "species": tuple(str(number) for number in range(PAPER_SPECIES)),
        "thresholds": (PAPER_THRESHOLD,) * PAPER_SPECIES,
        "strides": PAPER.strides,
        "max_tile_px": PAPER.max_tile_px,
        "objectness_weight": 0,
        "pixels_per_m2": PAPER.max_pixels_per_m2,
    }
    card = ModelFile.load(BUILT_IN).card.model_copy(update=settings)
    members = export_graph(Checkpoint(network, card))
    return ModelFile.parse(pack(card, members), BUILT_IN)


def _objectness_floor(model: ModelFile) -> float:
    """Return the objectness that about 300 anchors reach in one of the paper's tiles.

    An untrained network's scores mean nothing, so this sets its second stage's work.
    """
    ground = np.array(render([], 0, (896, 800)).image)
    detector = GraphDetector(CpuProgram(model), model.card.strides)
    logits = np.sort(detector.scan(ground).objectness, axis=None)
    logit = logits[-PROPOSALS_PER_PAPER_TILE]
    return float(1 / (1 + np.exp(-logit)))


def our_gflop_per_megapixel() -> float:
    """Return the arithmetic in the first stage of the built-in model."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from survey_trainer.networks.presets import build_network

    network = build_network(ModelFile.load(BUILT_IN).card).eval()
    side_px = 1024
    with torch.no_grad(), FlopCounterMode(display=False) as flops:
        features = network.backbone(torch.zeros(1, 3, side_px, side_px))
        network.rpn.head(list(features.values()))
    megapixels = side_px**2 / 1e6
    return flops.get_total_flops() / 1e9 / megapixels


def machine_gflops(device: str, precision: str) -> float:
    """Return the machine's GFLOP/s, in the fastest of ten large matrix products."""
    import torch

    side = 8192 if device == "cuda" else 2048
    matrix = torch.rand(side, side, device=device).to(getattr(torch, precision))

    def multiply() -> float:
        # Reading an element makes the CPU wait until a GPU has finished.
        return (matrix @ matrix)[0, 0].item()

    seconds = min(timeit.repeat(multiply, number=1, repeat=10))
    gflop = 2 * side**3 / 1e9
    return gflop / seconds
