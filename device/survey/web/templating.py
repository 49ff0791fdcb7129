"""Rendering the pages' templates, which may use the HTML report's macros."""

from functools import cache
from typing import Any

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse

from survey.records.status import count_conflicts
from survey.reports.templating import environment


@cache
def _templates() -> jinja2.Environment:
    return environment(jinja2.PackageLoader("survey.web"))


def page(request: Request, template: str, **values: Any) -> HTMLResponse:
    """Render a template with `values`, and with the values that every page needs."""
    shared = {
        "conflict_count": count_conflicts(request.app.state.survey.db),
        "path": request.url.path,
        "has_field_screen": request.app.state.has_field_screen,
    }
    return HTMLResponse(_templates().get_template(template).render(**shared, **values))
