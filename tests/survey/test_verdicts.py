"""Saved, or retake; and what that means for the totals."""

import io
import os
from datetime import datetime, timezone

import pytest
from PIL import Image, ImageDraw, ImageFilter

from helpers import NOON, lines, meadow, run, write_meadow
from survey.records.plot_list import plot_named
from survey.rig.intake import Intake
from survey.rig.sensors import Moment, Readings
from survey.rig.settings import RigSettings
from survey.rig.shots import Shot


def ground(seed=0):
    return meadow({"daisy": 4, "tulip": 2}, seed).image


def save(survey, image, settings=None, plot="1", quality=92, **readings):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    shot = Shot(
        "a.jpg", file.getvalue(), Readings(Moment(NOON, "gps", True), **readings)
    )
    return Intake(survey, settings or RigSettings()).save(
        shot, plot_named(survey, "Dommel", plot)
    )


def streaked(image):
    return image.filter(ImageFilter.BoxBlur((7, 0)))


@pytest.mark.parametrize(
    ("spoil", "verdict"),
    [
        (lambda image: image, "saved"),
        (lambda image: image.filter(ImageFilter.GaussianBlur(3)), "retake: blurred"),
        (streaked, "retake: blurred"),
        (lambda image: image.point(lambda level: level // 10), "retake: too dark"),
        (
            lambda image: image.point(lambda level: level * 4 + 150),
            "retake: too bright",
        ),
    ],
)
def test_a_spoilt_picture_gets_its_cause_as_the_verdict(survey, spoil, verdict):
    assert save(survey, spoil(ground())).verdict == verdict


@pytest.mark.parametrize(
    ("settings", "readings", "verdict"),
    [
        ({}, {"tilt_deg": 35}, "retake: tilted by 35°"),
        ({"gimbal": True}, {"tilt_deg": 35}, "saved"),
        (
            {"height_range_m": (1.5, 1.9)},
            {"range_m": 2.4},
            "retake: at the wrong height: 2.4 m",
        ),
        ({"height_range_m": (1.9, 1.5)}, {"range_m": 1.7}, "saved"),
    ],
)
def test_tilt_and_height_are_judged_by_the_settings(
    survey, settings, readings, verdict
):
    assert (
        save(survey, ground(), RigSettings(**settings), **readings).verdict == verdict
    )


def test_a_doubtful_frame_is_kept_and_counted_but_left_out_until_accepted(tmp_path):
    ground().filter(ImageFilter.GaussianBlur(2.5)).save(tmp_path / "a.jpg", quality=92)
    (line,) = lines("capture", "--source", tmp_path / "a.jpg")
    assert (line["status"], line["doubts"], line["left_out"]) == (
        "counted",
        ["blurred"],
        "doubtful",
    )
    run("edit", "accept", "last")
    assert lines("frames")[0]["left_out"] is None


@pytest.mark.parametrize(
    "again",
    [
        {"angle": 0},
        {"angle": 0, "translate": (90, -50)},
        {"angle": 3, "translate": (20, 10)},
    ],
    ids=str,
)
def test_the_same_ground_again_is_kept_but_left_out(survey, again):
    wide, view = meadow({"daisy": 8}, 0, (1300, 900)).image, (170, 130, 1130, 770)
    first = save(survey, wide.crop(view)).frame
    second = save(
        survey,
        wide.rotate(resample=Image.Resampling.BICUBIC, **again).crop(view),
        quality=85,
    ).frame
    assert (second.repeats, survey.existing(second.frame_id).left_out) == (
        first.frame_id,
        "repeated",
    )


def test_other_ground_within_the_same_quadrat_frame_and_legs_is_no_repeat(survey):
    for seed in range(3):
        draw = ImageDraw.Draw(
            image := ground(seed).filter(ImageFilter.UnsharpMask(1, 400, 0))
        )
        draw.rectangle((60, 40, 900, 600), outline="white", width=24)
        draw.line((0, 640, 300, 400), "black", 40)
        draw.line((960, 640, 660, 400), "black", 40)
        assert save(survey, image).verdict == "saved"


def test_a_good_shot_after_a_doubtful_one_of_the_same_ground_counts(survey):
    assert save(survey, ground(), tilt_deg=40).frame.doubts
    assert save(survey, ground(), quality=85).verdict == "saved"


def test_a_photo_from_a_camera_whose_clock_was_reset_gets_a_warning(tmp_path):
    photo, reset = (
        write_meadow(tmp_path / "a.jpg", {}),
        datetime(1980, 1, 2, tzinfo=timezone.utc).timestamp(),
    )
    os.utime(photo, (reset, reset))
    assert "dated 1980" in lines("capture", "--source", photo)[0]["warnings"][0]
