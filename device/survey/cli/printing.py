"""These functions print messages and tables.

Text from users is always shown as text, never read as markup or terminal codes.
"""

import json
from collections.abc import Iterable, Mapping, Sequence

import click

from survey.names import printable

PIPE_WIDTH = 200
"""A table that does not go to a terminal may be this many characters wide."""


def say(message: object, colour: str | None = None) -> None:
    """Print progress or a notice on standard error."""
    click.secho(printable(message), err=True, fg=colour)


def print_json_lines(records: Iterable[Mapping[str, object]]) -> None:
    """Print each record as one line of JSON."""
    click.echo("".join(json.dumps(record) + "\n" for record in records), nl=False)


def print_records(records: Sequence[Mapping[str, object]], as_json: bool) -> None:
    """Print records as JSON lines, or as a table without its empty columns."""
    if as_json:
        print_json_lines(records)
        return
    if not records:
        say("There are none.")
        return
    keys = []
    for key in records[0]:
        if any(record[key] not in (None, "") for record in records):
            keys.append(key)
    header = [key.replace("_", " ").capitalize() for key in keys]
    rows = [[record[key] for key in keys] for record in records]
    print_table(header, rows, text_columns=len(keys))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1
) -> None:
    """Print a table. The first `text_columns` align left, and the others right."""
    # rich is slow to import, and output in JSON does not need it.
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [
        Column(name, justify="left" if i < text_columns else "right")
        for i, name in enumerate(header)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else printable(cell) for cell in row))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = PIPE_WIDTH
    console.print(table)
