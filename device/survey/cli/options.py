"""Options that several commands share."""

import functools
import math
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from survey.models.file import ModelFile
    from survey.records.folder import SurveyFolder

BACKENDS = ("tensorrt", "cuda", "openvino", "cpu")
EXISTING = click.Path(exists=True, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


class Between(click.FloatRange):
    """click's own range lets NaN through."""

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> Any:
        number = super().convert(value, param, ctx)
        return (
            self.fail("it is not a number", param, ctx)
            if math.isnan(number)
            else number
        )


DAY = click.DateTime(["%Y-%m-%d"])


def open_survey(data: Path | None, create: bool = False) -> "SurveyFolder":
    from survey.records.folder import SurveyFolder

    return SurveyFolder(data or default_folder(), create)


def model_file(model: Path | None, data: Path | None) -> "ModelFile":
    """The one named, or the survey folder's, or the starter."""
    from survey.models.file import STARTER, ModelFile
    from survey.records.status import is_survey

    use_folder = not model and is_survey(data or default_folder())
    return (
        open_survey(data).model_file()
        if use_folder
        else ModelFile.load(model or STARTER)
    )


def scope(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that choose frames, and passes them on as one `scope`."""

    @click.option("--site", help="Only this site.")
    @click.option("--plot", help="Only this plot.")
    @click.option("--from", "since", type=DAY, help="From this day, YYYY-MM-DD.")
    @click.option("--to", "until", type=DAY, help="Up to and including this day.")
    @functools.wraps(command)
    def with_scope(
        site: str | None,
        plot: str | None,
        since: datetime | None,
        until: datetime | None,
        **rest: Any,
    ) -> None:
        from survey.records.queries import Scope

        if since and until and since > until:
            raise click.UsageError("--from is after --to")
        command(
            scope=Scope(
                site,
                plot,
                since.date() if since else None,
                until.date() if until else None,
            ),
            **rest,
        )

    return with_scope


def default_folder(demo: bool = False) -> Path:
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
    help="A model file.  [default: the folder's, or the starter model]",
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
