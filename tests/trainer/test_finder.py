"""Composing the finder's scenes, and the command that trains on them."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from helpers import run
from survey.demo.meadow import render, scatter
from survey.geometry import areas
from survey_trainer.cli import main
from survey_trainer.datasets.meadows import save_meadow
from survey_trainer.datasets.reader import read_background, read_datasets
from survey_trainer.finder import cutouts, recipe, scenes
from survey_trainer.finder.materials import cover_unboxed_flowers, gather
from survey_trainer.networks.checkpoint import Checkpoint
from survey_trainer.networks.presets import build_network

GREEN = (40, 110, 40)
YELLOW = (250, 220, 20)


def discs(*boxes):
    image = Image.new("RGB", (300, 200), GREEN)
    for box in boxes:
        ImageDraw.Draw(image).ellipse(box, YELLOW)
    return np.asarray(image)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finder")
    size = (480, 400)
    for seed in range(8):
        flowers = scatter(
            {"daisy": 2, "dandelion": 2}, seed, size, size_range_px=(70, 110)
        )
        save_meadow(render(flowers, seed, size), folder / f"boxed/{seed}.jpg")
    (folder / "ground").mkdir()
    render([], 9, size).image.save(folder / "ground/grass.jpg")
    return folder


@pytest.fixture(scope="module")
def composer(sources):
    photos = read_datasets([sources / "boxed"]).photos
    materials = gather(photos, None, [read_background(sources / "ground")])
    return scenes.Composer(materials, 3, np.random.default_rng(0))


def test_a_cut_out_holds_the_flower_and_none_of_its_ground():
    box = np.array([60, 50, 160, 150], float)
    cutout = cutouts.cut_out_flower(discs(box.tolist()), box)
    assert cutouts.is_clean(cutout, box)
    solid = cutout[cutout[..., 3] > 200]
    assert len(solid) == pytest.approx(np.pi * 50**2, rel=0.1)
    assert (solid[:, :3] == YELLOW).all()


def test_a_flower_without_a_box_is_covered_and_never_shown_as_ground():
    boxed = (20, 20, 80, 80)
    unboxed = (150, 100, 210, 160)
    covered = cover_unboxed_flowers(discs(boxed, unboxed), np.array([boxed]))
    yellow = (covered.pixels[..., :3] == YELLOW).all(axis=2)
    shown = covered.pixels[..., 3]
    assert shown[:, 120:][yellow[:, 120:]].max() == 0
    assert shown[20:80, 20:80].min() == 255
    assert shown[:60, 230:].min() == 255


def test_a_scene_depends_only_on_the_seed_and_its_number(composer):
    first, again, other = (recipe.Scenes(composer, 0)(n)[0] for n in (5, 5, 6))
    assert first.equal(again)
    assert not first.equal(other)


def test_boxes_mark_the_planted_flowers_and_nothing_else(composer, monkeypatch):
    """Every flower is made pure magenta, a colour that nothing else has."""
    magenta = np.full((40, 40, 4), (255, 0, 255, 255), np.uint8)
    monkeypatch.setattr(scenes.planting, "choose_species", lambda *_: [magenta])
    monkeypatch.setattr(scenes, "photograph", lambda pixels, *_: pixels.copy())
    monkeypatch.setattr(scenes, "REAL_PHOTO_SHARE", 0)
    inside = outside = box_area = 0
    for seed in range(60):
        pixels, boxes = composer.compose(320, False, np.random.default_rng(seed))
        flower = np.abs(pixels - np.array([255, 0, 255])).max(axis=2) < 40
        boxed = np.zeros_like(flower)
        for left, top, right, bottom in np.rint(boxes).astype(int):
            boxed[top:bottom, left:right] = True
        inside += (flower & boxed).sum()
        outside += (flower & ~boxed).sum()
        box_area += areas(boxes).sum()
    assert inside > 0.35 * box_area
    assert outside < 0.15 * inside  # Slivers at a scene's edge have no box.


def test_the_command_trains_a_finder(sources, tmp_path, monkeypatch):
    # ImageNet's weights would have to be downloaded.
    monkeypatch.setattr(
        recipe, "pretrained_network", lambda card, _: build_network(card)
    )
    options = ["--ground", sources / "ground", "--scenes", 16, "--credit", "Rendered"]
    run("finder", sources / "boxed", *options, "-o", tmp_path, command=main)
    card = Checkpoint.load(tmp_path).card
    assert card.species == ("unknown flower",)
    assert card.credits == ("Rendered",)
    assert "not been checked" in card.notice


def test_photos_with_nothing_to_cut_out_are_refused(sources, tmp_path):
    tiny = tmp_path / "tiny"
    for seed in range(8):
        flowers = scatter({"daisy": 3}, seed, (200, 200), size_range_px=(20, 30))
        save_meadow(render(flowers, seed, (200, 200)), tiny / f"{seed}.jpg")
    options = ["--ground", sources / "ground", "-o", tmp_path / "run"]
    refusal = run("finder", tiny, *options, command=main, status=1).stderr
    assert "no flower could be cut out" in refusal
