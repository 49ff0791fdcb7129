"""The commands, with the real network."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from helpers import STARTER, lines, meadow, run, write_meadow
from survey.counting.tiling import plan_tiles
from survey.demo.meadow import DrawnFlower, render, scatter
from survey.geometry import Size, iou
from survey.ground.footprint import Footprint
from survey.imaging.photo import Photo
from survey.models.backends import load_model
from survey.models.file import BUILT_IN, ModelFile

TRUTH = {"daisy": 5, "dandelion": 3, "tulip": 1}
FOUND = {"unknown flower": 9}


@pytest.fixture
def photo(tmp_path):
    return write_meadow(tmp_path / "photos/a.jpg", TRUTH)


def test_count_prints_the_documented_json_and_logs_nothing(photo, tmp_path):
    (line,) = lines("count", photo, "--model", STARTER)
    assert (line["photo"], line["status"], line["area_m2"], line["counts"]) == (
        str(photo),
        "counted",
        1.0,
        TRUTH,
    )
    assert {"species", "score", "box", "species_scores"} == set(line["detections"][0])
    assert "trying the tool" in line["notice"]
    assert not (tmp_path / "home").exists()


def test_boxes_are_in_pixels_of_the_upright_full_size_photo(tmp_path):
    truth, exif = meadow(TRUTH), Image.Exif()
    exif[0x0112] = 6
    truth.image.resize((1920, 1280)).rotate(90, expand=True).save(
        tmp_path / "a.jpg", exif=exif, quality=92
    )
    (line,) = lines("count", tmp_path / "a.jpg", "--area-m2", 0.082)
    found = np.array([detection["box"] for detection in line["detections"]])
    assert (
        iou(2 * np.array([flower.box for flower in truth.flowers]), found).max(axis=1)
        > 0.75
    ).all()


def test_704_flowers_in_a_30_megapixel_frame_count_within_one_percent(tmp_path):
    truth = {"daisy": 400, "dandelion": 200, "tulip": 50, "rose": 44, "sunflower": 10}
    (tmp_path / "a.jpg").write_bytes(render(scatter(truth, 7), 7).jpeg())
    (line,) = lines("count", tmp_path / "a.jpg")
    assert line["counts"] == {"unknown flower": pytest.approx(704, rel=0.01)}
    (line,) = lines("count", tmp_path / "a.jpg", "--model", STARTER)
    assert sum(line["counts"].values()) == pytest.approx(704, rel=0.01)
    assert line["counts"] == pytest.approx(truth, rel=0.03, abs=2)


def test_flowers_of_65_to_750_px_on_seams_and_a_corner_count_once():
    counter = load_model(ModelFile.load(BUILT_IN), "cpu").counter
    counter, size = (
        replace(
            counter, config=counter.config.model_copy(update={"max_tile_px": 2560})
        ),
        Size(5600, 5600),
    )
    first, *others = plan_tiles(
        Size(2800, 2800), counter.config.max_tile_px, counter.config.largest_fcu_px, 32
    )
    assert len(others) == 3
    seam, edge = 2 * first.core[2], 2 * first.rect.right
    places = [(seam, seam, 750)]
    for along, side in zip(
        (200, 550, 1000, 1700, 4100, 4900), (65, 155, 400, 750, 300, 750), strict=True
    ):
        places += [(seam, along, side), (along, edge, side)]
    flowers = [
        DrawnFlower("daisy", (x - s / 2, y - s / 2, x + s / 2, y + s / 2))
        for x, y, s in places
    ]
    found = counter.count(
        counter.view(
            Photo.open(render(flowers, 3, size).jpeg()), Footprint(size.pixels / 30e6)
        )
    )
    assert len(found) == len(flowers)
    assert (
        iou(np.array([flower.box for flower in flowers]), found.boxes).max(axis=1) > 0.7
    ).all()


@pytest.mark.parametrize("command", [["count"], ["capture", "--source"]])
def test_bad_files_are_named_and_the_others_still_counted(photo, command):
    (photo.parent / "0 cut.jpg").write_bytes(photo.read_bytes()[:20000])
    (photo.parent / "1 empty.jpg").touch()
    (photo.parent / "2 [red]text.png").write_text("not a photo")
    results = sorted(
        lines(*command, photo.parent, status=3), key=lambda line: line["photo"]
    )
    assert [line["status"] for line in results] == ["not_assessed"] * 3 + ["counted"]
    assert all(line["reason"] and "counts" not in line for line in results[:3])
    assert results[3]["counts"] == FOUND
    assert (
        "2 [red]text.png: not assessed: not a JPEG"
        in run(*command, photo.parent, status=3).output
    )


def test_a_folders_results_come_in_order_each_from_its_own_photo(tmp_path):
    for daisies in range(6):
        write_meadow(tmp_path / f"photos/{daisies}.jpg", {"daisy": daisies}, daisies)
    assert [
        len(line["detections"]) for line in lines("count", tmp_path / "photos")
    ] == list(range(6))


def test_the_same_photo_offered_twice_is_logged_once(photo, tmp_path):
    (first,) = lines("capture", "--source", photo, "--site", "Dommel", "--plot", "1")
    (again,) = lines("capture", "--source", photo.rename(tmp_path / "renamed.jpg"))
    assert (again["frame_id"], again["counts"], again["already_logged"]) == (
        first["frame_id"],
        FOUND,
        True,
    )
    assert lines("status")[0]["frames"] == 1
    (stored,) = (tmp_path / "home/survey-data/photos").rglob("*.jpg")
    assert stored.read_bytes() == (tmp_path / "renamed.jpg").read_bytes()


def test_rigs_from_one_cloned_card_have_different_names(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "survey.rig.intake.SERIAL_NUMBER", serial := tmp_path / "serial-number"
    )
    for number in (1, 2):
        serial.write_text(f"1000000000abcde{number}\0")
        run("capture", "--source", write_meadow(tmp_path / "a.jpg", TRUTH, number))
    assert {frame["device"][-7:] for frame in lines("frames")} == {"-abcde1", "-abcde2"}


def test_capture_prints_densities_and_draws_the_boxes(photo, tmp_path):
    output = run(
        "capture",
        "--source",
        photo,
        "--area-m2",
        0.25,
        "--draw",
        tmp_path / "boxes.jpg",
    ).stdout
    assert ["unknown", "flower", "9", "36.0"] in [
        line.split() for line in output.splitlines()
    ]
    assert "not been checked on this meadow" in output
    changed = np.abs(
        np.asarray(Image.open(tmp_path / "boxes.jpg"), int)
        - np.asarray(Image.open(photo))
    ).max(axis=2)
    assert 0.005 < (changed > 60).mean() < 0.1


def test_drawing_never_overwrites_a_photo(photo):
    before = photo.read_bytes()
    assert "overwrite" in run("count", photo, "--draw", photo, status=2).output
    assert photo.read_bytes() == before


def test_the_demo_shows_truth_beside_the_count_and_keeps_to_its_own_folder(
    photo, tmp_path
):
    (line,) = lines("capture", "--source", "demo", "--data", tmp_path / "demo")
    flowers = sum(line["truth"].values())
    assert line["counts"] == {"unknown flower": pytest.approx(flowers, abs=1)}
    assert (
        "holds demo frames"
        in run(
            "capture", "--source", photo, "--data", tmp_path / "demo", status=1
        ).output
    )


def test_the_field_app_never_imports_torch_or_the_trainer(photo):
    code = f"""
import sys
from survey.cli import main
main(["capture", "--source", {str(photo)!r}], standalone_mode=False)
assert not {{"torch", "survey_trainer", "survey_export", "onnx"}} & set(sys.modules)"""
    assert (
        "unknown flower"
        in subprocess.run(
            [sys.executable, "-c", code], check=True, capture_output=True, text=True
        ).stdout
    )
