"""What a detector found."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survey.geometry import Floats, Ints, Mask


@dataclass(frozen=True, slots=True)
class Detections:
    """Parallel arrays: `boxes` (n, 4), and `class_scores` (n, species) without the background."""

    boxes: Floats
    class_scores: Floats

    @classmethod
    def join(cls, parts: Sequence["Detections"]) -> "Detections":
        return cls(
            np.concatenate([p.boxes for p in parts]),
            np.concatenate([p.class_scores for p in parts]),
        )

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Ints | Mask) -> "Detections":
        return Detections(self.boxes[rows], self.class_scores[rows])

    @property
    def labels(self) -> Ints:
        """Each box's one species, as an index."""
        return self.class_scores.argmax(axis=1)

    @property
    def scores(self) -> Floats:
        return self.class_scores.max(axis=1)

    def with_boxes(self, boxes: Floats) -> "Detections":
        return Detections(boxes, self.class_scores)

    def passing(self, thresholds: Sequence[float]) -> Mask:
        """Which boxes reach their species' threshold."""
        return self.scores >= np.asarray(thresholds)[self.labels]

    def above(self, thresholds: Sequence[float]) -> "Detections":
        return self[self.passing(thresholds)]

    def totals(self) -> Ints:
        """FCUs per species index."""
        return np.bincount(self.labels, minlength=self.class_scores.shape[1])
