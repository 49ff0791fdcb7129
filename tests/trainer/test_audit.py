import shutil
from dataclasses import replace

import numpy as np
from PIL import Image, ImageFilter

from helpers import lines, meadow, run
from survey.models.file import STARTER
from survey_trainer.cli import main
from survey_trainer.datasets.meadows import save_meadow
from survey_trainer.datasets.reader import read_datasets
from survey_trainer.datasets.writer import write_voc


def kinds(report):
    return sorted(finding["kind"] for finding in report["findings"])


def test_a_clean_dataset_gives_its_figures_and_no_findings(dataset):
    (report,) = lines("audit", dataset, command=main)
    assert (report["photos"], report["empty_photos"], report["findings"]) == (30, 5, [])
    assert report["boxes_per_species"] == {"daisy": 125, "dandelion": 125, "rose": 125}
    assert (
        report["months"]["06"]
        == report["habitats"]["Marsh"]
        == {"photos": 30, "boxes_per_species": report["boxes_per_species"]}
    )


def test_each_breach_of_the_labelling_rules_is_found_and_shown(tmp_path):
    path = tmp_path / "data/train/a.jpg"
    save_meadow(meadow({"daisy": 6}), path)
    (photo,) = read_datasets([tmp_path / "data"]).photos
    image, blurred = (
        Image.open(path),
        tuple(photo.boxes[0].astype(int) + np.array([-9, -9, 9, 9])),
    )
    image.paste(image.filter(ImageFilter.GaussianBlur(6)).crop(blurred), blurred[:2])
    image.save(path, quality=95)
    boxes = np.vstack([photo.boxes, photo.boxes[1] + 1, (0, 0, 6, 6)])
    write_voc(
        replace(
            photo, boxes=boxes, names=("daisy",) * 5 + ("dasiy", "daisy", "<script>")
        )
    )
    (tmp_path / "data/test").mkdir()
    shutil.copy(path, tmp_path / "data/test/copy.jpg")
    image.reduce(2).save(tmp_path / "data/test/resaved.jpg")
    for name in ("copy", "resaved"):
        (tmp_path / f"data/test/{name}.xml").touch()
    cheap = [
        "duplicate box",
        "likely misspelt",
        "same photo in two splits",
        "under 10 mm",
    ]
    assert (
        kinds(lines("audit", tmp_path / "data", "--no-pixels", command=main)[0])
        == cheap
    )
    assert kinds(lines("audit", tmp_path / "data", command=main)[0]) == sorted(
        [*cheap, "blurred object", cheap[2]]
    )
    assert (
        "dasiy (1 boxes) may be daisy"
        in run(
            "audit", tmp_path / "data", "-o", tmp_path / "a.html", command=main
        ).stdout
    )
    page = (tmp_path / "a.html").read_text()
    assert page.count("data:image/jpeg") == 4
    assert "<script>" not in page and "&lt;script&gt;" in page


def test_a_model_points_out_the_missed_and_the_mislabelled_flower(tmp_path):
    save_meadow(meadow({"daisy": 5}), tmp_path / "a.jpg")
    (photo,) = read_datasets([tmp_path]).photos
    write_voc(
        replace(photo, boxes=photo.boxes[1:], names=("rose", "daisy", "daisy", "daisy"))
    )
    found = {
        f["kind"]: f["box"]
        for f in lines("audit", tmp_path, "--model", STARTER, command=main)[0][
            "findings"
        ]
    }
    assert set(found) == {"likely missed", "likely mislabelled"}
    assert np.allclose(
        [found["likely missed"], found["likely mislabelled"]], photo.boxes[:2], atol=12
    )
