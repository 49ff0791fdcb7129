from datetime import date

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from helpers import run
from survey.geometry import Size
from survey.imaging.photo import Photo
from survey_trainer.cli import main
from survey_trainer.datasets.model import LabelledPhoto
from survey_trainer.datasets.reader import read_datasets
from survey_trainer.datasets.writer import write_voc


def convert(source, label_format, out):
    run("convert", source, "--format", label_format, "-o", out, command=main)


@pytest.mark.parametrize(("first", "second"), [("voc", "coco"), ("coco", "voc")])
def test_day_and_habitat_survive_two_conversions(tmp_path, first, second):
    (tmp_path / "in").mkdir()
    exif = Image.Exif()
    exif_tags = exif.get_ifd(ExifTags.IFD.Exif)
    exif_tags[ExifTags.Base.DateTimeOriginal] = "2025:07:02 10:00:00"
    for stem in ("20210610120000-Marsh", "IMG_1"):
        Image.new("RGB", (64, 48)).save(tmp_path / f"in/{stem}.jpg", exif=exif)
    (tmp_path / "in/20210610120000-Marsh.xml").touch()
    (tmp_path / "in/IMG_1.xml").write_text(
        "<annotation><habitat>Grünland</habitat></annotation>", "utf-8"
    )

    convert(tmp_path / "in", first, tmp_path / "once")
    convert(tmp_path / "once", second, tmp_path / "twice")

    photos = read_datasets([tmp_path / "twice"]).photos
    assert [(photo.known.day, photo.known.habitat) for photo in photos] == [
        (date(2021, 6, 10), "Marsh"),
        (date(2025, 7, 2), "Grünland"),
    ]


def profile_with_red_and_blue_swapped():
    """Return an ICC profile under which stored values mean quite another colour."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = bytearray(srgb)
    red_tag = srgb.index(b"rXYZ")
    blue_tag = srgb.index(b"bXYZ")
    swapped[red_tag : red_tag + 4] = b"bXYZ"
    swapped[blue_tag : blue_tag + 4] = b"rXYZ"
    return bytes(swapped)


@pytest.mark.parametrize(
    "command",
    [
        ["convert", "--format", "voc"],
        ["convert", "--format", "coco"],
        ["tile"],
        ["balance", "--split-by", "tile", "--quotas", 1, 1, 1],
    ],
    ids=["convert to voc", "convert to coco", "tile", "balance"],
)
def test_written_photos_hold_the_decoded_colours_and_no_profile(tmp_path, command):
    (tmp_path / "in").mkdir()
    profile = profile_with_red_and_blue_swapped()
    for number in range(3):
        path = tmp_path / f"in/{number}.jpg"
        image = Image.new("RGB", (64, 48), (200, 90, 40))
        image.save(path, icc_profile=profile, comment=str(number))
        boxes = np.array([(8, 8, 24, 24)], np.float32)
        write_voc(LabelledPhoto(path, Size(64, 48), boxes, ("daisy",)))
    decoded = Photo.open(path).decode().astype(int)

    run(*command, tmp_path / "in", "-o", tmp_path / "out", command=main)

    written = list((tmp_path / "out").rglob("*.jpg"))
    assert len(written) == 3
    for path in written:
        with Image.open(path) as image:
            # With the profile still attached, reading would convert the colours twice.
            assert "icc_profile" not in image.info
            assert np.abs(np.asarray(image) - decoded).max() <= 2
