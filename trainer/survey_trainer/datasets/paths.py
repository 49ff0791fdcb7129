"""This module compares paths that were written on another machine.

Such paths may differ in case, in the direction of their slashes, and in how accents
are encoded. Each `_key` function returns a value that is equal despite all that.
"""

import unicodedata
from pathlib import Path, PureWindowsPath

Parts = tuple[str, ...]

MAX_PATH_CHARACTERS = 4096
MAX_TAIL_PARTS = 8


def parts_key(path: str) -> Parts:
    """Return a path's folder and file names, normalised for comparison."""
    text = unicodedata.normalize("NFC", path[-MAX_PATH_CHARACTERS:]).casefold()
    parts = text.replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".", ".."))


def stem_key(name: str) -> str:
    """Return a file's name without folders or suffix, normalised for comparison."""
    stem = PureWindowsPath(name[-MAX_PATH_CHARACTERS:]).stem
    return unicodedata.normalize("NFC", stem).casefold()


def photo_key(path: str) -> Parts:
    """Return the same as `parts_key`, but without the file's suffix."""
    return (*parts_key(path)[:-1], stem_key(path))


def tails(parts: Parts) -> list[Parts]:
    """Return the endings of a path, longest first.

    When a dataset has been moved, only the ends of the paths in it are still right.
    """
    first = max(0, len(parts) - MAX_TAIL_PARTS)
    return [parts[start:] for start in range(first, len(parts))]


def folder_similarity(path: Path, target: Path) -> tuple[int, int]:
    """Rank a path by the folder names it shares with `target`. Higher is closer.

    Of two paths that share as many, the one with fewer other folders ranks higher.
    """
    folders = set(parts_key(str(path))[:-1])
    target_folders = set(parts_key(str(target))[:-1])
    return len(folders & target_folders), -len(folders - target_folders)
