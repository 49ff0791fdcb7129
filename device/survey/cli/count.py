"""`survey count`."""

from pathlib import Path

import click

from survey.cli import options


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
    from survey.cli.results import Presenter, Result
    from survey.counting.counter import View
    from survey.counting.rescoring import Occasion
    from survey.errors import NotAssessed
    from survey.ground.footprint import Footprint
    from survey.imaging.metadata import read_metadata
    from survey.imaging.photo import Photo, photos_in
    from survey.imaging.prefetch import prefetch
    from survey.models.backends import load_model
    from survey.records.assessing import Assessor
    from survey.records.flowers import detected
    from survey.rig.footprints import footprint_of
    from survey.rig.settings import RigSettings, load_settings

    paths, file = photos_in(photos), options.model_file(model, data)
    assessor, presenter = (
        Assessor(load_model(file, backend, threshold)),
        Presenter(as_json, draw),
    )
    settings = load_settings(data) if data else RigSettings()

    def prepare(path: Path) -> tuple[Footprint, View | NotAssessed]:
        footprint = Footprint.stated(area_m2)
        try:
            photo, metadata = Photo.open(path), read_metadata(path)
            footprint = footprint_of(photo, metadata, None, settings, area_m2)
            return footprint, assessor.model.counter.view(
                photo, footprint, Occasion(metadata.believable_day, habitat)
            )
        except NotAssessed as error:
            return footprint, error

    for path, (footprint, view) in prefetch(prepare, paths):
        outcome = assessor.assess(view)
        presenter.show(
            Result(
                str(path), path, footprint, outcome, detected(outcome), outcome.reason
            )
        )
    presenter.finish()
