"""Which photos or tiles, and which species, each preset learns from."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from survey.counting.config import OTHER_FLOWER
from survey.durable import write_durably
from survey.errors import SurveyError
from survey_trainer.datasets.model import (
    LabelledPhoto,
    Split,
    boxes_per_species,
    in_split,
)
from survey_trainer.preparation.smart_tiles import smart_tiles
from survey_trainer.preparation.splits import assign_splits


@dataclass(frozen=True, slots=True)
class Selection:
    examples: list[LabelledPhoto]
    species: tuple[str, ...]
    left_out: dict[str, str]
    """Why, per species that is not learnt by name."""


def split_tiles(
    photos: Sequence[LabelledPhoto], split_by: str, seed: int
) -> list[LabelledPhoto]:
    """With the paper's tile-level split, tiles are left free for balancing to place."""
    if split_by == "tile":
        return smart_tiles([replace(photo, split=None) for photo in photos]).tiles
    return smart_tiles(assign_splits(photos, split_by, seed)).tiles


def select_for_edge(
    photos: Sequence[LabelledPhoto], split_by: str, seed: int, min_boxes: int
) -> Selection:
    """All the labels. Species too rare to learn become "other flower", unless that would be all of them."""
    if split_by == "tile":
        raise SurveyError(
            "--split-by tile is for --preset paper; the edge preset has no fixed tiles"
        )
    photos = assign_splits(photos, split_by, seed)
    counts = boxes_per_species(in_split(photos, "train"))
    if not counts:
        raise SurveyError("the training photos hold no boxes")
    enough = min_boxes if max(counts.values()) >= min_boxes else 1
    learnt = {
        name if count >= enough else OTHER_FLOWER for name, count in counts.items()
    }
    fate = f"counted as {OTHER_FLOWER}" if OTHER_FLOWER in learnt else "not learnt"
    rare = sorted(boxes_per_species(photos).keys() - learnt - {OTHER_FLOWER})
    left_out = {
        name: f"{counts[name]} training boxes, fewer than {enough}; {fate}"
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
    """A search under a time limit may end differently each time, so `memo` keeps its result for the run."""
    from survey_trainer.preparation.balancing import balance

    tiles = split_tiles(photos, split_by, seed)
    if not memo.exists():
        found = balance(tiles, quotas, seconds, seed)
        if not found.tiles:
            reasons = [f"{name}: {why}" for name, why in found.dropped.items()]
            raise SurveyError(
                "\n".join(
                    [
                        "no species meets the quotas; lower --quotas, or use --preset edge",
                        *reasons,
                    ]
                )
            )
        chosen = {_key(tile): tile.split for tile in found.tiles}
        write_durably(
            memo, json.dumps({"tiles": chosen, "dropped": found.dropped}).encode()
        )
    saved = json.loads(memo.read_bytes())
    tiles = [
        replace(tile, split=saved["tiles"][_key(tile)])
        for tile in tiles
        if _key(tile) in saved["tiles"]
    ]
    return Selection(tiles, tuple(sorted(boxes_per_species(tiles))), saved["dropped"])


def _key(tile: LabelledPhoto) -> str:
    return f"{tile.path.absolute()} {tile.rect.left} {tile.rect.top}"
