"""The two kinds of model that can be trained: a small, fast one and the paper's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torchvision.models.detection import FasterRCNN

from survey.counting.config import LEAST_ENLARGEMENT
from survey.models.card import ModelCard
from survey_trainer.networks import network

NAMING_SCORE = 0.6
"""A flower's likeliest species must lead this clearly, or the flower is unknown."""


@dataclass(frozen=True, slots=True)
class Preset:
    """A network, and the settings that the counter runs it with."""

    name: str
    build: Callable[[str, int, bool], FasterRCNN]
    """Takes the backbone's name, the number of species, and whether to pretrain."""
    backbone: str
    default_weights: str
    """What training starts from, unless it is told otherwise. See `weights.py`."""
    strides: tuple[int, ...]
    max_pixels_per_m2: float
    max_tile_px: int
    lowest_objectness: float
    objectness_weight: float

    @property
    def second_look_below_pixels_per_m2(self) -> int:
        """A coarser frame can be enlarged, and stay within the preset's resolution."""
        return round(self.max_pixels_per_m2 / LEAST_ENLARGEMENT**2)

    def card_fields(self) -> dict[str, Any]:
        """The fields of a model card that the preset alone decides."""
        return {
            "preset": self.name,
            "naming_score": NAMING_SCORE,
            "strides": self.strides,
            "max_tile_px": self.max_tile_px,
            "lowest_objectness": self.lowest_objectness,
            "objectness_weight": self.objectness_weight,
        }


EDGE = Preset(
    name="edge",
    build=network.build_edge_network,
    backbone="mobilenetv4_conv_small.e2400_r224_in1k",
    default_weights="imagenet",
    strides=network.EDGE_STRIDES,
    max_pixels_per_m2=7.5e6,
    max_tile_px=3712,
    lowest_objectness=0.1,
    objectness_weight=0.5,
)
PAPER = Preset(
    name="paper",
    build=network.build_paper_network,
    backbone="resnet50",
    default_weights="coco",
    strides=network.PAPER_STRIDES,
    # The paper leaves torchvision's resizing on, which shows its tiles at this scale.
    max_pixels_per_m2=10.7e6,
    max_tile_px=2688,
    lowest_objectness=0.2,
    objectness_weight=0.0,
)
PRESETS = {preset.name: preset for preset in (EDGE, PAPER)}


def build_network(card: ModelCard, pretrained: bool = False) -> FasterRCNN:
    """The network that a card describes. `pretrained` loads an ImageNet backbone."""
    return PRESETS[card.preset].build(card.backbone, len(card.species), pretrained)
