"""The model that ships, on rendered meadows and, where they are at hand, real ones."""

import shutil
from pathlib import Path

import pytest
from PIL import Image, ImageStat

import survey
from helpers import STARTER, lines, meadow, run, write_meadow
from survey.demo.flowers import LOOKS
from survey.demo.meadow import render, scatter
from survey.models.notices import FINDER_NOTICE

DATA = Path(__file__).parents[3] / "shared/data"
needs_public_data = pytest.mark.skipif(
    not DATA.exists(), reason="the public datasets are not beside the checkout"
)


@pytest.fixture(scope="module")
def finder():
    return survey.Model.load()


def test_its_flowers_are_unknown_and_every_output_says_why(tmp_path):
    photo = write_meadow(tmp_path / "a.jpg", {"daisy": 3, "rose": 2})
    (line,) = lines("capture", "--source", photo)
    assert line["counts"] == {"unknown flower": 5}
    assert line["notice"] == FINDER_NOTICE
    assert FINDER_NOTICE in run("report", "--format", "csv").stdout
    assert "not checked on this meadow" in run("status").stdout


def test_the_notice_is_the_finders_also_where_it_finds_nothing(tmp_path):
    (line,) = lines("capture", "--source", write_meadow(tmp_path / "a.jpg", {}))
    assert line["counts"] == {}
    assert line["notice"] == FINDER_NOTICE


def test_richness_is_unknown_and_not_zero_until_species_are_told_apart(tmp_path):
    run("capture", "--source", write_meadow(tmp_path / "a.jpg", {"daisy": 3}))
    with survey.Survey.open(Path.home() / "survey-data") as logged:
        (visit,) = logged.visits()
    assert (visit["fcus"], visit["richness"], visit["shannon"]) == (3, None, None)


def test_a_survey_of_the_starter_moves_to_the_finder_and_back(tmp_path):
    photo = write_meadow(tmp_path / "a.jpg", {"daisy": 3})
    run("capture", "--source", photo, "--model", STARTER)
    # The first release kept no copy of its built-in model in the folder.
    shutil.rmtree(Path.home() / "survey-data/models")
    run("capture", "--source", write_meadow(tmp_path / "b.jpg", {"daisy": 2}, 1))
    assert lines("status")[0]["model"] == "built-in finder"
    run("recount")
    assert lines("capture", "--source", photo)[0]["counts"] == {"unknown flower": 3}
    run("recount", "--model", STARTER)
    assert lines("capture", "--source", photo)[0]["counts"] == {"daisy": 3}


def test_large_flowers_count_once_each(finder):
    flowers = scatter(dict.fromkeys(LOOKS, 6), 3, size_range_px=(500, 700))
    assert finder.count(render(flowers, 3).jpeg()).counts == {"unknown flower": 30}


@pytest.mark.parametrize("size", [(640, 640), (700, 500)])
def test_every_turn_and_mirror_of_a_photo_gives_the_same_flowers(finder, size):
    image = meadow({"daisy": 4, "dandelion": 3}, size=size).image
    scores = sorted(flower.score for flower in finder.count(image).detections)
    assert len(scores) == 7
    for turn in Image.Transpose:
        turned = image.transpose(turn)
        flowers = finder.count(turned).detections
        assert sorted(flower.score for flower in flowers) == scores
        for flower in flowers:  # Each box is on petals, which are redder than grass.
            assert ImageStat.Stat(turned.crop(flower.box)).mean[0] > 110


@needs_public_data
def test_it_finds_the_one_flower_among_stones_leaves_and_tapes(finder):
    result = finder.count(DATA / "quadrats/CBN-can-A1-20230705.jpg", area_m2=0.25)
    assert len(result.detections) <= 6
    left, top, right, bottom = max(result.detections, key=lambda f: f.score).box
    assert left < 2378 < right
    assert top < 2712 < bottom


@needs_public_data
def test_a_photo_in_display_p3_counts_as_it_does_in_srgb(finder):
    in_p3 = finder.count(DATA / "faults/colour/display-p3.png")
    in_srgb = finder.count(DATA / "faults/colour/srgb.png")
    assert in_srgb.detections
    assert in_p3.counts == in_srgb.counts
