"""What the counter has to know about a model."""

import math
from typing import TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from survey.names import UNKNOWN_FLOWER

LEAST_ENLARGEMENT = 1.4
"""A frame is enlarged at least this much for a second look, or not at all."""

Config = TypeVar("Config", bound="CountingConfig")


class Rescoring(BaseModel):
    """How far neighbours, the season and the habitat may sway a doubtful species."""

    model_config = ConfigDict(frozen=True)

    neighbours: float = 0
    """The strength of this cue, like the next two. 0 turns it off."""
    season: float = 0
    habitat: float = 0
    by_fortnight: tuple[tuple[PositiveFloat, ...], ...] = ()
    """For each fortnight, how much commoner each species is then than all year."""
    by_habitat: dict[str, tuple[PositiveFloat, ...]] = {}
    """For each habitat, how much commoner each species is there than everywhere."""


class CountingConfig(BaseModel):
    """The settings that were fixed when a model was trained."""

    model_config = ConfigDict(frozen=True)

    species: tuple[str, ...]
    thresholds: tuple[float, ...]
    """For each species, the flower score from which a box most like it counts."""
    naming_score: float | None = Field(None, gt=0, le=1)
    """The species score from which a flower takes that name, and is not unknown.

    A model of format 2 has none. Its thresholds were chosen for the product of the
    flower score and the species score, so that product must reach the threshold.
    """
    pixels_per_m2: PositiveFloat
    """The working resolution. Finer frames are reduced to it."""
    second_look_below_pixels_per_m2: float = 0
    """A frame coarser than this is searched a second time, enlarged.

    That adds no detail, but a small flower then covers more cells of the network.
    """
    second_look_above_pixels_per_m2: float = 0
    """A frame coarser than this gets no second look, which would find mostly litter."""
    most_enlargement: float = Field(LEAST_ENLARGEMENT, ge=LEAST_ENLARGEMENT, le=4)
    """At most how many times wider a frame is in its second look."""
    coarsest_pixels_per_m2: float
    """A frame coarser than this is not assessed."""
    largest_fcu_px: PositiveInt
    """The longest box side met in training. Tiles overlap by this much."""
    max_tile_px: PositiveInt
    strides: tuple[PositiveInt, ...]
    """The strides of the feature maps that proposals come from, finest first."""
    lowest_objectness: float = Field(gt=0, lt=1)
    """Anchors below this are never proposed, and those above it always are."""
    objectness_weight: float = Field(ge=0, le=1)
    """The first stage's weight in a flower score, a geometric mean of both stages."""
    turn_to_standard: bool = False
    """Whether each frame is turned one way first, so that any turn of it counts alike."""
    suppress_nested: bool = False
    """Whether a box inside another is the same flower, such as a large one's disc."""
    rescoring: Rescoring = Rescoring()

    def with_threshold(self: "Config", threshold: float) -> "Config":
        """A copy with one threshold for every species."""
        return self.model_copy(update={"thresholds": (threshold,) * len(self.species)})

    @property
    def is_finder(self) -> bool:
        """Whether the model only finds flowers, and knows no species."""
        return self.species == (UNKNOWN_FLOWER,)

    def enlargement(self, pixels_per_m2: float) -> float | None:
        """How much a frame is enlarged for its second look, or None if it gets none.

        Coarser frames are enlarged more, so that all reach about one resolution.
        """
        finest = self.second_look_below_pixels_per_m2
        if not self.second_look_above_pixels_per_m2 <= pixels_per_m2 < finest:
            return None
        wanted = LEAST_ENLARGEMENT * math.sqrt(finest / pixels_per_m2)
        return min(wanted, self.most_enlargement)

    @model_validator(mode="after")
    def _one_threshold_each(self) -> "CountingConfig":
        if len(self.thresholds) != len(self.species):
            raise ValueError("there must be one threshold per species")
        return self
