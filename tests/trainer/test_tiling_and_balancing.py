from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import lines
from survey.errors import SurveyError
from survey.geometry import Size
from survey.models.file import BUILT_IN, ModelFile
from survey_trainer.cli import main
from survey_trainer.datasets.circumstances import day_of
from survey_trainer.datasets.model import LabelledPhoto, boxes_per_species, in_split
from survey_trainer.datasets.reader import read_datasets
from survey_trainer.evaluation.inference import choose, keep_learnt_in_training
from survey_trainer.preparation.balancing import balance
from survey_trainer.preparation.cut_lines import best_lines, boxes_cut, equal_lines
from survey_trainer.preparation.selection import select_for_edge, split_tiles
from survey_trainer.preparation.smart_tiles import smart_tiles
from survey_trainer.preparation.splits import assign_splits

QUOTAS = {"train": 10, "valid": 2, "test": 2}


def labelled(name, names, size=(100, 100), boxes=None, split=None):
    boxes = np.array(boxes or [(1, 1, 9, 9)] * len(names), np.float32).reshape(-1, 4)
    return LabelledPhoto(Path(name), Size(*size), boxes, tuple(names), split)


@pytest.mark.parametrize("seed", range(40))
def test_no_choice_of_lines_within_the_margin_cuts_fewer_boxes(seed):
    rng = np.random.default_rng(seed)
    size = Size(60, 45)
    corners = rng.uniform(0, 1, (rng.integers(1, 60), 2)) * size
    largest_px = 25 if seed % 2 else 8
    boxes = np.hstack([corners, corners + rng.uniform(2, largest_px, corners.shape)])
    ranges = [
        [(axis, position + shift) for shift in range(-max_shift, max_shift + 1)]
        for (axis, position), max_shift in equal_lines(size, 20, 0.2)
    ]
    best = best_lines(size, boxes, 20, 0.2)
    assert all(line in allowed for line, allowed in zip(best, ranges, strict=True))
    assert boxes_cut(boxes, best) == min(
        boxes_cut(boxes, choice) for choice in product(*ranges)
    )


def test_an_ewd_photo_gives_five_by_three_tiles_and_a_cut_box_keeps_its_largest_part():
    photo = labelled(
        "a",
        ["near", "huge"],
        (6720, 4480),
        [(1300, 100, 1400, 200), (2300, 0, 3300, 50)],
    )
    tiling = smart_tiles([photo])
    assert (len(tiling.tiles), tiling.cut_before, tiling.cut_after) == (15, 2, 1)
    assert sum(tile.rect.size.pixels for tile in tiling.tiles) == photo.size.pixels
    kept = {
        name: box.tolist()
        for tile in tiling.tiles
        for name, box in zip(tile.names, tile.boxes, strict=True)
    }
    assert kept == {"near": [1300, 100, 1400, 200], "huge": [2688, 0, 3300, 50]}


def test_written_tiles_read_back_with_their_pixels_scale_and_split(dataset, tmp_path):
    (report,) = lines(
        "tile", dataset, "--tile-px", 160, "-o", tmp_path / "tiles", command=main
    )
    tiles = read_datasets([tmp_path / "tiles"]).photos
    assert (len(tiles), boxes_per_species(tiles).total()) == (120, report["boxes"])
    assert report["cut_after"] < report["cut_before"]
    assert [tile.pixels_per_m2 for tile in tiles] == pytest.approx([384 * 320] * 120)
    assert len({(tile.path.name.split("_")[0], tile.split) for tile in tiles}) == 30
    for tile in tiles:
        for box in tile.boxes[np.array(tile.names, str) == "dandelion"]:
            crop = np.asarray(Image.open(tile.path).crop(tuple(box)))
            assert crop[..., 0].mean() > 110


def test_balancing_meets_each_quota_exactly_and_says_why_a_species_is_dropped():
    contents = (
        [["a"]] * 9
        + [["a", "a", "b"]] * 3
        + [["b"]] * 12
        + [["rare"]] * 3
        + [["threes"] * 3] * 9
    )
    contents += [["rare", "companion"]] * 2 + [["companion"]] * 13
    found = balance(
        [labelled(str(n), names) for n, names in enumerate(contents)], QUOTAS
    )
    for split, quota in QUOTAS.items():
        assert boxes_per_species(in_split(found.tiles, split)) == {
            "a": quota,
            "b": quota,
        }
    assert len({tile.path for tile in found.tiles}) == len(found.tiles)
    assert found.optimal
    assert "5 boxes, and 14 are needed" in found.dropped["rare"]
    assert "13 boxes on tiles free of dropped species" in found.dropped["companion"]
    assert "exactly" in found.dropped["threes"]


