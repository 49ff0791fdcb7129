"""This module builds a model's TensorRT engines ahead of a day in the field.

It runs on a rig, so it must not import torch.
"""

from pathlib import Path

from survey.ground.footprint import Footprint
from survey.imaging.photo import Photo
from survey.models.backends import load_model
from survey.models.file import BUILT_IN, ModelFile


def build_engines(
    model: Path | None, photo: Path | None, area_m2: float | None
) -> None:
    """Build, test and cache the engines of a model file, or of the built-in model.

    Each tile size has its own engine. Loading the model builds the one for its
    self-test, and counting `photo` builds those for the camera that took it.
    """
    counter = load_model(ModelFile.load(model or BUILT_IN), "tensorrt").counter
    if photo:
        view = counter.view(Photo.open(photo), Footprint.stated(area_m2))
        counter.count(view)
