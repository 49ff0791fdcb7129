"""This module syncs a survey with a stick or a hub, and frees what they prove."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from survey.errors import SurveyError
from survey.records.folder import SurveyFolder
from survey.records.holdings import holdings_of
from survey.sync import collecting, membership, syncing
from survey.sync.freeing import FreeOutcome, free_photos, freeable_photos
from survey.sync.outcome import SyncOutcome
from survey.sync.pairing import PREFIX, Pairing
from survey.sync.protocol import Peer, Progress, Unreachable
from survey.sync.stick import Stick


def pair_if_code(survey: SurveyFolder, target: str | None, join: bool) -> str | None:
    """Return the target to sync with, after pairing if it is a hub's pairing code.

    A target of None stands for the paired hub. Another survey's hub is refused,
    unless `join` is set, and the rig then stays paired as it was.
    """
    if not target or not target.strip().startswith(PREFIX):
        return target
    pairing = Pairing.from_code(target)
    if not join and not _is_known_hub(survey, pairing):
        with _open_hub(pairing.url, pairing) as hub:
            membership.require_own_peer(survey, hub, hub.greet(holdings_of(survey)))
    pairing.save(survey.folder)
    return None


def _is_known_hub(survey: SurveyFolder, offered: Pairing) -> bool:
    """Tell whether a pairing can be accepted without asking the hub anything."""
    try:
        paired = Pairing.load(survey.folder)
    except SurveyError:
        # Pairing again is the way to mend this file.
        Pairing.forget(survey.folder)
        paired = None
    if paired and paired.fingerprint == offered.fingerprint:
        return True
    shares_an_id = membership.known_ids(survey).intersection(offered.survey_ids)
    return bool(shares_an_id) or not membership.belongs_to_a_survey(survey)


def sync_once(
    survey: SurveyFolder,
    target: str | None,
    collect: bool,
    photos: bool,
    join: bool,
    progress: Progress,
) -> SyncOutcome:
    """Sync with a stick's folder, a hub's URL, or without a target the paired hub.

    With `collect`, this survey is the hub, and takes in what rigs left on a stick.
    """
    target = target or _paired_url(survey)
    if not target or (collect and _is_url(target)):
        raise SurveyError(
            "name a stick's folder, a hub's URL, or the code from `survey hub pair`"
        )
    if collect:
        with _open_stick(survey, target) as stick:
            return collecting.collect(survey, stick, progress, join)

    with _open_peer(survey, target) as peer:
        # Only the paired hub lets this rig in, and pairing has checked its survey.
        outcome = syncing.sync(survey, peer, photos, progress, join or _is_url(target))
    last_peer = target if _is_url(target) else str(Path(target).resolve())
    if last_peer != survey.local.last_peer:
        survey.local.last_peer = last_peer
    return outcome


def free_once(
    survey: SurveyFolder, target: str | None, progress: Progress
) -> FreeOutcome:
    """Free photos on the proof of a hub or a stick.

    Without a target, it tries the last one that was synced with, then the paired hub.
    """
    if not freeable_photos(survey):
        return FreeOutcome()
    choices = [target] if target else [survey.local.last_peer, _paired_url(survey)]
    reasons = []
    for choice in dict.fromkeys(filter(None, choices)):
        try:
            with _open_peer(survey, choice) as peer:
                greeting = peer.greet({})
                if not _is_url(choice):
                    membership.require_own_peer(survey, peer, greeting)
                return free_photos(survey, peer, progress)
        except Unreachable as error:
            reasons.append(str(error))
    advice = (
        "A photo is only freed while its other copy can be read. "
        "Bring the hub in reach, or name the stick: `survey free FOLDER`."
    )
    raise SurveyError("\n".join([*reasons, advice]))


def _is_url(target: str) -> bool:
    return "://" in target


def _paired_url(survey: SurveyFolder) -> str | None:
    pairing = Pairing.load(survey.folder)
    return pairing.url if pairing else None


@contextmanager
def _open_peer(survey: SurveyFolder, target: str) -> Iterator[Peer]:
    if _is_url(target):
        with _open_hub(target, Pairing.load(survey.folder)) as hub:
            yield hub
    else:
        with _open_stick(survey, target) as stick:
            yield stick


@contextmanager
def _open_hub(url: str, pairing: Pairing | None) -> Iterator[Peer]:
    # The HTTP client is slow to import, and a stick does not need it.
    from survey.sync.client import HubClient

    with closing(HubClient(url, pairing)) as hub:
        yield hub


@contextmanager
def _open_stick(survey: SurveyFolder, folder: str) -> Iterator[Stick]:
    stick = Stick(Path(folder), survey.local.own_receipts or ())
    try:
        yield stick
    except OSError as error:
        # A fault of the survey's own disk must not be blamed on the stick.
        if Path(error.filename or folder).is_relative_to(survey.folder):
            raise
        raise SurveyError(
            f"{folder} is full or was pulled out ({error}); nothing is lost, try again"
        ) from error
