"""The settings of a training run."""

from dataclasses import dataclass
from pathlib import Path

from survey.errors import SurveyError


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
        other_preset = self.preset != FitSettings.preset
        if self.parent and (self.weights or self.backbone or other_preset):
            raise ConflictingSettings(
                "--from brings its own preset, backbone and weights"
            )


class ConflictingSettings(SurveyError):
    """Options that cannot be given together."""
