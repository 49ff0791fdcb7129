"""This is a rig's side of a sync, whether its peer is a hub or a stick.

Every step can be repeated, so an interruption at any point loses nothing.
"""

from survey.records import exchange
from survey.records.entries import CORRECTIONS, DESCRIPTIONS, Count, Frame
from survey.records.folder import SurveyFolder
from survey.records.holdings import Holdings, holdings_of, lacking
from survey.records.journal import JournalRow
from survey.sync import membership
from survey.sync.models import exchange_models
from survey.sync.outcome import SyncOutcome
from survey.sync.photos import exchange_photos
from survey.sync.protocol import Peer, Progress, batches


def sync(
    survey: SurveyFolder,
    peer: Peer,
    photos: bool = True,
    progress: Progress = lambda *_: None,
    join: bool = False,
) -> SyncOutcome:
    """Exchange rows, the model and photos with a peer.

    The photos go last, so that a slow link still delivers the counts. A peer of
    another survey is refused, unless `join` is set.
    """
    outcome = SyncOutcome()
    ours = holdings_of(survey)
    greeting = peer.greet(ours)
    if not join:
        membership.require_own_peer(survey, peer, greeting)
    membership.share_ids(survey, peer, greeting)
    outcome.rows_sent = _send_rows(survey, peer, ours, greeting.holdings, progress)
    for parcel in peer.pull(ours):
        wanted = [row for row in parcel.checked_rows() if _is_wanted(survey, row)]
        outcome.rows_received += len(survey.receive(wanted))
    exchange_models(survey, peer, greeting, outcome)
    if photos:
        exchange_photos(survey, peer, ours, outcome, progress)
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
    """Tell whether a row is a description, or counts or corrects a frame of ours."""
    if row.kind in CORRECTIONS or row.kind == Count.kind:
        return bool(exchange.suffix_of(survey, row.key))
    return row.kind in DESCRIPTIONS
