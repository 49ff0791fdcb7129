import numpy as np
import pytest
from PIL import ExifTags, Image

from helpers import lines, run, write_meadow
from survey.imaging.photo import PAD_RGB
from survey.records.corrections import Edit
from survey_trainer.cli import main
from survey_trainer.datasets.reader import read_datasets


@pytest.mark.parametrize("form", ["voc", "coco"])
def test_reviewed_frames_are_written_out_without_gps_or_unboxed_ground(
    survey, tmp_path, form
):
    data = ["--data", survey.folder]
    exif = Image.Exif()
    position = {1: "N", 2: (51.0, 26.0, 0.0), 3: "E", 4: (5.0, 28.0, 0.0)}
    exif.get_ifd(ExifTags.IFD.GPSInfo).update(position)
    photos = [
        write_meadow(tmp_path / f"card/{seed}.jpg", {"daisy": 12}, seed, exif=exif)
        for seed in range(2)
    ]
    left_half = [0, 0, 480, 0, 480, 640, 0, 640]
    run("rig", "quadrat", photos[0], *left_half, "--area-m2", 0.5, *data)
    first, _ = lines("capture", "--source", tmp_path / "card", *data)
    refusal = run("audit", survey.folder, command=main, status=1)
    assert "no reviewed frame" in refusal.stderr

    Edit(survey, "ana").review(survey.frame(first["frame_id"]))
    run(
        "convert", survey.folder, "--format", form, "-o", tmp_path / "out", command=main
    )
    (photo,) = read_datasets([tmp_path / "out"]).photos
    assert 0 < len(photo.names) == len(first["detections"]) < 12
    assert photo.pixels_per_m2 == pytest.approx(960 * 640)
    assert not Image.open(photo.path).getexif()
    assert np.abs(photo.decode()[:, 600:] - np.array(PAD_RGB)).max() <= 2
