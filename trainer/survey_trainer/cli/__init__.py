"""This package defines the `survey-train` command and its subcommands."""

import click

from survey.cli.errors import PlainErrors
from survey_trainer.cli import data, model


@click.group(
    cls=PlainErrors,
    commands=[
        data.audit,
        data.tile,
        data.balance,
        data.convert,
        data.render,
        model.fit,
        model.finder,
        model.evaluate,
    ],
)
def main() -> None:
    """Prepare labelled photos, train a model on them, and score it."""
