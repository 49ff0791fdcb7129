"""What the counter has to know about a model."""

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, model_validator

OTHER_FLOWER = "other flower"
"""The class of flowers too rare to learn. It is not a species: leave it out of richness and diversity."""
UNKNOWN_FLOWER = "unknown flower"
"""What a reviewer calls a flower that they cannot name. Not a species either."""


class Rules(BaseModel):
    model_config = ConfigDict(frozen=True)

    species: tuple[str, ...]
    thresholds: tuple[float, ...]
    """Per species, the score from which a detection counts."""
    pixels_per_m2: PositiveFloat
    """The working resolution. Finer frames are reduced to it."""
    coarsest_pixels_per_m2: float
    largest_fcu_px: PositiveInt
    """The longest box side met in training, at the working resolution. Tiles overlap by this much."""
    max_tile_px: PositiveInt
    strides: tuple[PositiveInt, ...]
    """Of the feature maps that proposals come from, finest first."""

    @model_validator(mode="after")
    def _one_threshold_each(self) -> "Rules":
        if len(self.thresholds) != len(self.species):
            raise ValueError("there must be one threshold per species")
        return self
