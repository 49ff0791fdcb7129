"""Reading text, JSON and XML files in the usual encodings, within limits on size."""

import json
import math
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.parsers import expat

from survey.errors import SurveyError

MAX_TEXT_BYTES = 50_000_000
MAX_XML_DEPTH = 100
MAX_XML_ELEMENTS = 5_000_000


def require_small(path: Path, limit: int = MAX_TEXT_BYTES) -> Path:
    """Return the path, or raise an error if the file has more than `limit` bytes."""
    if path.stat().st_size > limit:
        raise SurveyError(
            f"{path} is over the limit of {limit / 10**6:g} MB for this kind of file"
        )
    return path


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Read a file that is in UTF-8, UTF-16 or Windows-1252."""
    data = require_small(path, limit).read_bytes()
    # Valid UTF-8 is UTF-8, though a short file may look likelier in Windows-1252.
    with suppress(UnicodeDecodeError):
        return data.decode("utf-8-sig")

    from charset_normalizer import from_bytes

    # The threshold on how odd the text may look is lifted, because a short file with
    # many accents would fail it.
    match = from_bytes(
        data, cp_isolation=["utf_16", "cp1252"], threshold=math.inf
    ).best()
    if match is None:
        raise SurveyError(f"{path} is not text; save it as UTF-8")
    return str(match)


def read_json(path: Path, limit: int = MAX_TEXT_BYTES) -> Any:
    """Read a JSON file in any of the encodings that `read_text` accepts."""
    try:
        return json.loads(read_text(path, limit))
    except RecursionError:
        raise SurveyError(f"{path} is nested too deeply") from None
    except ValueError as error:
        raise SurveyError(f"{path} is not JSON: {error}") from error


def require_modest_xml(path: Path, xml: str | bytes) -> None:
    """Refuse XML that is too deep or too long, or that declares entities.

    The document is checked without building its tree, which can take fifty times
    the document's size in memory.
    """
    depth = 0
    elements = 0

    def on_start(*_: object) -> None:
        nonlocal depth, elements
        depth += 1
        elements += 1
        if depth > MAX_XML_DEPTH:
            raise SurveyError(f"{path} is nested too deeply")
        if elements > MAX_XML_ELEMENTS:
            raise SurveyError(
                f"{path} is over the limit of {MAX_XML_ELEMENTS:,} XML elements"
            )

    def on_end(_: str) -> None:
        nonlocal depth
        depth -= 1

    def on_entity(*_: object) -> None:
        raise SurveyError(
            f"{path}: Entities are not read; write their text out in full"
        )

    parser = expat.ParserCreate()
    parser.StartElementHandler = on_start
    parser.EndElementHandler = on_end
    parser.EntityDeclHandler = on_entity
    parser.Parse(xml, True)
