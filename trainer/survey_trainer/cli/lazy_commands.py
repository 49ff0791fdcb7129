"""This module lets `survey-train` and `survey-export` load their commands on demand."""

from collections.abc import Mapping

from survey.cli.lazy_group import LazyCommand


def lazy_commands(package: str, summaries: Mapping[str, str]) -> list[LazyCommand]:
    """Return a stand-in for each command, which is in `package` under its own name.

    `summaries` maps a command's name to its line in the program's `--help`.
    """
    commands = []
    for name, summary in summaries.items():
        command = LazyCommand(name, name, summary)
        command.module = f"{package}.{name}"  # It would look in `survey.cli`.
        commands.append(command)
    return commands
