"""This is the step of a rig's sync in which each side gets the photos that it lacks."""

from survey.records import exchange, stock
from survey.records.folder import PhotoState, SurveyFolder, sha256
from survey.records.holdings import Holdings
from survey.sync.outcome import SyncOutcome, lost_photos_problem
from survey.sync.protocol import BadPhoto, Peer, Progress

PHOTOS_PER_QUESTION = 20_000
UNCONFIRMED: tuple[PhotoState, ...] = ("held", "sent", "collected")


def exchange_photos(
    survey: SurveyFolder,
    peer: Peer,
    ours: Holdings,
    outcome: SyncOutcome,
    progress: Progress,
) -> None:
    """Send the photos that the peer lacks, and fetch those that are lost here."""
    lost_before = stock.lost_photos(survey)
    stock.take_stock(survey)
    wanted = peer.wanted_photos(ours)
    exchange.change_photo_states(survey, wanted, before=["confirmed"], after="held")
    _send_photos(survey, peer, outcome, progress)
    _report_lacking(survey, peer, wanted)
    _mend_lost_photos(survey, peer, set(wanted), outcome)
    newly_lost = stock.lost_photos(survey).keys() - lost_before.keys()
    if newly_lost:
        outcome.problems.append(lost_photos_problem(newly_lost))


def _send_photos(
    survey: SurveyFolder, peer: Peer, outcome: SyncOutcome, progress: Progress
) -> None:
    """Send each unconfirmed photo that the peer lacks, resuming where it was cut."""
    unconfirmed = exchange.photos_in_state(survey, *UNCONFIRMED)
    lost = stock.lost_photos(survey)
    frame_ids = [frame_id for frame_id in unconfirmed if frame_id not in lost]
    to_send = []
    for start in range(0, len(frame_ids), PHOTOS_PER_QUESTION):
        answer = peer.ask_photos(frame_ids[start : start + PHOTOS_PER_QUESTION])
        exchange.change_photo_states(survey, answer.confirmed, UNCONFIRMED, "confirmed")
        for frame_id, offset in answer.arrived.items():
            if frame_id in unconfirmed:
                to_send.append((frame_id, offset))

    for done, (frame_id, offset) in enumerate(to_send, 1):
        path = survey.photo_path(frame_id, unconfirmed[frame_id])
        try:
            confirmed = peer.send_photo(path, offset)
        except BadPhoto as error:
            # A photo that is bad here is noted as lost, and is reported as such.
            if stock.verify_photos(survey, [frame_id]):
                outcome.problems.append(f"{error}; sync again")
            continue
        after: PhotoState = "confirmed" if confirmed else "sent"
        exchange.change_photo_states(survey, [frame_id], UNCONFIRMED, after)
        outcome.photos_sent += 1
        progress("Photos", done, len(to_send))


def _report_lacking(survey: SurveyFolder, peer: Peer, wanted: list[str]) -> None:
    """Let both sides know which of the wanted photos neither of them has."""
    lost = stock.lost_photos(survey)
    lacking = [
        frame_id
        for frame_id in wanted
        if frame_id in lost or survey.photo_state(frame_id) == "freed"
    ]
    if lacking:
        nowhere = set(peer.report_lacking(lacking)).intersection(lacking)
        stock.note_faults(survey, dict.fromkeys(nowhere - lost.keys(), "missing"))


def _mend_lost_photos(
    survey: SurveyFolder, peer: Peer, wanted: set[str], outcome: SyncOutcome
) -> None:
    """Fetch the lost photos that the peer has. A freed one can stay where it is."""
    freed = []
    for frame_id in stock.lost_photos(survey).keys() - wanted:
        if survey.photo_state(frame_id) == "freed":
            freed.append(frame_id)
            continue
        row = exchange.first_frame_row(survey, frame_id)
        photo = peer.fetch_photo(row) if row else b""
        if sha256(photo) == frame_id:
            suffix = exchange.suffix_of(survey, frame_id) or ""
            survey.store_photo(frame_id, suffix, photo)
            survey.set_photo_state(frame_id, "confirmed")
            outcome.photos_mended += 1
    if freed:
        stock.note_faults(survey, dict.fromkeys(peer.ask_photos(freed).confirmed))
