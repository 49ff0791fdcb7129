"""A model's description of itself, which a checkpoint and its model file share."""

import json
from pathlib import Path

from pydantic import Field, ValidationError

from survey.counting.config import CountingConfig
from survey.errors import SurveyError
from survey.models.notices import notice_for

FORMAT_VERSION = 3
"""Format 2 lacks some settings of the counter, and opens with their defaults."""


class ModelCard(CountingConfig):
    format_version: int = Field(FORMAT_VERSION, ge=2)
    name: str
    preset: str
    backbone: str
    trial_only: bool = False
    bfloat16: bool = False
    """Whether export found that it passes the parity gate in bfloat16 too."""
    credits: tuple[str, ...] = ()
    accuracy: dict[str, float] = {}  # noqa: RUF012
    """The figures that were measured on the validation photos."""
    photos: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """Fingerprints of each split's photos, so that it is never tested on what it saw."""

    @property
    def notice(self) -> str | None:
        """What must be said beside this model's counts, if anything."""
        return notice_for(self.trial_only, self.species)


def parse_card(text: str | bytes, source: Path) -> ModelCard:
    try:
        fields = json.loads(text)
        if fields["format_version"] > FORMAT_VERSION:
            raise SurveyError(
                f"{source} was made by a newer release of wildflower-survey; "
                "upgrade to use it"
            )
        return ModelCard.model_validate(fields)
    except (ValueError, KeyError, TypeError, ValidationError) as error:
        raise SurveyError(f"{source}: its model card is damaged ({error})") from error
