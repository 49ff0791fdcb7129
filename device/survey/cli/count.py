"""`survey count`."""

from pathlib import Path

import click

from survey.cli import options


@click.command()
@click.argument("photos", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@options.data
@options.model
@options.area
@options.threshold
@options.backend
@options.draw
@options.as_json
def count(
    photos: tuple[Path, ...],
    data: Path | None,
    model: Path | None,
    area_m2: float | None,
    threshold: float | None,
    backend: str,
    draw: Path | None,
    as_json: bool,
) -> None:
    """Count the flowers in PHOTOS, which are files or folders, and log nothing."""
    from survey.assessing import Assessor
    from survey.cli.results import Presenter, Result
    from survey.counting.footprint import Footprint
    from survey.counting.photo import photos_in
    from survey.models.backends import load_model
    from survey.models.file import STARTER, ModelFile
    from survey.records.flowers import detected
    from survey.records.folder import Survey
    from survey.records.status import is_survey

    paths, folder = photos_in(photos), data or options.default_folder()
    file = Survey(folder).model_file() if is_survey(folder) and not model else ModelFile.load(model or STARTER)
    assessor, presenter = Assessor(load_model(file, backend, threshold)), Presenter(as_json, draw)
    for path in paths:
        footprint = Footprint.stated(area_m2)
        outcome = assessor.assess(path, footprint)
        presenter.show(Result(str(path), path, footprint, outcome, detected(outcome), outcome.reason))
    presenter.finish()
