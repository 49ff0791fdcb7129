import shutil
from dataclasses import replace

import numpy as np
from PIL import Image, ImageFilter

from helpers import STARTER, lines, meadow, run
from survey_trainer.cli import main
from survey_trainer.datasets.meadows import save_meadow
from survey_trainer.datasets.reader import read_datasets
from survey_trainer.datasets.writer import write_voc


def audit(*arguments):
    (report,) = lines("audit", *arguments, command=main)
    return report


def kinds(report):
    return sorted(finding["kind"] for finding in report["findings"])


def test_a_clean_dataset_gives_its_figures_and_no_findings(dataset):
    report = audit(dataset)
    assert (report["photos"], report["empty_photos"], report["findings"]) == (30, 5, [])
    assert report["boxes_per_species"] == {"daisy": 125, "dandelion": 125, "rose": 125}
    assert (
        report["months"]["06"]
        == report["habitats"]["Marsh"]
        == {"photos": 30, "boxes_per_species": report["boxes_per_species"]}
    )


def test_each_breach_of_the_labelling_rules_is_found_and_shown(tmp_path):
    data = tmp_path / "data"
    path = data / "train/a.jpg"
    save_meadow(meadow({"daisy": 6}), path)
    (photo,) = read_datasets([data]).photos

    image = Image.open(path)
    first_flower = tuple(photo.boxes[0].astype(int) + np.array([-9, -9, 9, 9]))
    blurred = image.filter(ImageFilter.GaussianBlur(6)).crop(first_flower)
    image.paste(blurred, first_flower[:2])
    image.save(path, quality=95)

    duplicate_box = photo.boxes[1] + 1
    tiny_box = (0, 0, 6, 6)
    boxes = np.vstack([photo.boxes, duplicate_box, tiny_box])
    names = ("daisy",) * 5 + ("dasiy", "daisy", "<script>")
    write_voc(replace(photo, boxes=boxes, names=names))

    (data / "test").mkdir()
    shutil.copy(path, data / "test/copy.jpg")
    image.reduce(2).save(data / "test/resaved.jpg")
    for name in ("copy", "resaved"):
        (data / f"test/{name}.xml").touch()

    from_labels = [
        "duplicate box",
        "likely misspelt",
        "same photo in two splits",
        "under 10 mm",
    ]
    from_pixels = ["blurred object", "same photo in two splits"]
    assert kinds(audit(data, "--no-pixels")) == from_labels
    assert kinds(audit(data)) == sorted(from_labels + from_pixels)

    result = run("audit", data, "-o", tmp_path / "a.html", command=main)
    assert "dasiy (1 boxes) may be daisy" in result.stdout
    page = (tmp_path / "a.html").read_text()
    assert page.count("data:image/jpeg") == 4
    assert "<script>" not in page and "&lt;script&gt;" in page


def test_a_model_points_out_the_missed_and_the_mislabelled_flower(tmp_path):
    save_meadow(meadow({"daisy": 5}), tmp_path / "a.jpg")
    (photo,) = read_datasets([tmp_path]).photos
    write_voc(
        replace(photo, boxes=photo.boxes[1:], names=("rose", "daisy", "daisy", "daisy"))
    )
    findings = audit(tmp_path, "--model", STARTER)["findings"]
    found = {finding["kind"]: finding["box"] for finding in findings}
    assert set(found) == {"likely missed", "likely mislabelled"}
    assert np.allclose(
        [found["likely missed"], found["likely mislabelled"]], photo.boxes[:2], atol=12
    )
