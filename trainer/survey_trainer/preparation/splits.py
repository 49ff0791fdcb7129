"""This module divides photos into training, validation and test splits."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from survey.errors import SurveyError
from survey_trainer.datasets.circumstances import day_of
from survey_trainer.datasets.model import (
    SPLITS,
    LabelledPhoto,
    Split,
    boxes_per_species,
    in_split,
)
from survey_trainer.preparation.copies import near_copies

GroupKey = Callable[[LabelledPhoto], Hashable]
"""Photos for which such a function gives equal values stay in one split."""

SHARES: dict[Split, float] = {"train": 0.7, "valid": 0.15, "test": 0.15}
SHARES_WITHOUT_TEST: dict[Split, float] = {"train": 0.85, "valid": 0.15}

_NO_FLOWERS = ""
"""Photos without flowers are shared out as though they were a species of this name."""


def _sorted_names(photo: LabelledPhoto) -> tuple[str, ...]:
    return tuple(sorted(photo.names))


def _content_key(photo: LabelledPhoto) -> tuple[str, tuple[str, ...]]:
    """Return a key that a photo shares with its exact copies."""
    return photo.fingerprint(), _sorted_names(photo)


def _day_key(photo: LabelledPhoto) -> date:
    day = day_of(photo)
    if day is None:
        raise SurveyError(
            f"{photo.path} has no date in its name or EXIF, so it cannot be split "
            "by day"
        )
    return day


def _site_key(photo: LabelledPhoto) -> str | Path:
    """Return a photo's site in the records, or else its folder."""
    return photo.known.site or photo.path.parent


GROUP_KEYS: dict[str, GroupKey] = {
    "photo": _content_key,
    "day": _day_key,
    "site": _site_key,
}


def assign_splits(
    photos: Sequence[LabelledPhoto], by: str = "photo", seed: int = 0
) -> list[LabelledPhoto]:
    """Give every photo a split, keeping those that the dataset gave.

    `by` says what stays together: a "photo" and its copies, a "day" or a "site". If
    that leaves no validation photos, they are taken from the training photos.
    """
    photos = _with_exact_copies_together(photos)
    key = GROUP_KEYS[by]
    given_splits = {photo.split for photo in photos}
    needs_dividing = None in given_splits or "valid" not in given_splits
    if by == "photo" and needs_dividing:
        key = _near_copy_key(photos)
        photos = _with_splits_of_copies(photos, key)

    given = [photo for photo in photos if photo.split]
    unassigned = [photo for photo in photos if not photo.split]
    assigned = given + _stratify(unassigned, SHARES, key, seed)
    if not in_split(assigned, "valid"):
        training = in_split(assigned, "train")
        divided = _stratify(training, SHARES_WITHOUT_TEST, key, seed)
        assigned = in_split(assigned, "test") + divided

    if given and not in_split(assigned, "train"):
        raise SurveyError(
            "no photo is for training: the names of their folders or label files "
            f"say {given[0].split}"
        )
    if not in_split(assigned, "train") or not in_split(assigned, "valid"):
        raise SurveyError(
            f"too few different {by}s to have both training and validation photos"
        )
    return assigned


def _group(photos: Sequence[LabelledPhoto], key: GroupKey) -> list[list[LabelledPhoto]]:
    groups = defaultdict(list)
    for photo in photos:
        groups[key(photo)].append(photo)
    return list(groups.values())


def _group_splits(
    photos: Sequence[LabelledPhoto], key: GroupKey
) -> dict[LabelledPhoto, Split | None]:
    """Map each photo to the first of train, valid and test that its group has."""
    splits: dict[LabelledPhoto, Split | None] = {}
    for group in _group(photos, key):
        given = [photo.split for photo in group if photo.split]
        for photo in group:
            splits[photo] = min(given, key=SPLITS.index) if given else None
    return splits


def _with_exact_copies_together(photos: Sequence[LabelledPhoto]) -> list[LabelledPhoto]:
    """Move exact copies into one split, so that no training photo is also held out."""
    splits = _group_splits(photos, _content_key)
    return [replace(photo, split=splits[photo]) for photo in photos]


def _with_splits_of_copies(
    photos: Sequence[LabelledPhoto], key: GroupKey
) -> list[LabelledPhoto]:
    """Give each photo that has no split the split of a copy that has one."""
    splits = _group_splits(photos, key)
    return [replace(photo, split=photo.split or splits[photo]) for photo in photos]


def _near_copy_key(photos: Sequence[LabelledPhoto]) -> GroupKey:
    """Make a key that a photo shares with its copies, even resized or resaved ones.

    Only photos with the same boxed species are compared, so most are never decoded.
    """
    candidates = []
    for group in _group(photos, _sorted_names):
        if len(group) > 1 and group[0].names:
            candidates += group
    copies = DisjointSet(map(_content_key, photos))
    for photo, other in near_copies(candidates):
        if _sorted_names(photo) == _sorted_names(other):
            copies.merge(_content_key(photo), _content_key(other))
    return lambda photo: copies[_content_key(photo)]


def _stratify(
    photos: Sequence[LabelledPhoto],
    shares: dict[Split, float],
    key: GroupKey,
    seed: int,
) -> list[LabelledPhoto]:
    """Divide groups of photos, so that each split gets its share of every species."""
    groups = _group(photos, key)
    order = np.random.default_rng(seed).permutation(len(groups))
    groups = [groups[index] for index in order]
    totals = boxes_per_species(photos)
    totals[_NO_FLOWERS] = sum(not photo.names for photo in photos)
    contents = [
        boxes_per_species(group) or {_NO_FLOWERS: len(group)} for group in groups
    ]
    splits = _assign_rarest_first(contents, totals, shares)

    # A split that got nothing takes a group from training, if one can be spared.
    training = [index for index, split in splits.items() if split == "train"]
    for split in shares:
        if split not in splits.values() and len(training) > 1:
            splits[training.pop()] = split

    return [
        replace(photo, split=splits[index])
        for index, group in enumerate(groups)
        for photo in group
    ]


def _assign_rarest_first(
    contents: Sequence[Mapping[str, int]],
    totals: Mapping[str, int],
    shares: dict[Split, float],
) -> dict[int, Split]:
    """Choose a split for each group, given its number of boxes per species.

    This is iterative stratification. Groups are taken in order of their rarest species,
    and each goes to the split that is shortest of that species.
    """
    rarest = [min(counts, key=lambda name: (totals[name], name)) for counts in contents]
    shortfall = {
        split: {name: share * total for name, total in totals.items()}
        for split, share in shares.items()
    }
    splits: dict[int, Split] = {}
    for index in sorted(range(len(contents)), key=lambda index: totals[rarest[index]]):
        # Dividing by the root of the share gives the small splits an earlier turn.
        needs = {
            split: shortfall[split][rarest[index]] / share**0.5
            for split, share in shares.items()
        }
        neediest = max(needs, key=needs.__getitem__)
        splits[index] = neediest
        for name, count in contents[index].items():
            shortfall[neediest][name] -= count
    return splits
