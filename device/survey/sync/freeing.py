"""This module makes room by deleting photos of which a peer proves a sound copy.

What a peer said in an earlier sync only picks the candidates. Each photo is deleted
on the strength of a hash that was read from the peer's disk a moment before.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from filelock import FileLock, Timeout

from survey.durable import why_unwritable
from survey.errors import SurveyError, Unwritable
from survey.records import exchange, stock
from survey.records.folder import SurveyFolder
from survey.sync.protocol import Peer, Progress

PHOTOS_PER_PROOF = 20
"""A slow hub can hash this many large photos well within a request's timeout."""
LOCK_WAIT_S = 2


@dataclass(slots=True)
class FreeOutcome:
    """This says how much was freed, and why the other photos were kept."""

    photos: int = 0
    size_bytes: int = 0
    unproven: int = 0
    """This many were confirmed earlier, but the peer has no sound copy of them now."""
    no_room: int = 0
    """This many did not fit on the stick."""


@contextmanager
def deletion_lock(survey: SurveyFolder) -> Iterator[None]:
    """Hold the lock under which this copy deletes photos, here or on a stick.

    A copy takes it before it asks for proof, and gives no proof while it is taken.
    So two copies can never each delete a photo on the strength of the other.
    """
    try:
        held = FileLock(survey.folder / ".deletion.lock").acquire(timeout=LOCK_WAIT_S)
    except Timeout:
        raise SurveyError(
            f"{survey.folder} is busy freeing or collecting photos; "
            "try again when that has finished"
        ) from None
    except OSError as error:
        cause = why_unwritable(survey.folder, error) or error.strerror
        raise Unwritable(f"{survey.folder} cannot be changed: {cause}") from error
    with held:
        yield


def freeable_photos(survey: SurveyFolder) -> dict[str, str]:
    """Map frame ids to suffixes for the photos that are confirmed and counted."""
    return exchange.photos_in_state(survey, "confirmed", counted_only=True)


def free_photos(
    survey: SurveyFolder, peer: Peer, progress: Progress = lambda *_: None
) -> FreeOutcome:
    """Delete the confirmed and counted photos that the peer proves it holds."""
    outcome = FreeOutcome()
    with deletion_lock(survey):
        paths = [survey.photo_path(*photo) for photo in freeable_photos(survey).items()]
        for start in range(0, len(paths), PHOTOS_PER_PROOF):
            batch = paths[start : start + PHOTOS_PER_PROOF]
            answer = peer.prove_photos(batch)
            proven = [path for path in batch if path.stem in answer.confirmed]
            # The files go before the record of it, which a full disk has no room for.
            # After a crash in between, the next sync only fetches them back.
            for path in proven:
                outcome.size_bytes += path.stat().st_size if path.exists() else 0
                path.unlink(missing_ok=True)
            _record(survey, [path.stem for path in proven], answer.wanted)
            outcome.photos += len(proven)
            outcome.unproven += len(answer.wanted)
            outcome.no_room += len(batch) - len(proven) - len(answer.wanted)
            progress("Photos", start + len(batch), len(paths))
    return outcome


def _record(survey: SurveyFolder, freed: list[str], unproven: list[str]) -> None:
    """Mark some photos as freed, and others as still to be sent."""
    exchange.change_photo_states(survey, freed, ["confirmed", "held"], after="freed")
    stock.note_faults(survey, dict.fromkeys(freed))
    exchange.change_photo_states(survey, unproven, ["confirmed"], after="held")
