"""This package defines the `survey` command and its subcommands."""

import click

from survey.cli import (
    capture,
    count,
    edit,
    health,
    lists,
    model,
    recount,
    report,
    rig,
    serve,
    status,
    sync,
)
from survey.cli.errors import PlainErrors

COMMANDS = [
    capture.capture,
    count.count,
    status.status,
    health.doctor,
    health.check,
    lists.plots,
    lists.species,
    edit.frames,
    edit.edit,
    model.model,
    rig.rig,
    report.report,
    recount.recount,
    sync.sync,
    sync.free,
    sync.backup,
    serve.serve,
    serve.hub,
]


@click.group(cls=PlainErrors, commands=COMMANDS)
@click.version_option(package_name="wildflower-survey")
def main() -> None:
    """Count wildflowers in top-view photos, and keep the records of a survey."""
