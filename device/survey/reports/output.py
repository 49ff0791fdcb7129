"""Choosing a report's format and files, and writing them."""

import io
import zipfile
from pathlib import Path

from survey.durable import write_durably
from survey.errors import SurveyError
from survey.records.status import is_survey
from survey.reports.formats import FORMATS


def format_for(path: Path) -> str:
    suffix = {".htm": ".html", ".json": ".geojson"}.get(
        path.suffix.lower(), path.suffix.lower()
    )
    fitting = [name for name, kind in FORMATS.items() if kind.suffix == suffix]
    if len(fitting) != 1:
        raise SurveyError(
            f"the name {path.name} does not tell the format; give --format {'|'.join(fitting or FORMATS)}"
        )
    return fitting[0]


def require_harmless(path: Path) -> None:
    """A report may lie in a survey folder, but not in place of anything that a survey keeps."""
    if path.exists() and not path.is_file():
        raise SurveyError(
            f"{path} is not a plain file; leave out -o to print the report"
        )
    for target in (path.resolve(), path.parent.resolve() / path.name):
        for folder in filter(is_survey, target.parents):
            top = target.relative_to(folder).parts[0].casefold()
            is_report = target.suffix.lower() in {
                kind.suffix for kind in FORMATS.values()
            }
            if (
                top in ("photos", "models")
                or top.startswith(("survey.db", "."))
                or top == "survey.toml"
            ):
                raise SurveyError(
                    f"{path} belongs to the survey in {folder}; write the report elsewhere"
                )
            if target.exists() and not is_report:
                raise SurveyError(
                    f"{path} is in the survey folder and is not a report; choose another name"
                )


def write_report(name: str, data: bytes, path: Path) -> list[Path]:
    """A matrix goes side by side unless `path` is a zip: the counts in `path`, and the others named after it."""
    files = {path: data}
    if name == "matrix" and path.suffix.lower() != ".zip":
        with zipfile.ZipFile(io.BytesIO(data)) as tables:
            files = {
                path
                if table == "counts.csv"
                else path.with_name(f"{path.stem}-{table}"): tables.read(table)
                for table in tables.namelist()
            }
    for target in files:
        require_harmless(target)
    for target, content in files.items():
        write_durably(target, content)
    return list(files)
