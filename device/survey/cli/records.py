"""These functions turn a command's options into a survey and a scope of its frames."""

import functools
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from survey.cli.options import default_folder
from survey.records.folder import SurveyFolder
from survey.records.queries import Scope

DAY = click.DateTime(["%Y-%m-%d"])


def open_survey(data: Path | None, create: bool = False) -> SurveyFolder:
    """Open the survey that `--data` names, or else the default one."""
    return SurveyFolder(data or default_folder(), create)


def scope_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that choose frames, and pass them on as one `scope`."""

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
        **other_options: Any,
    ) -> None:
        if since and until and since > until:
            raise click.UsageError("--from is after --to")
        first_day = since.date() if since else None
        last_day = until.date() if until else None
        command(scope=Scope(site, plot, first_day, last_day), **other_options)

    return with_scope
