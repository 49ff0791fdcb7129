"""`survey`: parses, calls, prints. Commands import what they need when they run, so that each starts fast."""

import click

from survey.cli import capture, count, status
from survey.cli.errors import PlainErrors


@click.group(cls=PlainErrors, commands=[capture.capture, count.count, status.status])
@click.version_option(package_name="wildflower-survey")
def main() -> None:
    """Count wildflowers in top-view photos, and keep the records of a survey."""
