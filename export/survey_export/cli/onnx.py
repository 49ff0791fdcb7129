"""`survey-export onnx` turns a checkpoint into a model file."""

from functools import partial
from pathlib import Path

import click

from survey.cli import options
from survey.cli.options import EXISTING
from survey_export.cli.printing import print_parity
from survey_export.workflows import export_model_file


@click.command()
@click.argument("checkpoint", type=EXISTING)
@click.argument("datasets", nargs=-1, type=EXISTING)
@click.option(
    "-o",
    "--out",
    type=options.FILE,
    help="The model file.  [default: model.wfm beside the checkpoint]",
)
@click.option(
    "--reference-photos",
    type=EXISTING,
    help="Labelled photos to cut the self-test tiles from, if the model file must "
    "not show those in DATASETS.",
)
@options.area
@options.as_json
def onnx(
    checkpoint: Path,
    datasets: tuple[Path, ...],
    out: Path | None,
    reference_photos: Path | None,
    area_m2: float | None,
    as_json: bool,
) -> None:
    """Write a model file, if it passes the parity gate on DATASETS (default: the
    run's validation photos)."""
    written = export_model_file(
        checkpoint,
        datasets,
        out=out,
        reference_photos=reference_photos,
        area_m2=area_m2,
        on_parity=partial(print_parity, as_json=as_json),
    )
    megabytes = written.path.stat().st_size / 1e6
    click.echo(
        f"Wrote {written.path} ({megabytes:.1f} MB, id {written.id[:12]}).", err=True
    )
