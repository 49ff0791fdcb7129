"""This module defines `survey model`."""

import json
from pathlib import Path

import click

from survey.cli import options
from survey.cli.records import open_survey
from survey.models.backends import load_model
from survey.models.file import ModelFile
from survey.names import printable
from survey.workflows.models import choose_model_file


@click.group()
def model() -> None:
    """Install a model, or show the one in use."""


@model.command()
@click.argument("file", type=options.EXISTING)
@options.data
@options.backend
def install(file: Path, data: Path | None, backend: str) -> None:
    """Make FILE the survey's model, if it passes its self-test. On a hub, sync then
    brings it to the rigs."""
    model_file = ModelFile.load(file)
    # Loading runs the self-test.
    load_model(model_file, backend)
    open_survey(data, create=True).install_model(model_file)
    click.echo(
        f"Installed {printable(model_file.card.name)}. "
        "`survey recount` applies it to the photos already logged."
    )


@model.command()
@click.argument("file", type=options.EXISTING, required=False)
@options.data
@options.as_json
def show(file: Path | None, data: Path | None, as_json: bool) -> None:
    """Describe FILE, or the model in use."""
    model_file = choose_model_file(file, data or options.default_folder())
    card = model_file.card.model_dump(
        exclude={"photos": True, "rescoring": {"by_fortnight", "by_habitat"}}
    )
    fields = {"id": model_file.id, **card}
    if as_json:
        click.echo(json.dumps(fields))
        return
    for name, value in fields.items():
        click.echo(printable(f"{name:23} {_as_text(value)}"))
    if model_file.card.notice:
        click.echo(model_file.card.notice)


def _as_text(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_as_text(part)}" for name, part in value.items())
    if isinstance(value, tuple):
        return ", ".join(map(_as_text, value))
    if isinstance(value, float):
        return f"{round(value, 3):,.10g}"
    return str(value)
