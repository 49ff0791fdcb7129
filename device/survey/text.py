"""Text files as people save them."""

import math
from pathlib import Path

from survey.errors import SurveyError

MAX_TEXT_BYTES = 50_000_000


def require_small(path: Path, limit: int = MAX_TEXT_BYTES) -> Path:
    if path.stat().st_size > limit:
        raise SurveyError(f"{path} is over the limit of {limit // 10**6:,} MB for this kind of file")
    return path


def read_text(path: Path) -> str:
    from charset_normalizer import from_bytes

    # No threshold on how odd the text may look: a short file with many accents would fail it.
    encodings = ["utf_8", "utf_16", "cp1252"]
    match = from_bytes(require_small(path).read_bytes(), cp_isolation=encodings, threshold=math.inf).best()
    if match is None:
        raise SurveyError(f"{path} is not text; save it as UTF-8")
    return str(match)
