"""`survey model`."""

import json
from pathlib import Path

import click

from survey.cli import options
from survey.cli.printing import plain


@click.group()
def model() -> None:
    """Install a model, or show the one in use."""


@model.command()
@click.argument("file", type=options.EXISTING)
@options.data
@options.backend
def install(file: Path, data: Path | None, backend: str) -> None:
    """Make FILE the survey's model, if it passes its self-test. On a hub, sync then brings it to the rigs."""
    from survey.models.backends import load_model
    from survey.models.file import ModelFile

    loaded = load_model(ModelFile.load(file), backend)
    options.open_survey(data, create=True).install_model(loaded.file)
    click.echo(
        plain(
            f"Installed {loaded.file.card.name}. `survey recount` applies it to the photos already logged."
        )
    )


@model.command()
@click.argument("file", type=options.EXISTING, required=False)
@options.data
@options.as_json
def show(file: Path | None, data: Path | None, as_json: bool) -> None:
    """Describe FILE, or the model in use."""
    from survey.models.card import TRIAL_NOTICE

    found = options.model_file(file, data)
    fields = {
        "id": found.id,
        **found.card.model_dump(
            exclude={"photos": True, "rescoring": {"by_fortnight", "by_habitat"}}
        ),
    }
    if as_json:
        click.echo(json.dumps(fields))
    else:
        lines = [f"{name:24}{_shown(value)}" for name, value in fields.items()]
        click.echo(
            "\n".join(map(plain, lines + [TRIAL_NOTICE] * found.card.trial_only))
        )


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_shown(part)}" for name, part in value.items())
    if isinstance(value, tuple):
        return ", ".join(map(_shown, value))
    return f"{round(value, 3):,.10g}" if isinstance(value, float) else str(value)
