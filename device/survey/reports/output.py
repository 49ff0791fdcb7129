"""Choosing a report's format and files from a path, and writing the files."""

import io
import zipfile
from pathlib import Path

from survey.durable import write_durably
from survey.errors import SurveyError
from survey.records.status import is_survey
from survey.reports.formats import FORMATS

_SUFFIX_ALIASES = {".htm": ".html", ".json": ".geojson"}
_REPORT_SUFFIXES = {kind.suffix for kind in FORMATS.values()}


def format_for(path: Path) -> str:
    """Return the name of the one format that a file's suffix stands for."""
    suffix = path.suffix.lower()
    suffix = _SUFFIX_ALIASES.get(suffix, suffix)
    fitting = [name for name, kind in FORMATS.items() if kind.suffix == suffix]
    if len(fitting) != 1:
        choices = "|".join(fitting or FORMATS)
        raise SurveyError(
            f"the name {path.name} does not tell the format; give --format {choices}"
        )
    return fitting[0]


def require_harmless(path: Path) -> None:
    """Refuse a path at which a report would replace something that a survey keeps.

    A report may lie in a survey folder, and may replace an earlier report there.
    """
    if path.exists() and not path.is_file():
        raise SurveyError(
            f"{path} is not a plain file; leave out -o to print the report"
        )
    # If the path is a symbolic link, both its target and the link itself are checked.
    for target in (path.resolve(), path.parent.resolve() / path.name):
        for folder in filter(is_survey, target.parents):
            if _belongs_to_survey(target.relative_to(folder)):
                raise SurveyError(
                    f"{path} belongs to the survey in {folder}; "
                    "write the report elsewhere"
                )
            if target.exists() and target.suffix.lower() not in _REPORT_SUFFIXES:
                raise SurveyError(
                    f"{path} is in the survey folder and is not a report; "
                    "choose another name"
                )


def _belongs_to_survey(relative_path: Path) -> bool:
    name = relative_path.parts[0].casefold()
    is_database_or_hidden = name.startswith(("survey.db", "."))
    return is_database_or_hidden or name in ("photos", "models", "survey.toml")


def write_report(name: str, data: bytes, path: Path) -> list[Path]:
    """Write a report that was rendered in the format `name`, and return its files."""
    files = {path: data}
    if name == "matrix" and path.suffix.lower() != ".zip":
        files = _unzipped_matrix(data, path)
    for target in files:
        require_harmless(target)
    for target, content in files.items():
        write_durably(target, content)
    return list(files)


def _unzipped_matrix(data: bytes, path: Path) -> dict[Path, bytes]:
    """Put the counts at `path`, and the other tables beside it, named after it."""
    files = {}
    with zipfile.ZipFile(io.BytesIO(data)) as tables:
        for table in tables.namelist():
            if table == "counts.csv":
                files[path] = tables.read(table)
            else:
                files[path.with_name(f"{path.stem}-{table}")] = tables.read(table)
    return files
