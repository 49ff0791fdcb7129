"""This command group imports a subcommand's module only when that subcommand runs.

A command's module can therefore import what it needs at the top, and `survey status`
still does not wait for numpy or a report writer to load.
"""

from importlib import import_module

import click

from survey.cli.errors import PlainErrors


class LazyCommand(click.Command):
    """A stand-in for the command called `name` in the module `<package>.<module>`.

    `summary` is its line in `survey --help`.
    """

    def __init__(
        self, name: str, module: str, summary: str, package: str = "survey.cli"
    ) -> None:
        super().__init__(name, short_help=summary)
        self.module = f"{package}.{module}"
        self.attribute = name

    def load(self) -> click.Command:
        return getattr(import_module(self.module), self.attribute)


class LazyGroup(PlainErrors):
    """A group whose commands may be `LazyCommand` stand-ins."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = super().get_command(ctx, cmd_name)
        if isinstance(command, LazyCommand):
            return command.load()
        return command

    def format_commands(
        self, ctx: click.Context, formatter: click.HelpFormatter
    ) -> None:
        # A plain group lists the stand-ins themselves, so the help imports nothing.
        click.Group(commands=self.commands).format_commands(ctx, formatter)
