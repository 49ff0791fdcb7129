"""`survey rig`: the settings in `survey.toml`."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from survey.cli import options
from survey.errors import SurveyError


@click.group()
def rig() -> None:
    """Set what is the same for every shot of this rig."""


@rig.command("set")
@click.argument("name")
@click.argument("value", required=False)
@options.data
def set_setting(name: str, value: str | None, data: Path | None) -> None:
    """Set NAME to VALUE, or with no VALUE, back to its default."""
    from survey.rig.settings import change_settings

    typed: Any = value
    if value and name.lower() not in ("name", "observer"):
        with suppress(ValueError):
            typed = json.loads(re.sub(r"^(\d+),(\d+)$", r"\1.\2", value))
    change_settings(options.open_survey(data, create=True).folder, {name: typed})


@rig.command()
@options.data
def show(data: Path | None) -> None:
    """Print the settings in force, as JSON."""
    from survey.rig.settings import load_settings

    click.echo(
        load_settings(data or options.default_folder()).model_dump_json(indent=1)
    )


@rig.command()
@click.argument("photo", type=options.EXISTING)
@click.argument("corners", nargs=8, type=float)
@click.option(
    "--area-m2",
    type=options.Between(1e-4, 1e4),
    required=True,
    help="The area inside the quadrat.",
)
@options.data
def quadrat(
    photo: Path, corners: tuple[float, ...], area_m2: float, data: Path | None
) -> None:
    """Set the quadrat from its four inner CORNERS, X Y each, in pixels of a PHOTO from this rig."""
    import numpy as np

    from survey.errors import NotAssessed
    from survey.imaging.photo import Photo
    from survey.rig.settings import change_settings

    try:
        opened = Photo.open(photo)
    except NotAssessed as error:
        raise SurveyError(f"{photo}: {error}") from error
    fractions = np.reshape(corners, (4, 2)) / opened.size
    if not ((fractions >= 0) & (fractions <= 1)).all():
        raise SurveyError(
            f"the corners must lie within {photo}, which is {opened.size.width}×{opened.size.height}"
        )
    aspect = round(opened.stored_size.width / opened.stored_size.height, 4)
    values = {
        "corners": opened.to_stored(fractions).round(5).tolist(),
        "area_m2": area_m2,
        "aspect": aspect,
    }
    change_settings(options.open_survey(data, create=True).folder, {"quadrat": values})
    click.echo(
        f"The quadrat is set: only flowers centred inside it count, over {area_m2:g} m²."
    )
