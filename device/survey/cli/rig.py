"""This module defines `survey rig`, which changes the settings in `survey.toml`."""

import json
import re
from pathlib import Path

import click

from survey.cli import options
from survey.cli.records import open_survey
from survey.rig.quadrat import quadrat_setting
from survey.rig.settings import change_settings, load_settings

TEXT_SETTINGS = ("name", "observer")
"""These settings are kept as they are typed, even if they look like a number."""


@click.group()
def rig() -> None:
    """Set what is the same for every shot of this rig."""


@rig.command("set")
@click.argument("name")
@click.argument("value", required=False)
@options.data
def set_setting(name: str, value: str | None, data: Path | None) -> None:
    """Set NAME to VALUE, or with no VALUE, back to its default."""
    folder = open_survey(data, create=True).folder
    change_settings(folder, {name: _parse_value(name, value)})


def _parse_value(name: str, text: str | None) -> object:
    """Read a value as JSON, with a decimal comma allowed, or else as plain text."""
    if not text or name.lower() in TEXT_SETTINGS:
        return text
    with_decimal_point = re.sub(r"^(\d+),(\d+)$", r"\1.\2", text)
    try:
        return json.loads(with_decimal_point)
    except ValueError:
        return text


@rig.command()
@options.data
def show(data: Path | None) -> None:
    """Print the settings in force, as JSON."""
    settings = load_settings(data or options.default_folder())
    click.echo(settings.model_dump_json(indent=1))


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
    """Set the quadrat from its four inner CORNERS, X Y each, in pixels of a PHOTO from
    this rig."""
    setting = quadrat_setting(photo, corners, area_m2)
    change_settings(open_survey(data, create=True).folder, {"quadrat": setting})
    click.echo(
        "The quadrat is set: only flowers centred inside it count, "
        f"over {area_m2:g} m²."
    )
