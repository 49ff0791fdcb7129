"""Text files as people save them, within a size limit."""

import json
import math
from pathlib import Path
from typing import Any
from xml.parsers import expat

from survey.errors import SurveyError

MAX_TEXT_BYTES = 50_000_000
MAX_XML_DEPTH = 100
MAX_XML_ELEMENTS = 5_000_000


def require_small(path: Path, limit: int = MAX_TEXT_BYTES) -> Path:
    if path.stat().st_size > limit:
        raise SurveyError(
            f"{path} is over the limit of {limit / 10**6:g} MB for this kind of file"
        )
    return path


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    from charset_normalizer import from_bytes

    # No threshold on how odd the text may look: a short file with many accents would fail it.
    encodings = ["utf_8", "utf_16", "cp1252"]
    match = from_bytes(
        require_small(path, limit).read_bytes(),
        cp_isolation=encodings,
        threshold=math.inf,
    ).best()
    if match is None:
        raise SurveyError(f"{path} is not text; save it as UTF-8")
    return str(match)


def read_json(path: Path, limit: int = MAX_TEXT_BYTES) -> Any:
    try:
        return json.loads(read_text(path, limit))
    except RecursionError:
        raise SurveyError(f"{path} is nested too deeply") from None
    except ValueError as error:
        raise SurveyError(f"{path} is not JSON: {error}") from error


def require_modest_xml(path: Path, xml: str | bytes) -> None:
    """Looks the document over without building its tree, which can take fifty times its size."""
    depth = elements = 0

    def opened(*_: object) -> None:
        nonlocal depth, elements
        depth, elements = depth + 1, elements + 1
        if depth > MAX_XML_DEPTH:
            raise SurveyError(f"{path} is nested too deeply")
        if elements > MAX_XML_ELEMENTS:
            raise SurveyError(
                f"{path} is over the limit of {MAX_XML_ELEMENTS:,} XML elements"
            )

    def closed(_: str) -> None:
        nonlocal depth
        depth -= 1

    def declared(*_: object) -> None:
        raise SurveyError(
            f"{path}: Entities are not read; write their text out in full"
        )

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler, parser.EntityDeclHandler = (
        opened,
        closed,
        declared,
    )
    parser.Parse(xml, True)
