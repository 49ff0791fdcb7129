"""Running a network on the validation photos, during training and after it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torchvision.models.detection import FasterRCNN

from survey.counting.counter import FlowerCounter
from survey.errors import NotAssessed
from survey.models.card import ModelCard
from survey_trainer.datasets.model import LabelledPhoto, thinned
from survey_trainer.evaluation import metrics
from survey_trainer.networks.torch_detector import TorchDetector
from survey_trainer.training.photo_cache import PhotoCache

QUICK_MEGAPIXELS = 8


@dataclass(frozen=True, slots=True)
class Validation:
    photos: Sequence[LabelledPhoto]
    card: ModelCard
    cache: PhotoCache

    def quick(self) -> "Validation":
        """A small sample, which is enough to watch training by."""
        sample = thinned(self.photos, self.card.pixels_per_m2, QUICK_MEGAPIXELS)
        return replace(self, photos=sample)

    def outcomes(self, network: FasterRCNN) -> list[metrics.PhotoOutcome]:
        """Each photo's candidates, before any rescoring."""
        counter = FlowerCounter(TorchDetector(network, self.card.strides), self.card)
        outcomes = []
        for photo in self.photos:
            pixels, boxes = self.cache.view(photo)
            resolution = min(photo.pixels_per_m2, self.card.pixels_per_m2)
            found = counter.detect(pixels, resolution)
            labels = photo.labels(self.card.species)
            outcomes.append(metrics.PhotoOutcome(found, boxes, labels))
        return outcomes

    def ap50(self, network: FasterRCNN) -> float:
        try:
            return metrics.ap50(self.outcomes(network))
        except NotAssessed:  # A network that has barely begun sees flowers everywhere.
            return 0.0
