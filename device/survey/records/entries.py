"""These classes are the kinds of row that the journal holds.

Each is stored as JSON, so its fields are a stored format.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from survey.ground.footprint import Corners, Footprint
from survey.ground.position import Latitude, Longitude, Position
from survey.models.notices import notice_for
from survey.names import place_key, species_key

Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Box = tuple[float, float, float, float]
"""A box is left, top, right and bottom, in pixels of the upright photo."""
StoredBox = tuple[Box, tuple[tuple[int, float], ...]]
"""A box with its best guesses, each an index into a list of species and a score."""
Stamp = str
"""A stamp, `writer:seq`, names one journal row in every copy of the survey."""

UNASSIGNED = "unassigned"
"""A frame gets this site or plot if none was given."""
RECOVERED_NOTE = "recovered by survey check"
"""A frame has this note if it was logged from its stored photo alone."""
MODEL_CHOICE_KEY = "model"
"""The rows that choose the current model have this key."""


def site_id(site: str) -> str:
    """Return a site's id, which every copy derives alike from the name."""
    return _short_hash(f"site\0{place_key(site)}")


def plot_id(site: str, plot: str) -> str:
    """Return a plot's id, which every copy derives alike from the names."""
    return _short_hash(f"plot\0{place_key(site)}\0{place_key(plot)}")


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class Record(BaseModel):
    """A record is validated when it is made, and cannot be changed afterwards."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Entry(Record):
    """An entry is the content of one journal row."""

    kind: ClassVar[str]

    @property
    def key(self) -> str:
        """The key says what the entry is about. Rows are looked up by it."""
        raise NotImplementedError

    @property
    def only_a_name(self) -> bool:
        """This is true of an entry that says no more than that something exists.

        It sorts before all others, so that a plot whose name was typed in on a rig
        never hides the description that was imported on the hub.
        """
        return False

    def body(self) -> str:
        """Return the JSON that is stored in the journal."""
        return self.model_dump_json(exclude_defaults=True)


E = TypeVar("E", bound=Entry, covariant=True)


@dataclass(frozen=True, slots=True)
class Logged(Generic[E]):
    """This is a journal row that has been read back, with its entry parsed."""

    stamp: Stamp
    clock: int
    entry: E

    @property
    def writer(self) -> str:
        return self.stamp.partition(":")[0]

    @property
    def order(self) -> tuple[int, str]:
        """Every copy sorts its rows by this."""
        return self.clock, self.writer


# These entries are descriptions. `descriptions.py` merges those that have one key.

D = TypeVar("D", bound="Description")


class Description(Entry):
    """A description states some details of a site, plot or species."""

    detail_fields: ClassVar[dict[str, tuple[str, ...]]]
    """This maps each detail to the fields that hold it, and that change together."""

    replaces: tuple[Stamp, ...] | None = Field(default=None, exclude=True)
    """These rows gave its details before. The journal fills this in, since format 2."""

    @classmethod
    def columns(cls) -> list[str]:
        """Return the names of the fields that a list shows."""
        return [name for name in cls.model_fields if name != "replaces"]

    def details(self) -> dict[str, dict[str, Any]]:
        """Return the fields of each detail that it states. A blank states nothing."""
        return {
            detail: {field: getattr(self, field) for field in fields}
            for detail, fields in self.detail_fields.items()
            if getattr(self, fields[0]) not in (None, "")
        }

    def with_details_of(self: D, other: "Description") -> D:
        """Return a copy with another description's details laid over its own."""
        fields: dict[str, Any] = {}
        for values in other.details().values():
            fields.update(values)
        return self.model_copy(update=fields)

    def contradicts(self, other: "Description") -> bool:
        """Tell whether both state some detail, and state it differently."""
        theirs = other.details()
        return any(
            theirs.get(detail, values) != values
            for detail, values in self.details().items()
        )

    def stating_only(self: D, details: Iterable[str]) -> D:
        """Return a copy in which all other details are blank."""
        others = self.detail_fields.keys() - details
        blank = {field for detail in others for field in self.detail_fields[detail]}
        return self.model_validate(self.model_dump(exclude=blank))

    def body(self) -> str:
        fields = self.model_dump(exclude_defaults=True)
        return json.dumps({**fields, "replaces": self.replaces}, ensure_ascii=False)


