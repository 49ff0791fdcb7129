"""`survey-export`: parses, calls, prints. Only the commands that need torch import it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from survey.cli import options
from survey.cli.errors import PlainErrors
from survey.cli.options import EXISTING
from survey.errors import SurveyError

if TYPE_CHECKING:
    from survey_export.parity import Parity


@click.group(cls=PlainErrors)
def main() -> None:
    """Convert a checkpoint into a model file for the rigs, and check that it counts the same."""


@main.command()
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
    help="Labelled photos to cut the self-test tiles from, if the model file must not show those in DATASETS.",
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
    """Write a model file, if it passes the parity gate on DATASETS (default: the run's validation photos)."""
    from survey.durable import write_durably
    from survey.models.backends import load_model
    from survey.models.file import ModelFile
    from survey_export.exporting import build_model, parity_photos
    from survey_trainer.networks.checkpoint import Checkpoint, checkpoint_file

    out = out or checkpoint_file(checkpoint).with_name("model.wfm")
    if out.resolve() == checkpoint_file(checkpoint).resolve():
        raise SurveyError(f"{out} is the checkpoint itself; choose another --out")
    trained = Checkpoint.load(checkpoint)
    photos = parity_photos(checkpoint, datasets, area_m2)
    shown = (
        parity_photos(checkpoint, [reference_photos], area_m2)
        if reference_photos
        else photos
    )
    data, result = build_model(trained, photos, shown, out)
    _report(result, as_json)
    model = load_model(ModelFile.parse(data, out), "cpu").file
    write_durably(out, data)
    click.echo(f"Wrote {out} ({len(data) / 1e6:.1f} MB, id {model.id[:12]}).", err=True)


@main.command()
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
    """Count DATASETS with torchvision and with the MODEL file, and fail if they differ."""
    from survey.models.file import ModelFile
    from survey_export.exporting import check_parity, parity_photos
    from survey_trainer.networks.checkpoint import Checkpoint

    trained, exported = Checkpoint.load(checkpoint), ModelFile.load(model)
    _report(
        check_parity(
            trained, exported, parity_photos(checkpoint, datasets, area_m2), backend
        ),
        as_json,
    )


@main.command()
@click.argument("model", type=EXISTING, required=False)
@click.option(
    "--photo",
    type=EXISTING,
    help="A photo from this rig, so that the engine for its size is built now.",
)
@options.area
def tensorrt(model: Path | None, photo: Path | None, area_m2: float | None) -> None:
    """Build MODEL's TensorRT engines on this device, and check them against its reference detections."""
    from survey.ground.footprint import Footprint
    from survey.imaging.photo import Photo
    from survey.models.backends import load_model
    from survey.models.file import BUILT_IN, ModelFile

    loaded = load_model(ModelFile.load(model or BUILT_IN), "tensorrt")
    if photo:
        loaded.counter.count(
            loaded.counter.view(Photo.open(photo), Footprint.stated(area_m2))
        )
    click.echo(
        "The engines are built and cached, and reproduce the model's reference detections."
    )


def _report(result: "Parity", as_json: bool) -> None:
    failures = result.failures()
    if as_json:
        click.echo(
            json.dumps({"passed": not failures, "failures": failures, **asdict(result)})
        )
    else:
        for name, tally in {"torchvision": result.reference, **result.exported}.items():
            click.echo(f"{name:12} AP50 {tally.ap50:.4f}   {tally.total} FCUs")
    if failures:
        hint = "A weak model has many flowers near its thresholds: train for longer, or name more labelled photos."
        raise SurveyError(
            "\n".join(["the export fails the parity gate:", *failures, hint])
        )
