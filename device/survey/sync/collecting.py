"""The hub collects what rigs have put on a stick, and leaves its answer there."""

from pathlib import Path

from survey.durable import PARTIAL_SUFFIX, write_durably
from survey.errors import SurveyError
from survey.records import exchange
from survey.records.folder import SurveyFolder, sha256
from survey.sync.hub import Hub
from survey.sync.protocol import BadPhoto, batches
from survey.sync.stick import Stick, frame_id_of
from survey.sync.syncing import Progress, SyncOutcome


def collect(
    survey: SurveyFolder, stick: Stick, progress: Progress = lambda *_: None
) -> SyncOutcome:
    """Take a stick's contents into the hub, and leave on it what the rigs need."""
    hub = Hub(survey)
    outcome = SyncOutcome()
    row_files = _take_rows(hub, stick, outcome, progress)
    photo_files = _take_photos(hub, stick, outcome, progress)
    unfinished_files = stick.root.rglob(f".*{PARTIAL_SUFFIX}")
    for path in [*row_files, *photo_files, *unfinished_files]:
        path.unlink(missing_ok=True)
    _leave_answer(hub, stick, outcome)
    return outcome


def _take_rows(
    hub: Hub, stick: Stick, outcome: SyncOutcome, progress: Progress
) -> list[Path]:
    """Take in the files of rows, and return those that can now be deleted."""
    paths = sorted(stick.to_hub.folder.glob("[!.]*.rows"))
    finished = []
    for done, path in enumerate(paths, 1):
        try:
            parcel = stick.to_hub.open(path)
            if parcel:
                outcome.rows_received += hub.take_rows(parcel)
            else:
                outcome.problems.append(_damaged(path))
            finished.append(path)
        except SurveyError as error:  # One rig's records must not hold up the others'.
            outcome.problems.append(f"{path} stays on the stick: {error}")
        progress("Counts", done, len(paths))
    return finished


def _take_photos(
    hub: Hub, stick: Stick, outcome: SyncOutcome, progress: Progress
) -> list[Path]:
    """Take in the photos of logged frames, and return those that can now be deleted."""
    paths = [
        path
        for path in stick.photo_files()
        if exchange.suffix_of(hub.survey, frame_id_of(path))
    ]
    for done, path in enumerate(paths, 1):
        frame_id = frame_id_of(path)
        try:
            with hub.incoming(frame_id, offset=0, size=path.stat().st_size) as file:
                file.write(path.read_bytes())
            hub.accept_photo(frame_id)
            outcome.photos_sent += 1
        except BadPhoto:
            outcome.problems.append(_damaged(path))
        progress("Photos", done, len(paths))
    return paths


def _damaged(path: Path) -> str:
    return f"{path.name} was damaged on the stick; the rig will send it again"


def _leave_answer(hub: Hub, stick: Stick, outcome: SyncOutcome) -> None:
    """Write the rows and the model for the rigs, and then the receipt."""
    survey = hub.survey
    receipt = hub.greet(None)

    rows = exchange.rows_for_rig(survey, stick.to_rigs.holdings(), all_frames=True)
    for batch in batches(rows):
        stick.to_rigs.put(batch)
        outcome.rows_sent += len(batch)

    model_id = receipt.model_id
    if model_id and sha256(stick.model(model_id)) != model_id:
        model = survey.model_path(model_id).read_bytes()
        write_durably(stick.model_file(model_id), model)

    # A rig may delete a confirmed photo, so confirm only those that are really here.
    collected = exchange.photos_in_state(survey, "collected")
    on_disk = {path.name for path in survey.folder.glob("photos/*/*")}
    receipt.confirmed = [
        frame_id
        for frame_id, suffix in collected.items()
        if frame_id + suffix in on_disk
    ]
    write_durably(stick.receipt_file, receipt.packed())