def marsh_photo(number):
    """Make a photo of two tiles. One in ten shows only the rare species `c`."""
    name = f"site{number % 5}/202106{10 + number % 8}1200{number:02}-Marsh.jpg"
    if number % 10 == 0:
        return labelled(name, ["c"], (2700, 1400))
    return labelled(name, ["a", "b"], (2700, 1400), [(1, 1, 9, 9), (2000, 1, 2009, 9)])


PHOTOS = [marsh_photo(number) for number in range(60)]


@pytest.mark.parametrize(
    ("by", "key"),
    [("photo", lambda t: t.path), ("day", day_of), ("site", lambda t: t.path.parent)],
)
def test_splits_keep_a_photos_a_days_or_a_sites_tiles_together(by, key):
    tiles = split_tiles(PHOTOS, by, 0)
    assert {tile.split for tile in tiles} == {"train", "valid", "test"}
    assert len({(key(tile), tile.split) for tile in tiles}) == len(
        {key(tile) for tile in tiles}
    )


def test_the_papers_split_lets_one_photos_tiles_part():
    tiles = balance(
        split_tiles(PHOTOS, "tile", 0), {"train": 34, "valid": 10, "test": 10}
    ).tiles
    assert len({(tile.path, tile.split) for tile in tiles}) > len(
        {tile.path for tile in tiles}
    )


def test_a_rare_species_reaches_every_split_and_the_seed_decides():
    first, again, other = (assign_splits(PHOTOS, seed=seed) for seed in (0, 0, 1))
    assert {photo.split for photo in first if "c" in photo.names} == {
        "train",
        "valid",
        "test",
    }
    assert len(in_split(first, "train")) == pytest.approx(42, abs=2)
    tests = [
        [photo.path for photo in in_split(photos, "test")]
        for photos in (first, again, other)
    ]
    assert tests[0] == tests[1] != tests[2]


def test_validation_photos_come_out_of_training_and_never_out_of_a_given_test():
    photos = assign_splits(
        [
            replace(photo, split="test" if n < 9 else "train")
            for n, photo in enumerate(PHOTOS)
        ]
    )
    assert [photo.path for photo in in_split(photos, "test")] == [
        photo.path for photo in PHOTOS[:9]
    ]
    assert in_split(photos, "valid")
    with pytest.raises(SurveyError, match="too few"):
        assign_splits(PHOTOS[:1])


def test_a_species_too_rare_to_learn_becomes_other_flower():
    selection = select_for_edge(PHOTOS, "photo", 0, 20)
    assert selection.species == ("a", "b", "other flower")
    assert "counted as other flower" in selection.left_out["c"]


def test_a_copy_of_a_training_photo_is_never_held_out():
    photos = [
        replace(PHOTOS[0], split=split) for split in ("valid", "train", "test", None)
    ]
    found = assign_splits([*photos, replace(PHOTOS[1], split="valid")])
    assert [photo.split for photo in found] == ["train"] * 4 + ["valid"]


def test_photos_that_are_all_named_for_testing_say_so():
    with pytest.raises(SurveyError, match="label files say test"):
        assign_splits([replace(photo, split="test") for photo in PHOTOS])


def card_that_used(**photos):
    return ModelFile.load(BUILT_IN).card.model_copy(update={"photos": photos})


def test_a_photo_whose_tile_the_parent_learnt_stays_in_training():
    parent = card_that_used(train=(f"{PHOTOS[0].fingerprint()}@0,0",))
    assert [photo.split for photo in keep_learnt_in_training(PHOTOS[:2], parent)] == [
        "train",
        None,
    ]


def test_a_given_test_split_is_scored_together_with_photos_that_the_run_held_out():
    photos = [replace(PHOTOS[0], split="test"), *PHOTOS[1:3]]
    card = card_that_used(
        test=(PHOTOS[1].fingerprint(),), train=(PHOTOS[2].fingerprint(),)
    )
    assert choose(photos, card, "test", per_tile=False) == (photos[:2], 0)
