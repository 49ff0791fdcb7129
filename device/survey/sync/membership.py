"""This module keeps the copies of different surveys from syncing by accident.

A hub draws a random id for its survey, and its rigs and sticks learn it. When a relay
first reaches its own hub, or when a user joins two surveys, each side learns the
other's ids, so one survey may go by several.
"""

import secrets
from collections.abc import Iterable

from survey.errors import SurveyError
from survey.records.exchange import has_frames_of_others, has_photos_in_state
from survey.records.folder import SurveyFolder
from survey.records.holdings import Holdings, holdings_of
from survey.records.tokens import holders
from survey.sync.pairing import Pairing
from survey.sync.protocol import Parcel, Peer


def known_ids(survey: SurveyFolder) -> set[str]:
    """Return the ids that this copy knows its survey by."""
    pairing = Pairing.load(survey.folder)
    from_pairing = pairing.survey_ids if pairing else []
    return {*from_pairing, *(survey.local.survey_ids or [])}


def learn_ids(survey: SurveyFolder, more: Iterable[str] = ()) -> list[str]:
    """Add to the survey's ids, draw one if it still has none, and return them all."""
    ids = sorted(known_ids(survey).union(more))
    if ids != survey.local.survey_ids:
        with survey.db.transaction():
            ids = sorted(known_ids(survey).union(ids)) or [secrets.token_hex(8)]
            survey.local.survey_ids = ids
    return ids


def has_hub(survey: SurveyFolder) -> bool:
    """Tell whether this copy has heard from a hub."""
    return bool(
        survey.local.has_hub
        # A folder of format 1 shows it only in these ways.
        or survey.local.hub_model
        or Pairing.load(survey.folder)
        or has_photos_in_state(survey, "confirmed", "freed")
    )


def belongs_to_a_survey(survey: SurveyFolder) -> bool:
    """Tell whether this copy has a hub or has been one. If not, any hub may have it.

    Having an id is not enough, as a rig draws one if it collects its own stick.
    """
    has_paired_a_rig = any(holder.role == "rig" for holder in holders(survey))
    return has_hub(survey) or has_paired_a_rig or has_frames_of_others(survey)


def require_same_survey(
    survey: SurveyFolder, their_ids: Iterable[str], theirs: Holdings, name: object
) -> None:
    """Refuse a hub or a stick that shares neither an id nor a record with this copy.

    The records recognise what was written, or backed up, before the survey had an id.
    """
    if known_ids(survey).intersection(their_ids) or holdings_of(survey, theirs):
        return
    raise SurveyError(
        f"{name} belongs to another survey than {survey.folder}, so nothing was "
        "exchanged. Give the other survey its own folder with --data, or add --join "
        "to make the two one survey, which shares their plots and frames for good"
    )


def require_own_peer(survey: SurveyFolder, peer: Peer, greeting: Parcel) -> None:
    """Refuse a peer of another survey, if this copy has a hub or has been one."""
    if greeting.survey_ids is not None and belongs_to_a_survey(survey):
        require_same_survey(survey, greeting.survey_ids, greeting.holdings, peer.name)


def share_ids(survey: SurveyFolder, peer: Peer, greeting: Parcel) -> None:
    """Let this copy and a peer of the same survey learn each other's ids."""
    if greeting.survey_ids is None and not has_hub(survey):
        # Neither side has met a hub, so the first hub that collects may take it all.
        peer.join([])
        return
    if not survey.local.has_hub:
        survey.local.has_hub = True
    peer.join(learn_ids(survey, greeting.survey_ids or []))
