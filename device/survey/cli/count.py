"""This module defines `survey count`."""

from pathlib import Path

import click

from survey.cli import options
from survey.cli.presenter import Presenter
from survey.imaging.photo import photos_in
from survey.models.backends import load_model
from survey.rig.settings import RigSettings, load_settings
from survey.workflows.counting import PhotoCounter
from survey.workflows.models import choose_model_file


@click.command()
@click.argument(
    "photos", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False)
)
@options.data
@options.model
@options.area
@click.option(
    "--habitat",
    help="Helps with doubtful species, if the model has learnt this habitat.",
)
@options.threshold
@options.backend
@options.draw
@options.as_json
def count(
    photos: tuple[Path, ...],
    data: Path | None,
    model: Path | None,
    area_m2: float | None,
    habitat: str | None,
    threshold: float | None,
    backend: str,
    draw: Path | None,
    as_json: bool,
) -> None:
    """Count the flowers in PHOTOS, which are files or folders, and log nothing.

    With --data, that rig's quadrat or height applies.
    """
    paths = photos_in(photos)
    model_file = choose_model_file(model, data or options.default_folder())
    counter = PhotoCounter(
        load_model(model_file, backend, threshold),
        area_m2=area_m2,
        habitat=habitat,
        settings=load_settings(data) if data else RigSettings(),
    )
    presenter = Presenter(as_json, draw)
    for result in counter.count_files(paths):
        presenter.show(result)
    presenter.finish()
