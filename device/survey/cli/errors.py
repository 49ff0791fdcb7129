"""An error that the user can mend ends a command with a message, not a traceback."""

import sqlite3
from typing import Any

import click

from survey.errors import SurveyError


class PlainErrors(click.Group):
    """The command group of `survey`, `survey-train` and `survey-export`."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # click ends quietly when the output is piped into `head` or the like.
            raise
        except (SurveyError, OSError, sqlite3.Error) as error:
            raise click.ClickException(str(error)) from error
