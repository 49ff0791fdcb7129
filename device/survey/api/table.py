"""This module defines the tables that the Python API returns."""

import html
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas

Row = dict[str, Any]

NOTEBOOK_ROWS = 20


class Table(list[Row]):
    """A list of rows, each a dictionary. None stands for unknown, never for zero.

    Example::

        for visit in s.visits():
            print(visit["plot"], visit["fcus_per_m2"])
        s.visits().to_pandas()
    """

    def __init__(self, rows: Iterable[Row], columns: Sequence[str]) -> None:
        super().__init__(rows)
        self.columns = list(columns)

    def to_pandas(self) -> "pandas.DataFrame":
        """Return the rows as a DataFrame. pandas must be installed."""
        try:
            import pandas
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                "to_pandas() needs pandas: pip install pandas", name="pandas"
            ) from error
        return pandas.DataFrame(list(self), columns=self.columns)

    def _repr_html_(self) -> str:
        """Show the first rows in a notebook."""
        lines = [_html_row("th", self.columns)]
        for row in self[:NOTEBOOK_ROWS]:
            lines.append(_html_row("td", [row[column] for column in self.columns]))
        return f"<table>{''.join(lines)}</table><p>{len(self):,} row(s)</p>"


def _html_row(tag: str, values: Iterable[object]) -> str:
    cells = []
    for value in values:
        text = "" if value is None else html.escape(str(value))
        cells.append(f"<{tag}>{text}</{tag}>")
    return f"<tr>{''.join(cells)}</tr>"
