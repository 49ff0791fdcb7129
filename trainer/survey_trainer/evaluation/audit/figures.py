"""This module counts a dataset's photos and boxes, in total and by group."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from survey_trainer.datasets.circumstances import day_of, habitat_of
from survey_trainer.datasets.model import LabelledPhoto, boxes_per_species


def dataset_figures(photos: Sequence[LabelledPhoto]) -> dict[str, Any]:
    """Return the figures that `survey-train audit --json` prints."""
    box_counts = boxes_per_species(photos)
    photo_counts = Counter(name for photo in photos for name in set(photo.names))
    return {
        "photos": len(photos),
        "empty_photos": sum(not photo.names for photo in photos),
        "boxes": box_counts.total(),
        "boxes_per_species": dict(box_counts.most_common()),
        "photos_per_species": dict(photo_counts),
        "splits": _figures_by(photos, lambda photo: photo.split),
        "months": _figures_by(photos, _month_of),
        "habitats": _figures_by(photos, habitat_of),
    }


def _month_of(photo: LabelledPhoto) -> str | None:
    day = day_of(photo)
    return f"{day.month:02}" if day else None


def _figures_by(
    photos: Sequence[LabelledPhoto], group_of: Callable[[LabelledPhoto], str | None]
) -> dict[str, dict[str, Any]]:
    groups = defaultdict(list)
    for photo in photos:
        groups[group_of(photo) or "unknown"].append(photo)
    return {
        name: {
            "photos": len(members),
            "boxes_per_species": dict(boxes_per_species(members).most_common()),
        }
        for name, members in sorted(groups.items())
    }
