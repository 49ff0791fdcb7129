"""The report formats by name, and the function that renders any of them."""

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
    """How a file in a report format is named and served."""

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
    on_notice: Callable[[str], None] = lambda notice: None,
) -> bytes:
    """Return the report of a scope in the format `name`.

    `on_notice` is called with each thing that the report's reader should know. Only
    the Darwin Core Archive needs a `publication`.
    """
    if name not in FORMATS:
        raise SurveyError(
            f"there is no format {name}; choose from {', '.join(FORMATS)}"
        )
    results = read_results(survey, scope)
    for notice in notices(results):
        on_notice(notice)
    if name == "dwca":
        return _zipped(archive_files(results, publication or Publication(), on_notice))
    if name == "matrix":
        return _zipped(matrix_tables(results))
    writers = {"csv": long_csv, "xlsx": workbook, "geojson": geojson, "html": page}
    return writers[name](results)


def _zipped(files: Mapping[str, bytes]) -> bytes:
    """Zip files without their times, so that the same contents give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16  # These are Unix permissions.
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
