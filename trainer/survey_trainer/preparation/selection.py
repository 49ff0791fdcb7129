"""This module selects the photos or tiles, and the species, that a preset learns."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from survey.durable import write_durably
from survey.errors import SurveyError
from survey.names import OTHER_FLOWER
from survey_trainer.datasets.model import (
    LabelledPhoto,
    Split,
    boxes_per_species,
    in_split,
)
from survey_trainer.preparation.smart_tiles import Tiling, smart_tiles
from survey_trainer.preparation.splits import assign_splits


@dataclass(frozen=True, slots=True)
class Selection:
    """A selection holds a run's examples, each with its split, and its species."""

    examples: list[LabelledPhoto]
    species: tuple[str, ...]
    left_out: dict[str, str]
    """This gives the reason for each species that is not learnt by name."""


def split_tiles(
    photos: Sequence[LabelledPhoto], split_by: str, seed: int
) -> list[LabelledPhoto]:
    """Split the photos, and cut them into the paper's tiles.

    With the paper's split by "tile", the tiles get no split, and balancing places them.
    """
    return smart_tiles(_split_photos(photos, split_by, seed)).tiles


def tile_dataset(
    photos: Sequence[LabelledPhoto],
    tile_px: int,
    margin: float,
    split_by: str,
    seed: int,
    for_writing: bool,
) -> Tiling:
    """Cut photos into tiles of any size, to be written as files or only counted.

    Once tiles are files, only their folder keeps those of one photo in one split. So
    photos are split before writing, unless they are too few to fill three splits.
    """
    if split_by == "tile" or (for_writing and len(photos) > 2):
        photos = _split_photos(photos, split_by, seed)
    return smart_tiles(photos, tile_px, margin)


def select_for_edge(
    photos: Sequence[LabelledPhoto], split_by: str, seed: int, min_boxes: int
) -> Selection:
    """Select all photos, and the species that have `min_boxes` training boxes.

    Rarer species are learnt together as "other flower". If no species has that many
    boxes, all are learnt by name.
    """
    if split_by == "tile":
        raise SurveyError(
            "--split-by tile is for --preset paper; the edge preset has no fixed tiles"
        )
    photos = assign_splits(photos, split_by, seed)
    counts = boxes_per_species(in_split(photos, "train"))
    if not counts:
        raise SurveyError("the training photos hold no boxes")
    if max(counts.values()) < min_boxes:
        min_boxes = 1
    learnt = {
        name if count >= min_boxes else OTHER_FLOWER for name, count in counts.items()
    }
    fate = f"counted as {OTHER_FLOWER}" if OTHER_FLOWER in learnt else "not learnt"
    rare = sorted(boxes_per_species(photos).keys() - learnt - {OTHER_FLOWER})
    left_out = {
        name: f"{counts[name]} training boxes, fewer than {min_boxes}; {fate}"
        for name in rare
    }
    return Selection(photos, tuple(sorted(learnt)), left_out)


def select_for_paper(
    photos: Sequence[LabelledPhoto],
    split_by: str,
    seed: int,
    quotas: Mapping[Split, int],
    seconds: float,
    memo: Path,
) -> Selection:
    """Select the paper's balanced subset of tiles.

    A search under a time limit may end differently each time. Its result is therefore
    kept in the file `memo`, from which a resumed run gets the same tiles.
    """
    tiles = split_tiles(photos, split_by, seed)
    if not memo.exists():
        _balance_and_save(tiles, quotas, seconds, seed, memo)
    saved = json.loads(memo.read_bytes())
    splits = saved["tiles"]
    chosen = [
        replace(tile, split=splits[_memo_key(tile)])
        for tile in tiles
        if _memo_key(tile) in splits
    ]
    return Selection(chosen, tuple(sorted(boxes_per_species(chosen))), saved["dropped"])


def _split_photos(
    photos: Sequence[LabelledPhoto], split_by: str, seed: int
) -> list[LabelledPhoto]:
    if split_by == "tile":
        return [replace(photo, split=None) for photo in photos]
    return assign_splits(photos, split_by, seed)


def _balance_and_save(
    tiles: Sequence[LabelledPhoto],
    quotas: Mapping[Split, int],
    seconds: float,
    seed: int,
    memo: Path,
) -> None:
    # The solver is slow to import, and the edge preset does not need it.
    from survey_trainer.preparation.balancing import balance

    subset = balance(tiles, quotas, seconds, seed)
    if not subset.tiles:
        lines = ["no species meets the quotas; lower --quotas, or use --preset edge"]
        lines += [f"{name}: {reason}" for name, reason in subset.dropped.items()]
        raise SurveyError("\n".join(lines))
    splits = {_memo_key(tile): tile.split for tile in subset.tiles}
    document = {"tiles": splits, "dropped": subset.dropped}
    write_durably(memo, json.dumps(document).encode())


def _memo_key(tile: LabelledPhoto) -> str:
    return f"{tile.path.absolute()} {tile.rect.left} {tile.rect.top}"
