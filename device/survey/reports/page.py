"""The HTML report: one self-contained page."""

import base64
import io
from collections.abc import Iterator

from survey.analysis import rows
from survey.analysis.summary import summary_of
from survey.analysis.visits import Results, Visit
from survey.errors import NotAssessed
from survey.imaging.drawing import draw_flowers
from survey.imaging.photo import Photo
from survey.reports.templating import environment

SAMPLE_PHOTOS = 6
SAMPLE_PHOTO_PX = 1000


def page(results: Results) -> bytes:
    """Write the results as HTML."""
    summary = summary_of(results)
    template = environment().get_template("report.html")
    html = template.render(
        summary=summary,
        total=rows.pool_record(summary, summary.total),
        photos=list(_sample_photos(results)),
    )
    return html.encode()


def _sample_photos(results: Results) -> Iterator[tuple[Visit, dict[str, int], str]]:
    """Yield the visit, the counts and a base64 JPEG of each sample photo.

    The photos are drawn anew, so they carry no metadata.
    """
    survey = results.survey
    for visit, frame_id in _sample_frames(results):
        state = survey.existing(frame_id)
        caption = " ".join(visit.notices)
        try:
            photo = Photo.open(survey.photo_of(state))
            image = draw_flowers(photo, state.flowers, SAMPLE_PHOTO_PX, caption)
        except NotAssessed:
            continue
        jpeg = io.BytesIO()
        image.save(jpeg, "JPEG", quality=80)
        yield visit, state.counts, base64.b64encode(jpeg.getvalue()).decode()


def _sample_frames(results: Results) -> list[tuple[Visit, str]]:
    """Choose frames, evenly spread over the visits that have a photo in this folder."""
    candidates = []
    for visit in results.visits:
        for frame in visit.counted:
            if results.survey.photo_path(frame.id, frame.suffix).exists():
                candidates.append((visit, frame.id))
                break
    if not candidates:
        return []
    # The list is cut into equal parts, and the middle of each part is taken.
    middles = {
        len(candidates) * (2 * part + 1) // (2 * SAMPLE_PHOTOS)
        for part in range(SAMPLE_PHOTOS)
    }
    return [candidates[index] for index in sorted(middles)]
