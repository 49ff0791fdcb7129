"""What a detector found: boxes, how surely each is a flower, and of which species."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from survey.counting.config import CountingConfig
from survey.geometry import Floats, Ints, Mask


@dataclass(frozen=True, slots=True)
class Detections:
    """Parallel arrays with a row for each box."""

    boxes: Floats
    """Shape (n, 4)."""
    flower_scores: Floats
    """How likely each box is to hold a flower at all. Shape (n,)."""
    species_scores: Floats
    """How likely each species is, given a flower. Shape (n, species); rows sum to 1."""

    @classmethod
    def from_class_scores(cls, boxes: Floats, class_scores: Floats) -> "Detections":
        """From a softmax over the species and the background, less the background."""
        flower_scores = class_scores.sum(axis=1)
        # The small constant shares out a row of zeros evenly.
        shares = class_scores + 1e-12
        return cls(boxes, flower_scores, shares / shares.sum(axis=1, keepdims=True))

    @classmethod
    def join(cls, parts: Sequence["Detections"]) -> "Detections":
        return cls(
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.flower_scores for part in parts]),
            np.concatenate([part.species_scores for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Ints | Mask) -> "Detections":
        return Detections(
            self.boxes[rows], self.flower_scores[rows], self.species_scores[rows]
        )

    @property
    def labels(self) -> Ints:
        """The index of each box's likeliest species."""
        return self.species_scores.argmax(axis=1)

    @property
    def class_scores(self) -> Floats:
        """How likely each box is to be a flower and of each species."""
        return self.flower_scores[:, None] * self.species_scores

    @property
    def label_scores(self) -> Floats:
        """How likely each box is to be a flower and of its likeliest species."""
        return self.flower_scores * self.species_scores.max(axis=1)

    def with_boxes(self, boxes: Floats) -> "Detections":
        return replace(self, boxes=boxes)

    def passing(self, thresholds: Sequence[float]) -> Mask:
        """Which flower scores reach the threshold of the box's likeliest species."""
        return self.flower_scores >= np.asarray(thresholds)[self.labels]

    def above(self, thresholds: Sequence[float]) -> "Detections":
        return self[self.passing(thresholds)]

    def named(self, config: CountingConfig) -> Mask:
        """Which boxes take their likeliest species' name. The others are unknown."""
        if config.naming_score is None:
            return self.label_scores >= np.asarray(config.thresholds)[self.labels]
        return self.species_scores.max(axis=1) >= config.naming_score

    def totals(self, config: CountingConfig) -> Ints:
        """The number of boxes that count and are named, for each species."""
        counted = self.passing(config.thresholds) & self.named(config)
        return np.bincount(self.labels[counted], minlength=len(config.species))
