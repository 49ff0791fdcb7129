"""The HTML format, and the templates' environment, which the web pages share."""

import base64
import io
from collections.abc import Iterator
from pathlib import Path

import jinja2

from survey.analysis import figures
from survey.analysis.summary import summary_of
from survey.analysis.visits import Results, Visit
from survey.errors import NotAssessed
from survey.imaging.drawing import draw_flowers
from survey.imaging.photo import Photo
from survey.models.card import TRIAL_NOTICE
from survey.reports import charts, rows

TEMPLATES = Path(__file__).with_name("templates")
PHOTOS, PHOTO_PX = 6, 1000


def figure(value: float | None) -> str:
    """About three significant digits. Unknown is a dash, never 0."""
    if value is None:
        return "–"
    if isinstance(value, int) or value == 0 or value >= 100:
        return f"{value:,.0f}"
    return (
        f"{value:.1f}" if value >= 10 else f"{value:.2f}" if value >= 0.01 else "<0.01"
    )


def environment(*extra_loaders: jinja2.BaseLoader) -> jinja2.Environment:
    loader = jinja2.ChoiceLoader([*extra_loaders, jinja2.FileSystemLoader(TEMPLATES)])
    templates = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters.update(
        figure=figure,
        season=charts.season,
        atlas=charts.atlas,
        richness=figures.richness,
        shannon=figures.shannon,
    )
    templates.globals.update(CONVERSIONS=figures.CONVERSIONS, TRIAL_NOTICE=TRIAL_NOTICE)
    return templates


def page(results: Results) -> bytes:
    summary = summary_of(results)
    total, photos = (
        rows.pool_record(summary, summary.total),
        list(_sample_photos(results)),
    )
    return (
        environment()
        .get_template("report.html")
        .render(summary=summary, total=total, photos=photos)
        .encode()
    )


def _sample_photos(results: Results) -> Iterator[tuple[Visit, dict[str, int], str]]:
    """Evenly spread over the visits whose photos are here. They are drawn anew, so they carry no metadata."""
    survey = results.survey
    here = [
        (visit, frame.id)
        for visit in results.visits
        if (
            frame := next(
                (
                    f
                    for f in visit.counted
                    if survey.photo_path(f.id, f.suffix).exists()
                ),
                None,
            )
        )
    ]
    for index in sorted(
        {len(here) * (2 * step + 1) // (2 * PHOTOS) for step in range(PHOTOS) if here}
    ):
        visit, frame_id = here[index]
        state, jpeg = survey.existing(frame_id), io.BytesIO()
        caption = TRIAL_NOTICE if TRIAL_NOTICE in visit.flags else ""
        try:
            image = draw_flowers(
                Photo.open(survey.photo_of(state)), state.flowers, PHOTO_PX, caption
            )
        except NotAssessed:
            continue
        image.save(jpeg, "JPEG", quality=80)
        yield visit, state.counts, base64.b64encode(jpeg.getvalue()).decode()
