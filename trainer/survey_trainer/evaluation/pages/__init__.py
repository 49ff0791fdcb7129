"""This package renders an audit or an evaluation as one self-contained HTML page."""

import base64
import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
from PIL import Image, ImageDraw

from survey.errors import NotAssessed
from survey.geometry import Floats
from survey.imaging.crops import Cropper, CropStyle
from survey.imaging.drawing import reduced
from survey.imaging.photo import Photo
from survey.models.card import ModelCard
from survey_trainer.datasets.model import Finding
from survey_trainer.evaluation.audit import Audit
from survey_trainer.evaluation.inference import Run

CROPS_PER_KIND = 24
LISTED_PER_KIND = 300
PICTURE_PX = 1200
CROP_STYLE = CropStyle(
    side_px=160, colour="magenta", line_px=2, context=1.6, min_box_px=30
)
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True
)


def audit_page(audit: Audit, with_crops: bool) -> str:
    """Render an audit, optionally with crops of the first findings of each kind."""
    kinds = audit.findings_by_kind()
    return _TEMPLATES.get_template("audit.html").render(
        figures=audit.figures,
        kinds=kinds,
        crops=_crops(kinds) if with_crops else {},
        listed=LISTED_PER_KIND,
    )


def evaluation_page(scores: dict[str, Any], run: Run, card: ModelCard) -> str:
    """Render the scores, and the worst photos with their true and predicted boxes."""
    pictures = []
    for worst in scores["worst_photos"]:
        photo = run.photos[worst["index"]]
        outcome = run.outcomes[worst["index"]]
        image = reduced(Photo.open(photo.path), PICTURE_PX)
        scale = image.width / photo.size.width
        predicted_boxes = outcome.found.above(card.thresholds).boxes
        _draw_boxes(image, outcome.true_boxes * scale, "cyan")
        _draw_boxes(image, predicted_boxes * scale, "magenta")
        labelled_part = image.crop(tuple(edge * scale for edge in photo.rect))
        pictures.append(_data_url(labelled_part))
    notice = card.notice
    return _TEMPLATES.get_template("evaluation.html").render(
        scores=scores, pictures=pictures, card=card, notice=notice
    )


def _crops(kinds: Mapping[str, Sequence[Finding]]) -> dict[Finding, str]:
    """Crop the box of the first findings of each kind, decoding each photo once."""
    boxes_by_photo = defaultdict(list)
    for findings in kinds.values():
        for finding in findings[:CROPS_PER_KIND]:
            if finding.box:
                boxes_by_photo[finding.path].append((finding, finding.box))
    crops = {}
    for path, boxes in boxes_by_photo.items():
        try:
            cropper = Cropper(Photo.open(path), CROP_STYLE)
        except NotAssessed:
            # A missing or damaged photo has a finding of its own.
            continue
        for finding, box in boxes:
            crops[finding] = _data_url(cropper.outlined_crop(box))
    return crops


def _draw_boxes(image: Image.Image, boxes: Floats, colour: str) -> None:
    draw = ImageDraw.Draw(image)
    for box in boxes.tolist():
        draw.rectangle(box, outline=colour, width=2)


def _data_url(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
