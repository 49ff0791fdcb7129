"""These are the options that several commands share.

`survey status` imports this module, so it must import nothing that is slow.
"""

import math
from pathlib import Path
from typing import Any

import click

BACKENDS = ("tensorrt", "cuda", "openvino", "cpu")
EXISTING = click.Path(exists=True, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


class Between(click.FloatRange):
    """A range of numbers that refuses NaN, which click's own range accepts."""

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail("it is not a number", param, ctx)
        return number


def default_folder(demo: bool = False) -> Path:
    """Return the survey folder that is used without `--data`."""
    return Path.home() / ("survey-demo" if demo else "survey-data")


data = click.option(
    "--data",
    type=FOLDER,
    envvar="SURVEY_DATA",
    help="The survey folder.  [default: ~/survey-data]",
)
as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object per line."
)
model = click.option(
    "--model",
    type=EXISTING,
    help="A model file.  [default: the folder's, or the built-in finder]",
)
area = click.option(
    "--area-m2", type=Between(1e-4, 1e6), help="The ground that each photo covers."
)
threshold = click.option(
    "--threshold",
    type=Between(0, 1),
    help="One score threshold, in place of the model's.",
)
backend = click.option(
    "--backend",
    type=click.Choice(("auto", *BACKENDS)),
    default="auto",
    show_default=True,
)
draw = click.option(
    "--draw",
    type=click.Path(path_type=Path),
    help="Write photos with their boxes to this folder, or one to this .jpg.",
)
