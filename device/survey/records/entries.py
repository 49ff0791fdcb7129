"""What the journal holds. Each class is a kind of row, stored as JSON; its fields are a stored format."""

import hashlib
from typing import Annotated, ClassVar, Literal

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

from survey.ground.position import Latitude, Longitude, Position
from survey.names import place_key, species_key

Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Box = tuple[float, float, float, float]
Stamp = str
"""Names a journal row everywhere: `writer:seq`."""

UNASSIGNED = "unassigned"
"""The site or plot of a frame for which none was given."""
CHOICE = "model"
"""The key of the rows that choose a model."""


def site_id(site: str) -> str:
    return hashlib.sha256(f"site\0{place_key(site)}".encode()).hexdigest()[:16]


def plot_id(site: str, plot: str) -> str:
    return hashlib.sha256(
        f"plot\0{place_key(site)}\0{place_key(plot)}".encode()
    ).hexdigest()[:16]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Entry(Record):
    kind: ClassVar[str]

    @property
    def key(self) -> str:
        """What the entry is about."""
        raise NotImplementedError

    @property
    def only_a_name(self) -> bool:
        """Such an entry sorts before all others, so that a plot typed in on a rig never hides its description."""
        return False


# Descriptions. Of those with one key, the last in the logical order holds.


class Site(Entry):
    kind = "site"
    name: str

    @property
    def key(self) -> str:
        return site_id(self.name)


class Plot(Entry):
    kind = "plot"
    site: str
    name: str
    order: int | None = None
    """Its place in the imported list, which is the order of a round."""
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    habitat: str = ""
    notes: str = ""

    @property
    def key(self) -> str:
        return plot_id(self.site, self.name)

    @property
    def only_a_name(self) -> bool:
        return self == Plot(site=self.site, name=self.name)


class Species(Entry):
    """None is unknown, never zero."""

    kind = "species"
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
    """A model that made counts. With `chosen`, which never syncs, it became this copy's current model."""

    kind = "model"
    id: Hash
    name: str
    species: tuple[str, ...]
    trial_only: bool
    chosen: bool = True

    @property
    def key(self) -> str:
        return CHOICE if self.chosen else f"model {self.id}"


# A frame, and everything said about it afterwards.


class AboutFrame(Entry):
    frame_id: Hash

    @property
    def key(self) -> str:
        return self.frame_id


class Frame(AboutFrame):
    """Its id is its photo's SHA-256."""

    kind = "frame"
    source: str
    suffix: Annotated[str, Field(pattern=r"^\.[a-z0-9]{1,5}$")]
    width: PositiveInt
    height: PositiveInt
    site: str
    plot: str
    taken: AwareDatetime
    """With the local offset."""
    time_source: Literal["gps", "exif", "device", "file"]
    clock_trusted: bool
    device_time: AwareDatetime
    area_m2: PositiveFloat
    area_basis: Literal["quadrat", "rangefinder", "height", "stated", "nominal"]
    quadrat: tuple[tuple[float, float], ...] | None = None
    height_m: float | None = None
    position: Position | None = None
    device: str
    observer: str = ""
    habitat: str = ""
    notes: str = ""
    doubts: tuple[str, ...] = ()
    """Why it should be retaken. It stays out of the totals until someone accepts it."""
    repeats: Hash | None = None
    """The earlier frame whose ground it shows again."""
    demo: bool = False


class Count(AboutFrame):
    """One model on one frame."""

    kind = "count"
    model_id: Hash
    trial_only: bool
    backend: str
    threshold: float | None = None
    """Where one was used in place of the model's own."""
    reason: str | None = None
    """Why the frame was not assessed; None if it was counted."""
    species: tuple[str, ...] = ()
    detections: tuple[tuple[Box, tuple[tuple[int, float], ...]], ...] = ()
    """Each box with its five best species, as indexes into `species`, and their scores."""

    @model_validator(mode="after")
    def _named(self) -> "Count":
        used = {
            index for _, guesses in self.detections for index, _ in guesses or [(-1, 0)]
        }
        if not used.issubset(range(len(self.species))):
            raise ValueError("a detection has no species")
        return self


class Correction(AboutFrame):
    author: str
    made: AwareDatetime
    batch: str
    """Shared by the corrections of one action, which are undone together."""
    supersedes: Stamp


class Move(Correction):
    kind = "move"
    site: str
    plot: str


class Retime(Correction):
    kind = "retime"
    taken: AwareDatetime


class Ruling(Correction):
    kind = "ruling"
    ruling: Literal["accepted", "voided", "retaken"]
    replaced_by: Hash | None = None


class FlowerFix(Correction):
    """Placed by its box, so that it still applies after a recount."""

    kind = "flower"
    origin: Box
    """The flower's box when it was first detected or added."""
    box: Box
    species: str | None
    """None: there is no flower here."""
    added_to: Stamp | None = None
    """For a missed flower, the count that missed it."""


class Review(Correction):
    """These are all the frame's flowers, whatever any model says."""

    kind = "review"
    model_id: Hash | None
    flowers: tuple[tuple[Box, str, bool], ...]
    """Box, species, and whether a person added it."""


class Undo(Correction):
    """Cancels the row that it supersedes."""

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
        Undo,
    )
}
