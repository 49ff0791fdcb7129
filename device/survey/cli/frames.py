"""This module defines `survey frames`."""

from pathlib import Path

import click

from survey.cli import options
from survey.cli.printing import print_json_lines, print_records, say
from survey.cli.records import open_survey, scope_options
from survey.records.queries import Scope
from survey.workflows.listing import frame_list

TABLE_ROWS = 50
TABLE_COLUMNS = ("site", "plot", "taken", "status", "reason", "left_out", "fcus")


@click.command()
@scope_options
@click.option(
    "--last",
    type=click.IntRange(1),
    help=f"Only so many.  [default: {TABLE_ROWS}; all with --json]",
)
@options.data
@options.as_json
def frames(scope: Scope, last: int | None, data: Path | None, as_json: bool) -> None:
    """List the logged frames."""
    if last is None and not as_json:
        last = TABLE_ROWS
    listed = frame_list(open_survey(data), scope, last)
    if as_json:
        print_json_lines(listed.records)
    else:
        rows = []
        for record in listed.records:
            cells = {column: record[column] for column in TABLE_COLUMNS}
            rows.append({"frame_id": record["frame_id"][:12], **cells})
        print_records(rows, as_json=False)
    if listed.notice:
        say(listed.notice, "yellow")
