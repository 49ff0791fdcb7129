"""Comparing paths that were written on another machine: in another case, with other slashes or accents."""

import unicodedata
from pathlib import PureWindowsPath

Parts = tuple[str, ...]


def parts_key(path: str) -> Parts:
    parts = (
        unicodedata.normalize("NFC", path[-4096:])
        .casefold()
        .replace("\\", "/")
        .split("/")
    )
    return tuple(part for part in parts if part not in ("", ".", ".."))


def stem_key(name: str) -> str:
    return unicodedata.normalize("NFC", PureWindowsPath(name[-4096:]).stem).casefold()


def photo_key(path: str) -> Parts:
    """Without its suffix."""
    return (*parts_key(path)[:-1], stem_key(path))


def tails(parts: Parts) -> list[Parts]:
    """The longest first. A dataset that has been moved keeps only the ends of its paths."""
    return [parts[start:] for start in range(max(0, len(parts) - 8), len(parts))]
