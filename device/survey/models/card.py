"""A model's description of itself, the same in a checkpoint and in the model file made from it."""

import json
from pathlib import Path

from pydantic import ValidationError

from survey.counting.config import CountingConfig
from survey.errors import SurveyError

FORMAT_VERSION = 2
TRIAL_NOTICE = (
    "The starter model is for trying the tool: do not use its counts as survey results."
)


class ModelCard(CountingConfig):
    format_version: int = FORMAT_VERSION
    name: str
    preset: str
    backbone: str
    trial_only: bool = False
    bfloat16: bool = False
    """Export found that it passes the parity gate in bfloat16 too."""
    credits: tuple[str, ...] = ()
    accuracy: dict[str, float] = {}  # noqa: RUF012
    """Measured on the validation photos."""
    photos: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """Fingerprints of the training and validation photos, so that no test is scored on them."""


def parse_card(text: str | bytes, source: Path) -> ModelCard:
    try:
        fields = json.loads(text)
        if fields["format_version"] > FORMAT_VERSION:
            raise SurveyError(
                f"{source} was made by a newer release of wildflower-survey; upgrade to use it"
            )
        if fields["format_version"] < FORMAT_VERSION:
            raise SurveyError(
                f"{source} is from before the first release, whose network differs; train it again"
            )
        return ModelCard.model_validate(fields)
    except (ValueError, KeyError, TypeError, ValidationError) as error:
        raise SurveyError(f"{source}: its model card is damaged ({error})") from error
