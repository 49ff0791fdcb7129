"""The trainer's result: weights and a model card, in a safetensors file with no code."""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torchvision.models.detection import FasterRCNN

from survey.counting.counter import FlowerCounter
from survey.durable import write_durably
from survey.errors import SurveyError
from survey.models.card import ModelCard, parse_card
from survey_trainer.networks.presets import build_network
from survey_trainer.networks.torch_detector import TorchDetector

CHECKPOINT_NAME = "checkpoint.safetensors"


def checkpoint_file(path: Path) -> Path:
    """The path itself or, for a run's folder, the checkpoint in it."""
    return path / CHECKPOINT_NAME if path.is_dir() else path


@dataclass(frozen=True, slots=True)
class Checkpoint:
    network: FasterRCNN
    card: ModelCard

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        path = checkpoint_file(path)
        try:
            with safe_open(path, "pt") as file:
                card = parse_card((file.metadata() or {})["card"], path)
            network = build_network(card)
            network.load_state_dict(load_file(path))
        except (SafetensorError, OSError, KeyError, RuntimeError) as error:
            raise SurveyError(
                f"{path} is not a checkpoint from survey-train fit ({error})"
            ) from error
        return cls(network.eval(), card)

    def save(self, path: Path) -> None:
        weights = {
            name: value.cpu().contiguous()
            for name, value in self.network.state_dict().items()
        }
        write_durably(path, save(weights, {"card": self.card.model_dump_json()}))

    def counter(self) -> FlowerCounter:
        network = self.network.to("cuda" if torch.cuda.is_available() else "cpu")
        return FlowerCounter(TorchDetector(network, self.card.strides), self.card)
