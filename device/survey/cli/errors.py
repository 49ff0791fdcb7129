"""How all three commands end on an error that the user can mend: a message, not a traceback."""

import sqlite3
from typing import Any

import click

from survey.errors import SurveyError


class PlainErrors(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (SurveyError, OSError, sqlite3.Error) as error:
            raise click.ClickException(str(error)) from error
