import numpy as np
import pytest
from PIL import Image

from helpers import meadow
from survey.geometry import Size
from survey_trainer.datasets.model import LabelledPhoto
from survey_trainer.preparation.copies import near_copies
from survey_trainer.preparation.splits import assign_splits


def saved(image, path, split=None, quality=92):
    image.save(path, quality=quality)
    boxes = np.array([(1, 1, 9, 9)], np.float32)
    return LabelledPhoto(path, Size(*image.size), boxes, ("daisy",), split)


@pytest.fixture(scope="module")
def images():
    return [meadow({"daisy": 3}, seed, (384, 320)).image for seed in range(12)]


@pytest.mark.parametrize("given", [None, "train"])
def test_a_resaved_copy_falls_in_the_split_of_its_original(images, tmp_path, given):
    photos = [
        saved(image, tmp_path / f"{n}.jpg", given) for n, image in enumerate(images)
    ]
    copies = [
        saved(image.reduce(2), tmp_path / f"{n} copy.jpg", given, 60)
        for n, image in enumerate(images)
    ]
    splits = {photo.path: photo.split for photo in assign_splits(photos + copies)}
    assert [splits[copy.path] for copy in copies] == [
        splits[photo.path] for photo in photos
    ]
    assert {"train", "valid"} <= set(splits.values())


def test_a_new_copy_joins_the_split_that_its_original_was_given(images, tmp_path):
    given = ["train", "valid", "test", "test"]
    photos = [
        saved(images[n], tmp_path / f"{n}.jpg", split) for n, split in enumerate(given)
    ]
    copies = [
        saved(images[n], tmp_path / f"{n} copy.jpg", quality=60) for n in range(4)
    ]
    assert [photo.split for photo in assign_splits(photos + copies)] == given * 2


def test_photos_that_share_only_their_lighting_are_no_copies(images, tmp_path):
    light = np.linspace(0, 200, 384)[:, None]
    lit = [
        Image.fromarray((np.asarray(image) / 5 + light).astype(np.uint8))
        for image in images
    ]
    photos = [saved(image, tmp_path / f"{n}.jpg") for n, image in enumerate(lit)]
    assert list(near_copies(photos)) == []
