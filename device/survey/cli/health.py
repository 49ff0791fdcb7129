"""`survey doctor` and `survey check`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from survey.cli import options
from survey.cli.printing import plain, say
from survey.errors import SurveyError

COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@click.option("--source", help="The camera, as for capture.")
@click.option(
    "--wait",
    "wait_s",
    type=options.Between(0),
    default=5,
    show_default=True,
    help="Seconds to wait for a fix.",
)
@options.data
@options.backend
@options.as_json
def doctor(
    source: str | None, wait_s: float, data: Path | None, backend: str, as_json: bool
) -> None:
    """Check that the rig is ready: camera, fix, clock, back end, model and room."""
    from survey.rig.doctor import examine
    from survey.rig.settings import load_settings

    survey = options.open_survey(data, create=True)
    settings = load_settings(survey.folder)
    failed = False
    for result in examine(
        survey,
        settings.model_copy(update={"source": source or settings.source}),
        backend,
        wait_s,
    ):
        failed |= result.state == "failed"
        if as_json:
            click.echo(json.dumps(asdict(result)))
        else:
            text = "\n".join(
                map(plain, f"{result.detail}\n{result.mend}".strip().splitlines())
            ).replace("\n", "\n" + " " * 19)
            click.echo(
                f"{click.style(f'{result.state:9}', COLOURS[result.state])}{result.name:10}{text}"
            )
    raise SystemExit(failed)


@click.command()
@click.option(
    "--rebuild",
    is_flag=True,
    help="Also derive the current counts again from the journal.",
)
@options.data
@options.as_json
def check(rebuild: bool, data: Path | None, as_json: bool) -> None:
    """Verify the database and every photo's hash, and take in photos that a crash left unlogged."""
    from survey.records.checking import check_photos, database_problems
    from survey.rig.loop import capture_lock
    from survey.rig.recovery import take_in

    survey = options.open_survey(data)
    if damage := list(database_problems(survey)):
        raise SurveyError(
            "\n".join(
                [
                    *damage[:20],
                    "Restore a backup, and take in the photos folder with `survey capture`.",
                ]
            )
        )
    if rebuild:
        survey.rebuild()
    photos = check_photos(survey)
    try:
        with capture_lock(survey):
            recovered, strays = take_in(survey, photos.unlogged)
    except SurveyError as error:
        recovered, strays = (
            [],
            [f"unlogged photos were not taken in: {error}"] * bool(photos.unlogged),
        )
    problems = photos.problems + strays
    if as_json:
        click.echo(
            json.dumps(
                {
                    "verified": photos.verified,
                    "freed": photos.freed,
                    "recovered": recovered,
                    "problems": problems,
                }
            )
        )
    else:
        tally = f"{photos.verified} photos verified, {photos.freed} freed, {len(recovered)} taken in"
        click.echo(f"The database is sound. {tally}.")
    for frame_id in recovered:
        say(
            f"Frame {frame_id[:12]} has no plot yet; give it one with `survey edit move`, then `survey recount`.",
            "yellow",
        )
    if problems:
        raise SurveyError(
            "\n".join(
                [
                    *problems,
                    "To mend a photo, offer a good copy to `survey capture --source`.",
                ]
            )
        )
