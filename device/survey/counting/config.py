"""What the counter has to know about a model."""

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

OTHER_FLOWER = "other flower"
"""The class of flowers too rare to learn. It is not a species: leave it out of richness and diversity."""
UNKNOWN_FLOWER = "unknown flower"
"""What a reviewer calls a flower that they cannot name. Not a species either."""


class Rescoring(BaseModel):
    """The strength of each cue, where 0 is off, and each species' odds against those of an average photo."""

    model_config = ConfigDict(frozen=True)

    neighbours: float = 0
    season: float = 0
    habitat: float = 0
    by_fortnight: tuple[tuple[PositiveFloat, ...], ...] = ()
    by_habitat: dict[str, tuple[PositiveFloat, ...]] = {}


class CountingConfig(BaseModel):
    model_config = ConfigDict(frozen=True)

    species: tuple[str, ...]
    thresholds: tuple[float, ...]
    """Per species, the score from which a detection counts."""
    pixels_per_m2: PositiveFloat
    """The working resolution. Finer frames are reduced to it."""
    second_look_below_pixels_per_m2: float = 0
    """A coarser frame is also searched enlarged. That adds no detail, but gives a small flower more cells."""
    coarsest_pixels_per_m2: float
    largest_fcu_px: PositiveInt
    """The longest box side met in training, at the working resolution. Tiles overlap by this much."""
    max_tile_px: PositiveInt
    strides: tuple[PositiveInt, ...]
    """Of the feature maps that proposals come from, finest first."""
    lowest_objectness: float = Field(gt=0, lt=1)
    """Anchors below this are never proposed, and those above it always are."""
    objectness_weight: float = Field(ge=0, le=1)
    """The first stage's share in a score, which is a weighted geometric mean of the two stages'."""
    rescoring: Rescoring = Rescoring()

    @model_validator(mode="after")
    def _one_threshold_each(self) -> "CountingConfig":
        if len(self.thresholds) != len(self.species):
            raise ValueError("there must be one threshold per species")
        return self
