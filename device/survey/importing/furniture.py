"""This module tells a table's data from the fences, rules and notes around it."""

import logging
import re
from collections.abc import Sequence

from survey.importing.sheets import SheetRow, is_filled

log = logging.getLogger(__name__)

_FENCE = re.compile(r"(```+|~~~+)\w*")
_RULE = re.compile(r"[-=:+|]*[-=]{3}[-=:+| ]*")
_NOTE = re.compile(
    r"[#*] +[^\W\d]|(source|note|bron|opmerking|quelle|anmerkung)\w* *:", re.IGNORECASE
)
MAX_ROWS_NAMED = 20


def data_rows(
    source: str, header: SheetRow, body: Sequence[SheetRow]
) -> list[SheetRow]:
    """Return the rows below a header that hold data, and warn of any other text.

    A table that was pasted from Markdown ends at its closing code fence.
    """
    headings = _texts(header)
    rows = []
    notes = []
    is_past_fence = False
    for row in body:
        texts = _texts(row)
        if len(texts) == 1 and _FENCE.fullmatch(texts[0]):
            is_past_fence = not is_past_fence
        elif texts == headings or all(_RULE.fullmatch(text) for text in texts):
            continue
        elif is_past_fence or (len(headings) > 1 and _is_note(texts)):
            notes.append(str(row.number))
        else:
            rows.append(row)
    if notes:
        listed = ", ".join(notes[:MAX_ROWS_NAMED])
        log.warning(
            "%s: these rows are taken for notes, and not read: %s", source, listed
        )
    return rows


def _texts(row: SheetRow) -> list[str]:
    """Return the start of each filled cell, whatever its case."""
    return [str(cell).strip()[:200].casefold() for cell in row.cells if is_filled(cell)]


def _is_note(texts: Sequence[str]) -> bool:
    return len(texts) == 1 and bool(_NOTE.match(texts[0]))
