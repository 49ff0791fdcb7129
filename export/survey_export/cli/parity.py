"""`survey-export parity` checks a model file against its checkpoint."""

from functools import partial
from pathlib import Path

import click

from survey.cli import options
from survey.cli.options import EXISTING
from survey_export.cli.printing import print_parity
from survey_export.workflows import check_model_file


@click.command()
@click.argument("checkpoint", type=EXISTING)
@click.argument("model", type=EXISTING)
@click.argument("datasets", nargs=-1, type=EXISTING)
@click.option(
    "--backend",
    type=click.Choice(options.BACKENDS),
    help="[default: each precision, on the CPU]",
)
@options.area
@options.as_json
def parity(
    checkpoint: Path,
    model: Path,
    datasets: tuple[Path, ...],
    backend: str | None,
    area_m2: float | None,
    as_json: bool,
) -> None:
    """Count DATASETS with torchvision and with the MODEL file, and fail if they
    differ."""
    check_model_file(
        checkpoint,
        model,
        datasets,
        backend=backend,
        area_m2=area_m2,
        on_parity=partial(print_parity, as_json=as_json),
    )
