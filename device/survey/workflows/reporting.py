"""This module writes a report to a file, for `survey report` and `Survey.report`."""

from collections.abc import Callable
from pathlib import Path

from survey.records.folder import SurveyFolder
from survey.records.queries import Scope
from survey.reports.formats import render
from survey.reports.output import format_for, require_harmless, write_report
from survey.reports.publication import Publication


def choose_format(path: Path, format_name: str | None) -> str:
    """Check that a report may be written to a path, and return its format's name.

    Unless the format is named, it follows from the path's suffix.
    """
    require_harmless(path)
    return format_name or format_for(path)


def save_report(
    survey: SurveyFolder,
    scope: Scope,
    path: Path,
    format_name: str,
    publication: Publication | None,
    on_notice: Callable[[str], None],
) -> list[Path]:
    """Write a report, and return its files. The matrix format has several."""
    content = render(format_name, survey, scope, publication, on_notice)
    return write_report(format_name, content, path)