class Site(Description):
    """A site is a named group of plots."""

    kind = "site"
    detail_fields: ClassVar = {"sensitive": ("sensitive",)}
    name: str
    sensitive: bool | None = None
    """This says whether to hide its position. If it is None, its species decide."""

    @property
    def key(self) -> str:
        return site_id(self.name)


class Plot(Description):
    """A plot is a place in a site that is visited and photographed."""

    kind = "plot"
    detail_fields: ClassVar = {
        "order": ("order",),
        "position": ("latitude", "longitude"),
        "habitat": ("habitat",),
        "notes": ("notes",),
    }
    site: str
    name: str
    order: int | None = None
    """This is its place in the imported list, which is the order of a round."""
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    habitat: str = ""
    notes: str = ""

    @property
    def key(self) -> str:
        return plot_id(self.site, self.name)

    @property
    def only_a_name(self) -> bool:
        return not self.details()


class Species(Description):
    """This describes a species. A field that is None is unknown, and never zero."""

    kind = "species"
    detail_fields: ClassVar = {
        "scientific name": ("scientific_name",),
        "common name": ("common_name",),
        "family": ("family",),
        "count unit": ("count_unit",),
        "flowers per FCU": ("flowers_per_fcu",),
        "FCUs per plant": ("fcus_per_plant",),
        "nectar": ("nectar_ug_per_flower_day",),
        "sensitive": ("sensitive",),
    }
    name: str
    scientific_name: str | None = None
    common_name: str | None = None
    family: str | None = None
    count_unit: str | None = None
    flowers_per_fcu: PositiveFloat | None = None
    fcus_per_plant: PositiveFloat | None = None
    nectar_ug_per_flower_day: NonNegativeFloat | None = None
    sensitive: bool | None = None

    @property
    def key(self) -> str:
        return f"species {species_key(self.name)}"


class ModelEntry(Entry):
    """This describes a model that made counts.

    With `chosen`, it also records that the model became this copy's current one. Such
    a row never syncs, so installing a model writes one row of each sort.
    """

    kind = "model"
    id: Hash
    name: str
    species: tuple[str, ...]
    trial_only: bool
    chosen: bool = True

    @property
    def key(self) -> str:
        return MODEL_CHOICE_KEY if self.chosen else f"model {self.id}"

    @property
    def notice(self) -> str | None:
        """This is the warning that goes with a trial model's counts."""
        return notice_for(self.trial_only, self.species)


# These entries are a frame, and everything that is said about it afterwards.


class AboutFrame(Entry):
    """All entries about one frame have the frame's id as their key."""

    frame_id: Hash

    @property
    def key(self) -> str:
        return self.frame_id


class Frame(AboutFrame):
    """A frame is one photo of the ground. Its id is the photo's SHA-256."""

    kind = "frame"
    source: str
    suffix: Annotated[str, Field(pattern=r"^\.[a-z0-9]{1,5}$")]
    width: PositiveInt
    height: PositiveInt
    site: str
    plot: str
    taken: AwareDatetime
    """This time carries the local UTC offset, which decides the day of the visit."""
    time_source: Literal["gps", "exif", "device", "file"]
    clock_trusted: bool
    device_time: AwareDatetime
    area_m2: PositiveFloat
    area_basis: Literal["quadrat", "rangefinder", "height", "stated", "nominal"]
    quadrat: Corners | None = None
    height_m: float | None = None
    position: Position | None = None
    device: str
    observer: str = ""
    habitat: str = ""
    notes: str = ""
    doubts: tuple[str, ...] = ()
    """These are reasons to retake it. It is left out of the totals until accepted."""
    repeats: Hash | None = None
    """This is the earlier frame whose ground it shows again."""
    demo: bool = False

    @property
    def footprint(self) -> Footprint:
        return Footprint(self.area_m2, self.area_basis, self.quadrat)


