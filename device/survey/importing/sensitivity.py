"""Reading the `sensitive` column, which plot lists and species tables share."""

from survey.importing.cells import MISSING, TableRow

SENSITIVE_HEADINGS = ("sensitive", "sensitivity", "gevoelig", "kwetsbaar", "sensibel")
_YES = {"yes", "y", "true", "1", "x", "ja", "waar", "wahr"}
_NO = {"no", "n", "false", "0", "nee", "nein", "onwaar", "falsch"}
_SENSITIVE = _YES | {"sensitive", "low", "medium", "high", "extreme"}
_NOT_SENSITIVE = _NO | {"none", "not sensitive"}


def is_sensitive(row: TableRow) -> bool | None:
    """Tell whether a row is marked sensitive, or return None if it does not say."""
    text = row.text("sensitive")
    if text.lower() in MISSING:
        return None
    if text.lower() in _SENSITIVE:
        return True
    if text.lower() in _NOT_SENSITIVE:
        return False
    raise ValueError(f"sensitive is {text!r}; write yes or no, or leave it empty")
