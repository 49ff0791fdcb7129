"""This module says in words what a journal row does, for logs and conflicts."""

from survey.records.entries import (
    Box,
    Description,
    Entry,
    FlowerFix,
    Frame,
    KeepLogging,
    Move,
    Retime,
    Review,
    Ruling,
)


def what_it_did(entry: Entry) -> str:
    """Return what a row did to its frame, such as "moved it to Dommel / 7"."""
    match entry:
        case Frame():
            return (
                f"logged it at {entry.site} / {entry.plot} on "
                f"{entry.taken:%Y-%m-%d}, as {entry.area_m2:g} m² ({entry.area_basis})"
            )
        case Move():
            return f"moved it to {entry.site} / {entry.plot}"
        case Retime():
            return f"changed its time to {entry.taken:%Y-%m-%d %H:%M:%S %z}"
        case Ruling():
            return f"marked it {entry.ruling}"
        case FlowerFix():
            return _what_a_fix_did(entry)
        case Review():
            return f"reviewed it, with {len(entry.flowers)} flower(s)"
        case KeepLogging():
            return "chose which of its loggings holds"
    return "undid an edit"


def _what_a_fix_did(fix: FlowerFix) -> str:
    if not fix.species:
        return f"deleted a flower ({where(fix.box)})"
    return f"set a flower to {fix.species} ({where(fix.box)})"


def where(box: Box) -> str:
    """Return the centre and size of a box."""
    left, top, right, bottom = box
    return (
        f"{right - left:.0f} by {bottom - top:.0f} px "
        f"at {(left + right) / 2:.0f}, {(top + bottom) / 2:.0f}"
    )


def detail_value(entry: Description, detail: str) -> str:
    """Return one detail of a site, plot or species as a list would give it."""
    values = list(entry.details()[detail].values())
    if isinstance(values[0], bool):
        return "yes" if values[0] else "no"
    return ", ".join(map(str, values))
