"""`survey-export tensorrt` builds engines on a rig, which has no torch."""

from pathlib import Path

import click

from survey.cli import options
from survey.cli.options import EXISTING
from survey_export.engines import build_engines


@click.command()
@click.argument("model", type=EXISTING, required=False)
@click.option(
    "--photo",
    type=EXISTING,
    help="A photo from this rig, so that the engine for its size is built now.",
)
@options.area
def tensorrt(model: Path | None, photo: Path | None, area_m2: float | None) -> None:
    """Build MODEL's TensorRT engines on this device, and check them against its
    reference detections."""
    build_engines(model, photo, area_m2)
    click.echo(
        "The engines are built and cached, and reproduce the model's reference "
        "detections."
    )
