"""The one sync algorithm. Every step can be repeated, so a cut anywhere loses nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field

from survey.durable import write_durably
from survey.errors import SurveyError
from survey.models.file import ModelFile
from survey.records import exchange
from survey.records.entries import Frame
from survey.records.folder import SurveyFolder, sha256
from survey.sync.protocol import BadPhoto, Peer, Unreachable, batches

Progress = Callable[[str, int, int], None]
"""What is being sent, how many are done, and of how many."""
ASKED_AT_ONCE = 20_000


@dataclass(slots=True)
class SyncOutcome:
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
    """Counts first, so that a thin link still delivers results; photos last."""
    outcome, ours = SyncOutcome(), exchange.holdings_of(survey)
    greeting = peer.greet(ours)
    runs = list(exchange.lacking(ours, greeting.holdings))
    total = sum(last - first + 1 for _, first, last in runs)
    for batch in batches(exchange.rows_for_hub(survey, runs)):
        # A hub that lacks a frame it once confirmed was restored from a backup, and may lack its photo too.
        exchange.change_photo_states(
            survey,
            [row.key for row in batch if row.kind == Frame.kind],
            ["confirmed"],
            "held",
        )
        peer.push(batch)
        outcome.rows_sent += len(batch)
        progress("Counts", outcome.rows_sent, total)
    for parcel in peer.pull(ours):
        wanted = [
            row
            for row in parcel.checked_rows()
            if row.kind in exchange.DESCRIPTIONS
            or (
                row.kind in exchange.CORRECTIONS and exchange.suffix_of(survey, row.key)
            )
        ]
        outcome.rows_received += len(survey.receive(wanted))
    if greeting.model_id and greeting.model_id != survey.local.hub_model:
        _take_model(survey, peer, greeting.model_id, outcome)
    if photos:
        _send_photos(survey, peer, outcome, progress)
    return outcome


def _take_model(
    survey: SurveyFolder, peer: Peer, model_id: str, outcome: SyncOutcome
) -> None:
    """Only after its self-test has passed here. A model that fails stays on disk, so it is fetched once."""
    from survey.models.backends import load_model

    path = survey.model_path(model_id)
    try:
        if not path.exists() or sha256(path.read_bytes()) != model_id:
            if sha256(data := peer.model(model_id)) != model_id:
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
    unconfirmed = exchange.photos_in_state(survey, "held", "sent")
    ids, to_send = list(unconfirmed), []
    for start in range(0, len(ids), ASKED_AT_ONCE):
        answer = peer.ask_photos(ids[start : start + ASKED_AT_ONCE])
        exchange.change_photo_states(
            survey, answer.confirmed, ["held", "sent"], "confirmed"
        )
        to_send += [
            (frame_id, arrived)
            for frame_id, arrived in answer.arrived.items()
            if frame_id in unconfirmed
        ]
    for done, (frame_id, arrived) in enumerate(to_send, 1):
        path = survey.photo_path(frame_id, unconfirmed[frame_id])
        try:
            if not path.exists():
                raise BadPhoto(f"{path} is missing")
            confirmed = peer.send_photo(path, arrived)
        except BadPhoto as error:
            outcome.problems.append(f"{error}; run `survey check`")
            continue
        exchange.change_photo_states(
            survey, [frame_id], ["held", "sent"], "confirmed" if confirmed else "sent"
        )
        outcome.photos_sent += 1
        progress("Photos", done, len(to_send))
