"""This module reads and changes `survey.toml`, which holds a rig's settings."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import tomlkit
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    ValidationError,
    field_validator,
)

from survey.durable import write_durably
from survey.errors import SurveyError
from survey.ground.footprint import Corners, in_outline_order
from survey.importing.text import read_text

MAX_SETTINGS_BYTES = 20_000
Fraction = Annotated[float, Field(ge=0, le=1)]

# tomlkit takes minutes to parse a page of keys that each have this many dots.
_DEEPLY_DOTTED_KEY = re.compile(r"""(\. *[\w"'-]+ *){8}""")


class Strict(BaseModel):
    """A table of settings that refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Quadrat(Strict):
    """A quadrat that is fixed to the rig, and so is in the same place in each photo.

    Its corners are fractions of the photo as the sensor stored it. The EXIF
    orientation is ignored, because a camera that points down cannot tell which way
    is up.
    """

    corners: Annotated[
        tuple[tuple[Fraction, Fraction], ...], Field(min_length=4, max_length=4)
    ]
    area_m2: PositiveFloat
    aspect: PositiveFloat
    """The width divided by the height of the photos that the corners apply to."""

    @field_validator("corners")
    @classmethod
    def _convex(cls, corners: Corners) -> Corners:
        return in_outline_order(corners)


class RigSettings(Strict):
    """The settings that are the same for every shot. `docs/rigs.md` describes them."""

    name: str | None = None
    observer: str = ""
    source: str | None = None
    button_pin: int | None = None
    interval_s: PositiveFloat | None = None
    mavlink: str | None = None
    gpsd: str = "127.0.0.1:2947"
    quadrat: Quadrat | None = None
    field_of_view_deg: Annotated[float, Field(gt=1, lt=170)] | None = None
    height_m: PositiveFloat | None = None
    height_range_m: tuple[PositiveFloat, PositiveFloat] | None = None
    max_tilt_deg: PositiveFloat = 20
    gimbal: bool = False
    sound: bool = True
    serve: bool = False
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8750

    @field_validator("height_range_m")
    @classmethod
    def _lowest_first(
        cls, heights: tuple[float, float] | None
    ) -> tuple[float, float] | None:
        if heights is None:
            return None
        return min(heights), max(heights)

    @property
    def has_trigger(self) -> bool:
        """Whether an interval, button, autopilot or field screen sets off shots."""
        return bool(self.interval_s or self.button_pin or self.mavlink or self.serve)


def load_settings(folder: Path) -> RigSettings:
    """Read a folder's settings. Without a `survey.toml`, they are the defaults."""
    path = folder / "survey.toml"
    return _validated(_read_document(path).unwrap(), path)


def change_settings(folder: Path, changes: dict[str, Any]) -> None:
    """Write new values to `survey.toml`, and keep its comments.

    A value of None removes the setting, which then has its default again.
    """
    path = folder / "survey.toml"
    document = _read_document(path)
    changes = {_normal_key(key): value for key, value in changes.items()}

    # A misspelt key that is in the file already must be allowed, to be removed.
    allowed = set(RigSettings.model_fields) | {_normal_key(key) for key in document}
    unknown = changes.keys() - allowed
    if unknown:
        raise SurveyError(f"{min(unknown)} is not among {_setting_names()}")

    for key in list(document):
        if _normal_key(key) in changes:
            del document[key]
    for key, value in changes.items():
        if value is not None:
            document[key] = value
    _validated(document.unwrap(), path)
    write_durably(path, tomlkit.dumps(document).encode())


def _setting_names() -> str:
    return ", ".join(RigSettings.model_fields)


def _normal_key(key: str) -> str:
    return key.lower().replace("-", "_")


def _read_document(path: Path) -> tomlkit.TOMLDocument:
    text = read_text(path, MAX_SETTINGS_BYTES) if path.exists() else ""
    if _DEEPLY_DOTTED_KEY.search(text):
        raise SurveyError(f"{path} is nested too deeply")
    try:
        return tomlkit.parse(text)
    except RecursionError:
        raise SurveyError(f"{path} is nested too deeply") from None
    except (ValueError, tomlkit.exceptions.TOMLKitError) as error:
        raise SurveyError(
            f"{path}: {error}. In TOML, text needs straight quotes, "
            "a path forward slashes, and a decimal a point, as in 1.7"
        ) from error


def _with_normal_keys(table: dict[str, Any], path: Path) -> dict[str, Any]:
    """Return a TOML table with its keys, and those of its subtables, normalised."""
    for key, times in Counter(map(_normal_key, table)).items():
        if times > 1:
            raise SurveyError(
                f"{path} sets {key} twice, in different spellings; remove one"
            )
    normalised = {}
    for key, value in table.items():
        if isinstance(value, dict):
            value = _with_normal_keys(value, path)
        normalised[_normal_key(key)] = value
    return normalised


def _validated(values: dict[str, Any], path: Path) -> RigSettings:
    try:
        return RigSettings.model_validate(_with_normal_keys(values, path))
    except ValidationError as error:
        causes = []
        for item in error.errors():
            key = ".".join(map(str, item["loc"]))
            if item["type"] == "extra_forbidden":
                causes.append(f"{key}: not among {_setting_names()}")
            else:
                causes.append(f"{key}: {item['msg']}")
        raise SurveyError(f"{path}: {'; '.join(causes)}") from error
