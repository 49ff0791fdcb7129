from datetime import date

import pytest
from PIL import ExifTags, Image

from helpers import run
from survey_trainer.cli import main
from survey_trainer.datasets.reader import read_datasets


@pytest.mark.parametrize(("first", "second"), [("voc", "coco"), ("coco", "voc")])
def test_day_and_habitat_survive_two_conversions(tmp_path, first, second):
    (tmp_path / "in").mkdir()
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = (
        "2025:07:02 10:00:00"
    )
    for stem in ("20210610120000-Marsh", "IMG_1"):
        Image.new("RGB", (64, 48)).save(tmp_path / f"in/{stem}.jpg", exif=exif)
    (tmp_path / "in/20210610120000-Marsh.xml").touch()
    (tmp_path / "in/IMG_1.xml").write_text(
        "<annotation><habitat>Grünland</habitat></annotation>", "utf-8"
    )
    run(
        "convert",
        tmp_path / "in",
        "--format",
        first,
        "-o",
        tmp_path / "once",
        command=main,
    )
    run(
        "convert",
        tmp_path / "once",
        "--format",
        second,
        "-o",
        tmp_path / "twice",
        command=main,
    )
    assert [
        (photo.known.day, photo.known.habitat)
        for photo in read_datasets([tmp_path / "twice"]).photos
    ] == [
        (date(2021, 6, 10), "Marsh"),
        (date(2025, 7, 2), "Grünland"),
    ]
