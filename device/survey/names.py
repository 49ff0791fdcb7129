"""When two spellings are one name."""

import unicodedata


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def place_key(name: str) -> str:
    """Sites and plots that differ only in case or spacing are the same."""
    return tidy(name).casefold()


def species_name(label: str) -> str:
    """Without the asterisk that the Eindhoven Wildflower Dataset puts in its aggregates."""
    return tidy(label.replace("*", " "))


def species_key(label: str) -> str:
    return species_name(label).casefold().replace(" ", "").replace("_", "")
