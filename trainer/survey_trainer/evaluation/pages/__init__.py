"""The audit and the evaluation as single HTML pages that need nothing else."""

import base64
import io
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image, ImageDraw

from survey.errors import NotAssessed
from survey.geometry import Floats
from survey.imaging.crops import Cropper, CropStyle
from survey.imaging.drawing import reduced
from survey.imaging.photo import Photo
from survey.models.card import TRIAL_NOTICE, ModelCard
from survey_trainer.datasets.model import Finding
from survey_trainer.evaluation.inference import Run

CROPS_PER_KIND = 24
LISTED_PER_KIND = 300
CROP_STYLE = CropStyle(
    side_px=160, colour="magenta", line_px=2, context=1.6, min_box_px=30
)
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True
)


def audit_page(
    figures: dict[str, Any], findings: Sequence[Finding], with_crops: bool
) -> str:
    kinds = defaultdict(list)
    for finding in findings:
        kinds[finding.kind].append(finding)
    wanted = defaultdict(list)
    for finding in (
        finding for found in kinds.values() for finding in found[:CROPS_PER_KIND]
    ):
        if finding.box and with_crops:
            wanted[finding.path].append(finding)
    crops = {
        finding: crop
        for path, found in wanted.items()
        for finding, crop in _crops(path, found).items()
    }
    return _TEMPLATES.get_template("audit.html").render(
        figures=figures, kinds=kinds, crops=crops, listed=LISTED_PER_KIND
    )


def evaluation_page(scores: dict[str, Any], run: Run, card: ModelCard) -> str:
    pictures = []
    for worst in scores["worst_photos"]:
        photo, outcome = run.photos[worst["index"]], run.outcomes[worst["index"]]
        image = reduced(Photo.open(photo.path), 1200)
        scale = image.width / photo.size.width
        _outline(image, outcome.true_boxes * scale, "cyan")
        _outline(image, outcome.found.above(card.thresholds).boxes * scale, "magenta")
        pictures.append(_inline(image.crop(tuple(edge * scale for edge in photo.rect))))
    notice = TRIAL_NOTICE if card.trial_only else ""
    return _TEMPLATES.get_template("evaluation.html").render(
        scores=scores, pictures=pictures, card=card, notice=notice
    )


def _crops(path: Path, findings: Sequence[Finding]) -> dict[Finding, str]:
    try:
        cropper = Cropper(Photo.open(path), CROP_STYLE)
    except NotAssessed:  # It has a finding of its own.
        return {}
    return {
        finding: _inline(cropper.outlined_crop(finding.box))
        for finding in findings
        if finding.box
    }


def _outline(image: Image.Image, boxes: Floats, colour: str) -> None:
    for box in boxes.tolist():
        ImageDraw.Draw(image).rectangle(box, outline=colour, width=2)


def _inline(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
