"""`survey-train convert` writes datasets as Pascal VOC or COCO."""

from pathlib import Path

import click

from survey.cli import options
from survey.cli.printing import say
from survey_trainer.cli import shared
from survey_trainer.datasets.writer import write_dataset


@click.command()
@shared.datasets
@click.option(
    "--format",
    "label_format",
    type=click.Choice(["voc", "coco"]),
    default="voc",
    show_default=True,
)
@click.option("-o", "--out", type=options.FOLDER, required=True)
@options.area
def convert(
    datasets: tuple[Path, ...], label_format: str, out: Path, area_m2: float | None
) -> None:
    """Write DATASETS, such as a survey's reviewed frames, as VOC or COCO. The photos
    lose their GPS."""
    photos = shared.read_photos(datasets, area_m2)
    write_dataset(photos, out, coco=label_format == "coco")
    say(f"Wrote {len(photos)} photos to {out}")
