"""This module syncs a survey with the stick or hub that the user names."""

from contextlib import closing
from pathlib import Path

from survey.errors import SurveyError
from survey.records.folder import SurveyFolder
from survey.sync import collecting, stick, syncing
from survey.sync.pairing import PREFIX, Pairing
from survey.sync.syncing import Progress, SyncOutcome


def pair_if_code(survey: SurveyFolder, target: str | None) -> str | None:
    """Return the target to sync with, after pairing if it is a hub's pairing code.

    A target of None stands for the paired hub.
    """
    if target and target.strip().startswith(PREFIX):
        Pairing.from_code(target).save(survey.folder)
        return None
    return target


def sync_once(
    survey: SurveyFolder,
    target: str | None,
    collect: bool,
    photos: bool,
    progress: Progress,
) -> SyncOutcome:
    """Sync with a stick's folder, a hub's URL, or without a target the paired hub.

    With `collect`, this survey is the hub, and takes in what rigs left on a stick.
    """
    if target and "://" not in target:
        return _sync_with_stick(survey, target, collect, photos, progress)

    # The HTTP client is slow to import, and a stick does not need it.
    from survey.sync.client import HubClient

    pairing = Pairing.load(survey.folder)
    if pairing and not target:
        target = pairing.url
    if not target or collect:
        raise SurveyError(
            "name a stick's folder, a hub's URL, or the code from `survey hub pair`"
        )
    with closing(HubClient(target, pairing)) as hub:
        return syncing.sync(survey, hub, photos, progress)


def _sync_with_stick(
    survey: SurveyFolder, folder: str, collect: bool, photos: bool, progress: Progress
) -> SyncOutcome:
    peer = stick.Stick(Path(folder))
    try:
        if collect:
            return collecting.collect(survey, peer, progress)
        return syncing.sync(survey, peer, photos, progress)
    except OSError as error:
        raise SurveyError(
            f"{folder} is full or was pulled out ({error}); nothing is lost, sync again"
        ) from error
