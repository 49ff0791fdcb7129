"""This package defines the `survey-train` command, with a module for each subcommand.

A module is imported only when its subcommand runs, so torch loads only for those
that need it.
"""

import click

from survey.cli.lazy_group import LazyCommand, LazyGroup

SUMMARIES = {
    "audit": "Describe datasets, and list what breaks the labelling rules.",
    "balance": "Choose tiles with the same number of boxes for each species.",
    "convert": "Write datasets as Pascal VOC or COCO.",
    "evaluate": "Score a model on photos that it has not seen.",
    "finder": "Train a finder of any flower.",
    "fit": "Train a model, and choose its thresholds.",
    "render": "Render labelled meadows of the demo's five flowers.",
    "tile": "Cut photos into the paper's smart tiles.",
}
COMMANDS = [LazyCommand(name, name, text, __name__) for name, text in SUMMARIES.items()]


@click.group(cls=LazyGroup, commands=COMMANDS)
def main() -> None:
    """Prepare labelled photos, train a model on them, and score it."""
