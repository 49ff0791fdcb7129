"""An error that the user can mend ends a command with a message, not a traceback."""

import io
import sqlite3
import sys
from typing import Any

import click

from survey.errors import DamagedDatabase, SurveyError
from survey.records.database import is_damage


class Text(click.types.StringParamType):
    """Text that can be stored, which a byte in a foreign encoding cannot."""

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> Any:
        text = super().convert(value, param, ctx)
        try:
            text.encode()
        except UnicodeEncodeError:
            self.fail(
                f"{click.format_filename(text)} is not valid UTF-8; "
                "set the terminal, or save the script, to UTF-8",
                param,
                ctx,
            )
        return text


def _require_storable_text(command: click.Command) -> None:
    """Give the type `Text` to every plain parameter of a command and its subcommands.

    A parameter that may be a path, which can hold any byte, is `click.UNPROCESSED`.
    """
    for parameter in command.params:
        if parameter.type is click.STRING:
            parameter.type = Text()
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            _require_storable_text(subcommand)


class PlainErrors(click.Group):
    """The command group of `survey`, `survey-train` and `survey-export`."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            _require_storable_text(command)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
            # A file's name may hold bytes that the terminal's encoding lacks.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # click ends quietly when the output is piped into `head` or the like.
            raise
        except MemoryError as error:
            raise click.ClickException(
                "there is too little memory; close other programs, and try again"
            ) from error
        except (SurveyError, OSError, sqlite3.Error) as error:
            if is_damage(error):
                damage = DamagedDatabase(f"the survey's database is damaged: {error}")
                raise click.ClickException(str(damage)) from error
            raise click.ClickException(str(error)) from error
