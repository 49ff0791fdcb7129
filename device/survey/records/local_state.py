"""Local state is what one copy of a survey knows about itself. It never syncs."""

import json
from collections.abc import Callable
from typing import Any, Generic, Literal, TypeVar

from survey.records.database import Database

T = TypeVar("T")
PhotoFault = Literal["missing", "damaged"]


class _Stored(Generic[T]):
    """This descriptor keeps an attribute as JSON in a row of the `local` table."""

    def __init__(self, name: str, from_json: Callable[[Any], T]) -> None:
        self.name = name
        self.from_json = from_json

    def __get__(self, state: "LocalState", owner: type) -> T | None:
        text = state.db.value("SELECT value FROM local WHERE name = ?", [self.name])
        value = None if text is None else json.loads(text)
        return None if value is None else self.from_json(value)

    def __set__(self, state: "LocalState", value: T | None) -> None:
        with state.db.transaction():
            state.db.execute(
                "INSERT OR REPLACE INTO local VALUES (?, ?)",
                [self.name, json.dumps(value)],
            )


class LocalState:
    """Each attribute is read from the database, and is None until it has been set.

    An assignment is durable at once, or with the transaction that it is part of.
    The names in quotes are a stored format.
    """

    __slots__ = ("db",)

    demo = _Stored("demo", bool)
    """This is True if the survey holds demo frames, and False if it holds real ones."""
    photo_bytes = _Stored("photo_bytes", int)
    """This is the size of the last photo that was logged."""
    last_frame = _Stored("last_frame", str)
    """This is the id of the last frame that this copy took in."""
    plot = _Stored[tuple[str, str]]("plot", tuple)
    """These are the names of the site and plot at which a restarted rig goes on."""
    served_at = _Stored("served_at", str)
    """This is the URL at which this copy's server last ran."""
    hub_model = _Stored("hub_model", str)
    """This is the id of the last model that was installed from a hub."""
    survey_ids = _Stored[list[str]]("survey_ids", list)
    """These are the ids that the survey goes by, as `sync/membership.py` explains."""
    has_hub = _Stored("has_hub", bool)
    """This is True once this copy has synced with a hub, or with a hub's stick."""
    last_peer = _Stored("last_peer", str)
    """This is the hub's URL or the stick's folder that this copy last synced with."""
    own_receipts = _Stored[list[str]]("own_receipts", list)
    """These are the ids of the latest receipts that this copy left on sticks."""
    lost_photos = _Stored[dict[str, PhotoFault]]("lost_photos", dict)
    """These are the frames whose photo is known to be lost, as `stock.py` explains."""

    def __init__(self, db: Database) -> None:
        self.db = db
