"""Dividing photos into training, validation and test."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from datetime import date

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

Key = Callable[[LabelledPhoto], Hashable]
SHARES: dict[Split, float] = {"train": 0.7, "valid": 0.15, "test": 0.15}


def _known_day(photo: LabelledPhoto) -> date:
    if day := day_of(photo):
        return day
    raise SurveyError(
        f"{photo.path} has no date in its name or EXIF, so it cannot be split by day"
    )


def _boxed(photo: LabelledPhoto) -> tuple[str, ...]:
    return tuple(sorted(photo.names))


GROUPINGS: dict[str, Key] = {
    "photo": lambda photo: (photo.fingerprint(), _boxed(photo)),
    "day": _known_day,
    "site": lambda photo: photo.known.site or photo.path.parent,
}
"""What is kept together. Copies of a photo count as that photo; a site is a folder."""


def _group(photos: Sequence[LabelledPhoto], key: Key) -> list[list[LabelledPhoto]]:
    groups = defaultdict(list)
    for photo in photos:
        groups[key(photo)].append(photo)
    return list(groups.values())


def assign_splits(
    photos: Sequence[LabelledPhoto], by: str = "photo", seed: int = 0
) -> list[LabelledPhoto]:
    """Keeps given splits and divides the rest. Validation photos come out of training if none are given."""
    photos, key = _copies_together(photos), GROUPINGS[by]
    splits = {photo.split for photo in photos}
    if by == "photo" and (None in splits or "valid" not in splits):
        key = _by_look(photos)
        joined = {
            key(photo): split
            for split in reversed(SPLITS)
            for photo in in_split(photos, split)
        }
        photos = [
            replace(photo, split=photo.split or joined.get(key(photo)))
            for photo in photos
        ]
    given = [photo for photo in photos if photo.split]
    done = given + _divide(
        [photo for photo in photos if not photo.split], SHARES, key, seed
    )
    if not any(photo.split == "valid" for photo in done):
        training = [photo for photo in done if photo.split == "train"]
        done = [p for p in done if p.split == "test"] + _divide(
            training, {"train": 0.85, "valid": 0.15}, key, seed
        )
    if not {"train", "valid"} <= {photo.split for photo in done}:
        if given and not any(photo.split == "train" for photo in done):
            raise SurveyError(
                f"no photo is for training: the names of their folders or label files say {given[0].split}"
            )
        raise SurveyError(
            f"too few different {by}s to have both training and validation photos"
        )
    return done


def _by_look(photos: Sequence[LabelledPhoto]) -> Key:
    """One key for a photo and its copies, also those that were resized or saved again.

    Only photos with the same flowers boxed are compared, so most are never decoded.
    """
    exact = GROUPINGS["photo"]
    alike = DisjointSet(map(exact, photos))
    twins = [
        photo
        for group in _group(photos, _boxed)
        if len(group) > 1
        for photo in group
        if photo.names
    ]
    for photo, other in near_copies(twins):
        if _boxed(photo) == _boxed(other):
            alike.merge(exact(photo), exact(other))
    return lambda photo: alike[exact(photo)]


def _copies_together(photos: Sequence[LabelledPhoto]) -> list[LabelledPhoto]:
    """Copies of a photo all take the least held-out split that any of them was given."""
    moved: dict[LabelledPhoto, LabelledPhoto] = {}
    for copies in _group(photos, GROUPINGS["photo"]):
        split = next(
            (
                split
                for split in SPLITS
                if any(photo.split == split for photo in copies)
            ),
            None,
        )
        moved |= {photo: replace(photo, split=split) for photo in copies}
    return [moved[photo] for photo in photos]


def _divide(
    photos: Sequence[LabelledPhoto], shares: dict[Split, float], key: Key, seed: int
) -> list[LabelledPhoto]:
    """Rarest species first, each group goes to the split that is shortest of that species."""
    groups = _group(photos, key)
    groups = [
        groups[index] for index in np.random.default_rng(seed).permutation(len(groups))
    ]
    totals = boxes_per_species(photos)
    totals[""] = sum(
        not photo.names for photo in photos
    )  # Empty photos are shared out like a species.
    contents = [boxes_per_species(members) or {"": len(members)} for members in groups]
    rarest = [min(held, key=lambda name: (totals[name], name)) for held in contents]
    wanted = {
        split: {name: share * total for name, total in totals.items()}
        for split, share in shares.items()
    }
    chosen: dict[int, Split] = {}
    for index in sorted(range(len(groups)), key=lambda index: totals[rarest[index]]):
        chosen[index] = max(
            shares,
            key=lambda split: wanted[split][rarest[index]] / shares[split] ** 0.5,
        )
        for name, count in contents[index].items():
            wanted[chosen[index]][name] -= count
    in_training = [index for index, split in chosen.items() if split == "train"]
    for split in SPLITS[1 : len(shares)]:
        if split not in chosen.values() and len(in_training) > 1:
            chosen[in_training.pop()] = split
    return [
        replace(photo, split=chosen[index])
        for index in sorted(chosen)
        for photo in groups[index]
    ]
