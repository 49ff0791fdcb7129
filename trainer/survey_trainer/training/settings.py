"""The settings of a training run."""

from dataclasses import dataclass
from pathlib import Path

from survey.errors import SurveyError

SPLIT_UNITS = ("photo", "day", "site", "tile")
LEAST_VALUES = {
    "pixels_per_m2": 1,
    "min_boxes": 1,
    "time_limit": 1,
    "epochs": 1,
    "crops": 1,
    "crop_px": 96,
    "batch_size": 1,
    "devices": 1,
    "nodes": 1,
    "seed": 0,
}


@dataclass(frozen=True)
class FitSettings:
    """The options of `survey-train fit`, whose `--help` describes each of them."""

    out: Path = Path("runs/model")
    preset: str = "edge"
    backbone: str | None = None
    weights: str | None = None
    parent: Path | None = None
    """The model to fine-tune, which the command calls `--from`."""
    pixels_per_m2: float | None = None
    split_by: str = "photo"
    min_boxes: int = 20
    quotas: tuple[int, int, int] = (250, 50, 50)
    time_limit: float = 60
    epochs: int | None = None
    crops: int | None = None
    crop_px: int = 448
    batch_size: int | None = None
    devices: int | None = None
    nodes: int = 1
    seed: int = 0
    trial_only: bool = False
    credits: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, least in LEAST_VALUES.items():
            value = getattr(self, name)
            if value is not None and not value >= least:
                raise ValueError(f"{name} must be at least {least}, and is {value}")
        if self.split_by not in SPLIT_UNITS:
            raise ValueError(f"split_by must be one of {', '.join(SPLIT_UNITS)}")
        if isinstance(self.credits, str):
            raise TypeError("credits must be a list of texts, and not one text")
        other_preset = self.preset != FitSettings.preset
        if self.parent and (self.weights or self.backbone or other_preset):
            raise ConflictingSettings(
                "--from brings its own preset, backbone and weights"
            )


class ConflictingSettings(SurveyError):
    """Options that cannot be given together."""
