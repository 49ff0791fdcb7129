"""This package defines the `survey-export` command, with a module for each subcommand.

A module is imported only when its subcommand runs, so torch loads only for those
that need it.
"""

import click

from survey.cli.lazy_group import LazyCommand, LazyGroup

SUMMARIES = {
    "onnx": "Write a model file, if it passes the parity gate.",
    "parity": "Check that a model file counts as its checkpoint does.",
    "tensorrt": "Build and check a model's TensorRT engines on this device.",
}
COMMANDS = [LazyCommand(name, name, text, __name__) for name, text in SUMMARIES.items()]


@click.group(cls=LazyGroup, commands=COMMANDS)
def main() -> None:
    """Convert a checkpoint into a model file for the rigs, and check that it counts
    the same."""
