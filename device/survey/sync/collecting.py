"""The hub collects what rigs have put on a stick, and leaves its answer there."""

import secrets
from pathlib import Path

from survey.durable import PARTIAL_SUFFIX, write_durably
from survey.errors import SurveyError
from survey.records import exchange, stock
from survey.records.folder import SurveyFolder
from survey.sync import membership
from survey.sync.freeing import deletion_lock
from survey.sync.hub import Hub
from survey.sync.outcome import SyncOutcome, lost_photos_problem
from survey.sync.protocol import BadPhoto, Progress, batches
from survey.sync.stick import Stick, frame_id_of

RECEIPTS_REMEMBERED = 1000


def collect(
    survey: SurveyFolder,
    stick: Stick,
    progress: Progress = lambda *_: None,
    join: bool = False,
) -> SyncOutcome:
    """Take a stick's contents into the hub, and leave on it what the rigs need.

    A stick of another survey is refused, unless `join` is set.
    """
    hub = Hub(survey)
    outcome = SyncOutcome()
    lost_before = stock.lost_photos(survey)
    _claim(survey, stick, join)
    row_files = _take_rows(hub, stick, outcome, progress)
    with deletion_lock(survey):
        _take_photos(hub, stick, outcome, progress)
    for path in [*row_files, *stick.root.rglob(f".*{PARTIAL_SUFFIX}")]:
        path.unlink(missing_ok=True)
    _answer_about_lost_photos(hub, stick)
    _exchange_model(hub, stick, outcome)
    _leave_rows(survey, stick, outcome)
    _leave_receipt(hub, stick)
    newly_lost = stock.lost_photos(survey).keys() - lost_before.keys()
    if newly_lost:
        outcome.problems.append(lost_photos_problem(newly_lost))
    return outcome


def _claim(survey: SurveyFolder, stick: Stick, join: bool) -> None:
    """Label the stick as this survey's, unless it is another's."""
    label = stick.label()
    receipt = stick.last_receipt
    if label is None and receipt:
        their_ids = receipt.survey_ids or []
        is_claimed = True
    else:
        their_ids = label or []
        is_claimed = bool(label)
    if is_claimed and not join and not _has_forgotten_its_survey(survey, stick):
        theirs = stick.to_hub.holdings() | (receipt.holdings if receipt else {})
        membership.require_same_survey(survey, their_ids, theirs, stick.name)
    stick.join(membership.learn_ids(survey, their_ids))


def _has_forgotten_its_survey(survey: SurveyFolder, stick: Stick) -> bool:
    """Tell whether this is the stick's hub, left with only its photos by damage."""
    if membership.known_ids(survey) or not stick.last_receipt:
        return False
    confirmed = stick.last_receipt.confirmed
    return any(stock.should_be_here(survey, frame_id) for frame_id in confirmed)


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
) -> None:
    """Take in the photos of logged frames, and delete them from the stick.

    A rig may have freed its own copy, so a sound photo leaves the stick only when the
    hub's copy has just been hashed.
    """
    on_stick = stick.photo_files()
    paths = [
        path for path in on_stick if exchange.suffix_of(hub.survey, frame_id_of(path))
    ]
    if len(paths) < len(on_stick):
        outcome.problems.append(
            f"{len(on_stick) - len(paths)} photo(s) stay on the stick, because their "
            "frames are not logged here. They may have no other copy, so keep the "
            "stick as it is, sync the rigs with it, and collect again"
        )
    for done, path in enumerate(paths, 1):
        frame_id = frame_id_of(path)
        if not stock.verify_photos(hub.survey, [frame_id]):
            try:
                with hub.incoming(frame_id, offset=0, size=path.stat().st_size) as file:
                    file.write(path.read_bytes())
                hub.accept_photo(frame_id)
                outcome.photos_sent += 1
            except BadPhoto:
                outcome.problems.append(_damaged(path))
        path.unlink()
        progress("Photos", done, len(paths))


def _damaged(path: Path) -> str:
    return f"{path.name} was damaged on the stick; the rig will send it again"


def _answer_about_lost_photos(hub: Hub, stick: Stick) -> None:
    """Note the photos that rigs lack too, and return those that they have asked for."""
    reports = list(stick.lacking.glob("[!.]*"))
    hub.note_lacking([frame_id_of(path) for path in reports])
    requests = list(stick.requests.glob("[!.]*"))
    for frame_id in map(frame_id_of, requests):
        photo = hub.sound_photo(frame_id)
        if photo:
            write_durably(stick.returned / frame_id, photo)
    for path in reports + requests:
        path.unlink()


def _exchange_model(hub: Hub, stick: Stick, outcome: SyncOutcome) -> None:
    """Put the hub's model on the stick, or take it back from there if it is lost."""
    model_id = hub.model_id()
    if not model_id:
        return
    lost = stock.lost_model(hub.survey)
    if not lost:
        stick.send_model(hub.survey.model_path(model_id))
    elif not hub.mend_model(stick.model(model_id)):
        outcome.problems.append(
            f"the file of the model {lost.name} is lost; "
            "a rig that has it will put it on the stick"
        )


def _leave_rows(survey: SurveyFolder, stick: Stick, outcome: SyncOutcome) -> None:
    rows = exchange.rows_for_rig(survey, stick.to_rigs.holdings(), all_frames=True)
    for batch in batches(rows):
        stick.to_rigs.put(batch)
        outcome.rows_sent += len(batch)


def _leave_receipt(hub: Hub, stick: Stick) -> None:
    """Write down which rows and photos the hub has, and which photos it wants."""
    survey = hub.survey
    receipt = hub.greet(None)
    receipt.wanted = hub.wanted_photos(None).wanted
    lost = stock.lost_photos(survey)
    receipt.lost = list(lost)
    stored = exchange.photos_in_state(survey, "held", "sent", "confirmed", "collected")
    receipt.confirmed = [frame_id for frame_id in stored if frame_id not in lost]

    own_receipts = survey.local.own_receipts or []
    earlier = stick.last_receipt
    if earlier and earlier.receipt_id not in own_receipts:
        # If this copy is a relay, that receipt may be its own hub's.
        write_durably(stick.earlier_receipt_file, earlier.packed())
    receipt.receipt_id = secrets.token_hex(8)
    own_receipts.append(receipt.receipt_id)
    survey.local.own_receipts = own_receipts[-RECEIPTS_REMEMBERED:]
    write_durably(stick.receipt_file, receipt.packed())
