"""`survey.toml`: what is set once for a rig."""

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


class Strict(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Quadrat(Strict):
    """In the sensor's own orientation: a camera that points down cannot tell which way is up."""

    corners: Annotated[
        tuple[tuple[Fraction, Fraction], ...], Field(min_length=4, max_length=4)
    ]
    area_m2: PositiveFloat
    aspect: PositiveFloat
    """Width over height of the photos that the corners are for."""

    @field_validator("corners")
    @classmethod
    def _convex(cls, corners: Corners) -> Corners:
        return in_outline_order(corners)


class RigSettings(Strict):
    """docs/rigs.md describes each."""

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
        return heights and (min(heights), max(heights))


def load_settings(folder: Path) -> RigSettings:
    path = folder / "survey.toml"
    return _validated(_document(path).unwrap(), path)


def change_settings(folder: Path, changes: dict[str, Any]) -> None:
    """None removes a setting. The file's comments stay."""
    path = folder / "survey.toml"
    document, changes = (
        _document(path),
        {_key(key): value for key, value in changes.items()},
    )
    if (
        unknown := changes.keys()
        - RigSettings.model_fields.keys()
        - set(map(_key, document))
    ):
        raise SurveyError(
            f"{min(unknown)} is not among {', '.join(RigSettings.model_fields)}"
        )
    for key in [key for key in document if _key(key) in changes]:
        del document[key]
    document.update({key: value for key, value in changes.items() if value is not None})
    _validated(document.unwrap(), path)
    write_durably(path, tomlkit.dumps(document).encode())


def _key(key: str) -> str:
    return key.lower().replace("-", "_")


def _document(path: Path) -> tomlkit.TOMLDocument:
    text = read_text(path, MAX_SETTINGS_BYTES) if path.exists() else ""
    if re.search(
        r"""(\. *[\w"'-]+ *){8}""", text
    ):  # tomlkit takes minutes over a page of long dotted keys.
        raise SurveyError(f"{path} is nested too deeply")
    try:
        return tomlkit.parse(text)
    except RecursionError:
        raise SurveyError(f"{path} is nested too deeply") from None
    except (ValueError, tomlkit.exceptions.TOMLKitError) as error:
        hint = "In TOML, text needs straight quotes, a path forward slashes, and a decimal a point, as in 1.7"
        raise SurveyError(f"{path}: {error}. {hint}") from error


def _validated(values: dict[str, Any], path: Path) -> RigSettings:
    def lowered(table: dict[str, Any]) -> dict[str, Any]:
        if twice := [
            key for key, times in Counter(map(_key, table)).items() if times > 1
        ]:
            raise SurveyError(
                f"{path} sets {twice[0]} twice, in different spellings; remove one"
            )
        return {
            _key(key): lowered(value) if isinstance(value, dict) else value
            for key, value in table.items()
        }

    try:
        return RigSettings.model_validate(lowered(values))
    except ValidationError as error:
        causes = [
            f"{'.'.join(map(str, item['loc']))}: "
            + (
                f"not among {', '.join(RigSettings.model_fields)}"
                if item["type"] == "extra_forbidden"
                else item["msg"]
            )
            for item in error.errors()
        ]
        raise SurveyError(f"{path}: {'; '.join(causes)}") from error
