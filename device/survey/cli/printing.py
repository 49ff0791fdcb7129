"""Tables for people. Users' text is shown as text, never read as markup or terminal codes."""

import json
from collections.abc import Iterable, Mapping, Sequence

import click


def plain(value: object) -> str:
    return "".join(
        character if character.isprintable() else " " for character in str(value)
    )


def say(message: object, colour: str | None = None) -> None:
    """Progress and notices, which go to standard error."""
    click.secho(plain(message), err=True, fg=colour)


def print_records(records: Sequence[Mapping[str, object]], as_json: bool) -> None:
    """As JSON lines, or as a table of the columns that hold anything."""
    if as_json:
        click.echo("".join(json.dumps(record) + "\n" for record in records), nl=False)
    elif records:
        keys = [
            key
            for key in records[0]
            if any(record[key] not in (None, "") for record in records)
        ]
        header = [key.replace("_", " ").capitalize() for key in keys]
        print_table(
            header, ([record[key] for key in keys] for record in records), len(keys)
        )
    else:
        say("There are none.")


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1
) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [
        Column(name, justify="left" if i < text_columns else "right")
        for i, name in enumerate(header)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else plain(cell) for cell in row))
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table)
