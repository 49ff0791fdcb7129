"""These functions clean up text, and decide when two spellings are one name."""

import re
import unicodedata

OTHER_FLOWER = "other flower"
"""The class of flowers too rare to learn. It is left out of richness and diversity."""
UNKNOWN_FLOWER = "unknown flower"
"""A flower that the model or a reviewer cannot name. It is not a species either."""
UNNAMED = (OTHER_FLOWER, UNKNOWN_FLOWER)
"""These classes count as flowers, but not as species."""

# Pasted text brings along terminal colour codes, control codes, soft hyphens,
# zero-width spaces and byte-order marks. JSON can also hold lone surrogates, which
# cannot be encoded as UTF-8.
_INVISIBLE = re.compile(
    r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\xad\u200b\ufeff\ud800-\udfff]"
)


def printable(value: object) -> str:
    """Return the value as one line of text that is safe in a terminal or in XML.

    Each character that cannot be printed, such as a newline, becomes a space.
    """
    text = str(value)
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def tidy(name: str) -> str:
    """Return the name in NFC form, without invisible characters or extra spaces."""
    name = _INVISIBLE.sub("", name)
    return " ".join(unicodedata.normalize("NFC", name).split())


def place_key(name: str) -> str:
    """Return the key by which sites or plots are compared, whatever their case."""
    return tidy(name).casefold()


def species_name(label: str) -> str:
    """Return the species that a label names.

    The Eindhoven Wildflower Dataset marks aggregates with an asterisk, which is
    not part of the name.
    """
    return tidy(label.replace("*", " "))


def species_key(label: str) -> str:
    """Return the key by which species are compared, whatever their case or spacing."""
    return species_name(label).casefold().replace(" ", "").replace("_", "")
