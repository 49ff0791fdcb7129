"""The report formats, by name."""

import io
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from survey.analysis.notices import notices
from survey.analysis.visits import read_results
from survey.errors import SurveyError
from survey.records.folder import SurveyFolder
from survey.records.queries import Scope
from survey.reports.archive import archive_files
from survey.reports.delimited import long_csv, matrix_tables
from survey.reports.geojson import geojson
from survey.reports.page import page
from survey.reports.publication import Publication
from survey.reports.workbook import workbook


@dataclass(frozen=True, slots=True)
class Format:
    suffix: str
    media_type: str


FORMATS = {
    "csv": Format(".csv", "text/csv; charset=utf-8"),
    "matrix": Format(".zip", "application/zip"),
    "xlsx": Format(
        ".xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    ),
    "geojson": Format(".geojson", "application/geo+json"),
    "dwca": Format(".zip", "application/zip"),
    "html": Format(".html", "text/html; charset=utf-8"),
}


def render(
    name: str,
    survey: SurveyFolder,
    scope: Scope,
    publication: Publication | None = None,
    tell: Callable[[str], None] = lambda notice: None,
) -> bytes:
    """`tell` is given what the person who asked for the report should know about it."""
    if name not in FORMATS:
        raise SurveyError(
            f"there is no format {name}; choose from {', '.join(FORMATS)}"
        )
    results = read_results(survey, scope)
    for notice in notices(results):
        tell(notice)
    if name == "dwca":
        return _zipped(archive_files(results, publication or Publication(), tell))
    if name == "matrix":
        return _zipped(matrix_tables(results))
    return {"csv": long_csv, "xlsx": workbook, "geojson": geojson, "html": page}[name](
        results
    )


def _zipped(files: Mapping[str, bytes]) -> bytes:
    """The same contents give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
