"""The Jinja environment that the HTML report and the web pages share."""

from pathlib import Path

import jinja2

from survey.analysis import figures
from survey.models.notices import SHORT_NAMES
from survey.reports import maps, season_charts

TEMPLATES = Path(__file__).with_name("templates")


def figure(value: float | None) -> str:
    """Format a number to about three significant digits. None is a dash, never 0."""
    if value is None:
        return "–"
    if isinstance(value, int) or value == 0 or value >= 100:
        return f"{value:,.0f}"
    if value >= 10:
        return f"{value:.1f}"
    if value >= 0.01:
        return f"{value:.2f}"
    return "<0.01"


def environment(*extra_loaders: jinja2.BaseLoader) -> jinja2.Environment:
    """Return an environment with the report's templates and filters."""
    loader = jinja2.ChoiceLoader([*extra_loaders, jinja2.FileSystemLoader(TEMPLATES)])
    templates = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters.update(
        figure=figure,
        season=season_charts.season,
        atlas=maps.atlas,
    )
    templates.globals.update(CONVERSIONS=figures.CONVERSIONS, TRIAL_MODELS=SHORT_NAMES)
    return templates