class Count(AboutFrame):
    """A count is one model's result for one frame. A recount adds another."""

    kind = "count"
    model_id: Hash
    trial_only: bool
    backend: str
    area_m2: PositiveFloat | None = None
    """With `quadrat`, this is the footprint that was counted. Format 1 lacks both."""
    quadrat: Corners | None = None
    threshold: float | None = None
    """This is set if one threshold was used in place of the model's own."""
    reason: str | None = None
    """This says why the frame was not assessed, and is None if it was counted."""
    species: tuple[str, ...] = ()
    detections: tuple[StoredBox, ...] = ()
    """These are the flowers that count. Each one's first guess is its name."""
    flower_scores: tuple[float, ...] = ()
    """There is one for each detection, or none in a count from an older release."""
    near_threshold: tuple[tuple[StoredBox, float], ...] = ()
    """These boxes, each with its flower score, just failed to count."""

    @property
    def notice(self) -> str | None:
        """This is the warning that goes with a trial model's counts."""
        return notice_for(self.trial_only, self.species)

    @model_validator(mode="after")
    def _require_species(self) -> "Count":
        if len(self.flower_scores) not in (0, len(self.detections)):
            raise ValueError("there must be one flower score for each detection")
        known = range(len(self.species))
        near = [stored for stored, _ in self.near_threshold]
        for _, guesses in (*self.detections, *near):
            if not guesses or not all(index in known for index, _ in guesses):
                raise ValueError("a detection has no species")
        return self


class Correction(AboutFrame):
    """A correction is something that a person said about a frame afterwards."""

    author: str
    made: AwareDatetime
    batch: str
    """The corrections of one action share this id, and are undone together."""
    supersedes: Stamp
    follows: tuple[Stamp, ...] | None = None
    """Its copy held these corrections, and all that they follow. Format 1 lacks it."""


class Move(Correction):
    """A move assigns the frame to another site and plot."""

    kind = "move"
    site: str
    plot: str


class Retime(Correction):
    """A retime corrects when the frame was taken."""

    kind = "retime"
    taken: AwareDatetime


class Ruling(Correction):
    """A ruling lets the frame into the totals, or leaves it out of them."""

    kind = "ruling"
    ruling: Literal["accepted", "voided", "retaken"]
    replaced_by: Hash | None = None


class FlowerFix(Correction):
    """A fix renames, moves, deletes or adds one flower.

    It still applies after a recount. `fixes.py` does the matching.
    """

    kind = "flower"
    flower_id: str | None = None
    """Format 1 lacks this and `made_on`, and names the flower by its `origin`."""
    made_on: Stamp | None = None
    """This is the count or review that the person was looking at."""
    aliases: tuple[str, ...] = ()
    """These are the ids under which the flower was fixed in other counts."""
    origin: Box
    """This is the flower's box before the fix, or in format 1, before any fix."""
    box: Box
    species: str | None
    """None means that there is no flower here."""
    added_to: Stamp | None = None
    """For a flower that a person added, this is the count or review that lacked it."""


class Review(Correction):
    """A review lists all of a frame's flowers. It outranks even a later count."""

    kind = "review"
    model_id: Hash | None
    flowers: tuple[tuple[Box, str, bool], ...]
    """Each is a box, a species, and whether a person added the flower."""
    flower_ids: tuple[str, ...] = ()
    """The flowers keep the ids that they had before. Format 1 lacks them."""

    @model_validator(mode="after")
    def _require_ids(self) -> "Review":
        if len(self.flower_ids) not in (0, len(self.flowers)):
            raise ValueError("there must be one id for each flower")
        return self


class KeepLogging(Correction):
    """This chooses among the rows with which several copies logged the same photo."""

    kind = "logging"
    kept: Stamp
    rejected: tuple[Stamp, ...]


class Undo(Correction):
    """An undo cancels the row that it supersedes."""

    kind = "undo"


KINDS: dict[str, type[Entry]] = {
    entry.kind: entry
    for entry in (
        Site,
        Plot,
        Species,
        ModelEntry,
        Frame,
        Count,
        Move,
        Retime,
        Ruling,
        FlowerFix,
        Review,
        KeepLogging,
        Undo,
    )
}
DESCRIPTIONS = (Site.kind, Plot.kind, Species.kind)
CORRECTIONS = tuple(
    name for name, kind in KINDS.items() if issubclass(kind, Correction)
)
