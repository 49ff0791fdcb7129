"""`survey capture`."""

from itertools import islice
from pathlib import Path

import click

from survey.cli import options


@click.command()
@click.option("--source", required=True, help="demo, a photo, or a folder of photos.")
@click.option("--frames", type=click.IntRange(1), help="Stop after this many.  [default: all; 1 for the demo]")
@click.option("--site", default="unassigned")
@click.option("--plot", default="unassigned")
@options.data
@options.model
@options.area
@options.threshold
@options.backend
@options.draw
@options.as_json
def capture(
    source: str,
    frames: int | None,
    site: str,
    plot: str,
    data: Path | None,
    model: Path | None,
    area_m2: float | None,
    threshold: float | None,
    backend: str,
    draw: Path | None,
    as_json: bool,
) -> None:
    """Take photos in, count their flowers, and log both."""
    from survey.assessing import Assessor
    from survey.cli.results import Presenter, Result
    from survey.counting.footprint import Footprint
    from survey.counting.photo import photos_in
    from survey.models.backends import load_model
    from survey.models.file import ModelFile
    from survey.records.folder import Survey
    from survey.records.status import read_status
    from survey.rig.intake import Intake
    from survey.rig.shots import demo_shots, file_shots

    demo = source == "demo"
    paths = [] if demo else photos_in([Path(source)])
    survey = Survey(data or options.default_folder(demo), create=True)
    survey.require_kind(demo)
    loaded = load_model(ModelFile.load(model) if model else survey.model_file(), backend, threshold)
    survey.install_model(loaded.file)
    assessor, presenter = Assessor(loaded), Presenter(as_json, draw)
    intake = Intake(survey, site, plot, Footprint.stated(area_m2))
    for frame_id in survey.waiting():
        assessor.count_frame(survey, frame_id)
    shots = demo_shots(read_status(survey.db).frames) if demo else file_shots(paths)
    for shot in islice(shots, frames or (1 if demo else None)):
        if shot.unreadable:
            presenter.show(Result(shot.source, None, intake.footprint, None, (), shot.unreadable, {"frame_id": None}))
            continue
        frame_id, new = intake.save(shot)
        state = assessor.count_frame(survey, frame_id) if new else survey.existing(frame_id)
        extra = {"frame_id": frame_id, "already_logged": not new, **({"truth": shot.truth} if demo else {})}
        photo = survey.photo_of(state)
        presenter.show(Result(shot.source, photo, state.footprint, state.count, state.flowers, state.reason, extra))
    presenter.finish()
