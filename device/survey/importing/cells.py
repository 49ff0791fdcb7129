"""Reading a table's cells as text or as numbers, in any locale's notation."""

import dataclasses
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, time
from typing import Any

from survey.names import tidy

MAX_CELL_CHARACTERS = 32_767
MISSING = {"", "na", "n/a", "-", "–", "?", "null", "nan", "unknown", "#n/a"}
"""People and programs write these, in any case, for a value that is not known."""

_FORMULA_ERROR = re.compile(r"#[A-Z/0]{3,}[!?]")
_DECIMAL = re.compile(r"-?\d+(?P<mark>[.,])\d+")
_COULD_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(
    r"""
    -?\d{1,3}
    (?P<separator> [.,\ '’] ) \d{3}              # There is a group of three digits.
    (?: (?P=separator) \d{3} )*                  # More groups use the same separator.
    (?P<decimals> (?!(?P=separator)) [.,]\d+ )?  # Decimals follow another mark.
    """,
    re.VERBOSE,
)
_USUAL_DECIMAL_MARK = {",": ".", ";": ","}
"""This is the decimal mark that goes with each CSV separator."""


@dataclass(frozen=True, slots=True)
class TableRow:
    """One row of a user's table, with its cells by field name."""

    where: str
    """This names the file and the row, for error messages."""
    cells: dict[str, Any]
    decimal_mark: str | None = "."
    """This is None if the file does not show which mark it uses."""
    headings: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """These are the fields' headings as the file has them."""
    sheet: str = ""
    """This is the title of the row's sheet, if the table is spread over several."""
    unread: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """These are the filled cells of the columns that are no field, by heading."""

    def text(self, field: str) -> str:
        """Return a cell as tidy text, which is empty if the cell is empty or absent."""
        value = self.cells.get(field)
        if value is None:
            return ""
        if isinstance(value, date | time):
            raise ValueError(
                f"{field} is the date {value}; "
                "format the column as text and type it again"
            )
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        text = str(value)
        if len(text) > MAX_CELL_CHARACTERS:
            raise ValueError(
                f"{field} is over the limit of {MAX_CELL_CHARACTERS:,} characters"
            )
        if _FORMULA_ERROR.fullmatch(text):
            raise ValueError(f"{field} is the error {text}; mend its formula")
        return tidy(text)

    def number(self, field: str, may_be_thousands: bool = True) -> float | None:
        """Return a cell as a number, or None if its value is missing.

        Text such as "1,200" is refused unless its mark is the file's decimal mark.
        With `may_be_thousands` off, as for coordinates, it is always a decimal.
        """
        text = self.text(field).replace("−", "-").removesuffix("°")
        if text.lower() in MISSING:
            return None
        if isinstance(self.cells[field], str):
            separator = _certain_thousands_separator(text)
            if separator:
                text = text.replace(separator, "")
            elif may_be_thousands:
                self._require_unambiguous(field, text)
        try:
            number = float(text.replace(",", "."))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise ValueError(f"{field} {text!r} is not a decimal number")
        return number

    def _require_unambiguous(self, field: str, text: str) -> None:
        if not _COULD_BE_THOUSANDS.fullmatch(text):
            return
        mark = text[-4]
        if mark != self.decimal_mark:
            raise ValueError(
                f"{field} {text} could be a decimal or thousands; "
                f"write {text}0 or {text.replace(mark, '')}"
            )


def _certain_thousands_separator(text: str) -> str | None:
    """Return a number's thousands separator, if it cannot be a decimal mark."""
    grouped = _GROUPED.fullmatch(text)
    if grouped and (grouped["decimals"] or grouped["separator"] not in ".,"):
        return grouped["separator"]
    return None


def decimal_mark_of(cells: Iterable[object], separator: str) -> str | None:
    """Return the decimal mark that a table's unambiguous numbers use.

    If they use both marks, the result is None. If there are no such numbers, it is
    the mark that usually goes with the table's separator.
    """
    marks = set()
    for cell in cells:
        if isinstance(cell, str):
            text = cell.strip()
            decimal = _DECIMAL.fullmatch(text)
            if decimal and not _COULD_BE_THOUSANDS.fullmatch(text):
                marks.add(decimal["mark"])
    if not marks:
        return _USUAL_DECIMAL_MARK.get(separator)
    if len(marks) == 1:
        return marks.pop()
    return None
