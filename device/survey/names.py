"""When two spellings are one name."""

import re
import unicodedata

# Control codes, soft hyphens, zero-width spaces and stray byte-order marks, which come along with pasted text;
# and halves of characters, which JSON can hold and nothing can store.
_INVISIBLE = re.compile(
    r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\xad\u200b\ufeff\ud800-\udfff]"
)


def tidy(name: str) -> str:
    name = _INVISIBLE.sub("", name)
    return " ".join(unicodedata.normalize("NFC", name).split())


def place_key(name: str) -> str:
    """Sites and plots that differ only in case or spacing are the same."""
    return tidy(name).casefold()


def species_name(label: str) -> str:
    """Without the asterisk that the Eindhoven Wildflower Dataset puts in its aggregates."""
    return tidy(label.replace("*", " "))


def species_key(label: str) -> str:
    return species_name(label).casefold().replace(" ", "").replace("_", "")
