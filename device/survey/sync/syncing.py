"""This is a rig's side of a sync, whether its peer is a hub or a stick.

Every step can be repeated, so an interruption at any point loses nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from survey.durable import write_durably
from survey.errors import SurveyError
from survey.models.file import ModelFile
from survey.records import exchange
from survey.records.entries import CORRECTIONS, DESCRIPTIONS, Frame
from survey.records.folder import SurveyFolder, has_hash, sha256
from survey.records.holdings import Holdings, holdings_of, lacking
from survey.records.journal import JournalRow
from survey.sync.protocol import BadPhoto, Peer, Unreachable, batches

Progress = Callable[[str, int, int], None]
"""This callback is told what is being sent, how many are done, and the total."""
PHOTOS_PER_QUESTION = 20_000


@dataclass(slots=True)
class SyncOutcome:
    """This says what a sync moved, and which problems it met without stopping."""

    rows_sent: int = 0
    rows_received: int = 0
    photos_sent: int = 0
    new_model: str | None = None
    problems: list[str] = field(default_factory=list)


def sync(
    survey: SurveyFolder,
    peer: Peer,
    photos: bool = True,
    progress: Progress = lambda *_: None,
) -> SyncOutcome:
    """Exchange rows with a peer, take the hub's model, and send the photos.

    The photos go last, so that a slow link still delivers the counts.
    """
    outcome = SyncOutcome()
    ours = holdings_of(survey)
    greeting = peer.greet(ours)
    outcome.rows_sent = _send_rows(survey, peer, ours, greeting.holdings, progress)
    for parcel in peer.pull(ours):
        wanted = [row for row in parcel.checked_rows() if _is_wanted(survey, row)]
        outcome.rows_received += len(survey.receive(wanted))
    if greeting.model_id and greeting.model_id != survey.local.hub_model:
        _take_model(survey, peer, greeting.model_id, outcome)
    if photos:
        _send_photos(survey, peer, outcome, progress)
    return outcome


def _send_rows(
    survey: SurveyFolder,
    peer: Peer,
    ours: Holdings,
    theirs: Holdings,
    progress: Progress,
) -> int:
    """Send the rows that the peer lacks, and return their number."""
    runs = list(lacking(ours, theirs))
    total = sum(last - first + 1 for _, first, last in runs)
    sent = 0
    for batch in batches(exchange.rows_for_hub(survey, runs)):
        # A hub that lacks a frame whose photo it once confirmed was restored from a
        # backup. It may lack the photo too, so that must be offered again.
        frame_ids = [row.key for row in batch if row.kind == Frame.kind]
        exchange.change_photo_states(
            survey, frame_ids, before=["confirmed"], after="held"
        )
        peer.push(batch)
        sent += len(batch)
        progress("Counts", sent, total)
    return sent


def _is_wanted(survey: SurveyFolder, row: JournalRow) -> bool:
    """Tell whether a row is a description, or corrects one of this rig's frames."""
    if row.kind in CORRECTIONS:
        return bool(exchange.suffix_of(survey, row.key))
    return row.kind in DESCRIPTIONS


def _take_model(
    survey: SurveyFolder, peer: Peer, model_id: str, outcome: SyncOutcome
) -> None:
    """Install the hub's model, if its self-test passes on this rig.

    A model that fails stays on disk, so that it is fetched only once.
    """
    from survey.models.backends import load_model

    path = survey.model_path(model_id)
    try:
        if not has_hash(path, model_id):
            data = peer.model(model_id)
            if sha256(data) != model_id:
                raise SurveyError("it was damaged on the way")
            write_durably(path, data)
        model = load_model(ModelFile.load(path)).file
        survey.install_model(model)
    except Unreachable:
        raise
    except SurveyError as error:
        outcome.problems.append(f"the hub's model was not switched in: {error}")
        return
    survey.local.hub_model = model_id
    outcome.new_model = model.card.name


def _send_photos(
    survey: SurveyFolder, peer: Peer, outcome: SyncOutcome, progress: Progress
) -> None:
    """Send each unconfirmed photo that the peer lacks, resuming where it was cut."""
    unconfirmed = exchange.photos_in_state(survey, "held", "sent")
    frame_ids = list(unconfirmed)
    to_send = []
    for start in range(0, len(frame_ids), PHOTOS_PER_QUESTION):
        answer = peer.ask_photos(frame_ids[start : start + PHOTOS_PER_QUESTION])
        exchange.change_photo_states(
            survey, answer.confirmed, before=["held", "sent"], after="confirmed"
        )
        for frame_id, offset in answer.arrived.items():
            if frame_id in unconfirmed:
                to_send.append((frame_id, offset))

    for done, (frame_id, offset) in enumerate(to_send, 1):
        path = survey.photo_path(frame_id, unconfirmed[frame_id])
        try:
            if not path.exists():
                raise BadPhoto(f"{path} is missing")
            confirmed = peer.send_photo(path, offset)
        except BadPhoto as error:
            outcome.problems.append(f"{error}; run `survey check`")
            continue
        exchange.change_photo_states(
            survey,
            [frame_id],
            before=["held", "sent"],
            after="confirmed" if confirmed else "sent",
        )
        outcome.photos_sent += 1
        progress("Photos", done, len(to_send))
