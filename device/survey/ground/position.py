"""A position is a place on the earth, in decimal degrees."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat

Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=180)]


class Position(BaseModel):
    """This is where a frame was taken.

    The journal stores it as JSON, so its fields are a stored format.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    latitude: Latitude
    longitude: Longitude
    accuracy_m: NonNegativeFloat | None = None
    source: Literal["gpsd", "mavlink", "exif"]
