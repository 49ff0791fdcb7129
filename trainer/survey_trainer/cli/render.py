"""`survey-train render` draws labelled meadows for trying the trainer."""

from pathlib import Path

import click

from survey.cli import options
from survey.cli.printing import say
from survey_trainer.cli import shared
from survey_trainer.datasets.meadows import render_demo_meadows


@click.command()
@click.argument("folder", type=options.FOLDER)
@click.option("--photos", type=click.IntRange(2), default=13, show_default=True)
@shared.seed
def render(folder: Path, photos: int, seed: int) -> None:
    """Render labelled 30-megapixel meadows of the demo's five flowers into FOLDER."""
    render_demo_meadows(folder, photos, seed)
    say(f"Wrote {photos} meadows to {folder}")
