"""Whether a rig is ready for a field day, and how to mend what is not."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal

from survey.errors import SurveyError
from survey.imaging.photo import Photo
from survey.models.backends import load_model
from survey.records.folder import SurveyFolder
from survey.rig import triggers
from survey.rig.cameras import RigCamera, is_camera
from survey.rig.loop import capture_lock
from survey.rig.sensors import Sensors
from survey.rig.settings import RigSettings
from survey.rig.wiring import sensing

FIELD_DAY_PHOTOS = 500


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    state: Literal["ok", "warning", "failed"]
    detail: str
    mend: str = ""


def examine(
    survey: SurveyFolder, settings: RigSettings, backend: str, wait_s: float
) -> Iterator[Check]:
    yield _camera(survey, settings.source)
    yield from _fix_and_clock(settings, wait_s)
    yield from _model(survey, backend)
    room = survey.room_photos()
    state: Literal["ok", "warning", "failed"] = (
        "ok" if room >= FIELD_DAY_PHOTOS else "warning" if room else "failed"
    )
    yield Check(
        "room",
        state,
        f"about {room:,} photos",
        "Run `survey sync`, then `survey free`." * (state != "ok"),
    )


def _camera(survey: SurveyFolder, source: str | None) -> Check:
    if source and not is_camera(source):
        there = source == "demo" or Path(source.removeprefix("watch:")).exists()
        return (
            Check("camera", "ok", source)
            if there
            else Check(
                "camera",
                "failed",
                f"{source} is not there",
                "Mount it, or change source in survey.toml.",
            )
        )
    try:
        with capture_lock(survey), closing(RigCamera(source)) as camera:
            size = Photo.open(camera.shoot().photo).size
    except SurveyError as error:
        return Check(
            "camera",
            "failed",
            str(error),
            "Check its cable and power. To stop the service: systemctl stop survey-capture.",
        )
    return Check("camera", "ok", f"{camera.source}, {size.width}×{size.height}")


def _fix_and_clock(settings: RigSettings, wait_s: float) -> Iterator[Check]:
    sensors, deadline = (
        Sensors(),
        time.monotonic() + wait_s * bool(settings.gpsd or settings.mavlink),
    )
    try:
        with sensing(settings, sensors, shoot=lambda: None):
            while sensors.clock.now().source != "gps" and time.monotonic() < deadline:
                time.sleep(0.05)
        if position := sensors.position():
            yield Check(
                "fix",
                "ok",
                f"from {position.source}"
                + (f", ±{position.accuracy_m:.0f} m" if position.accuracy_m else ""),
            )
        else:
            yield Check(
                "fix",
                "warning",
                "none, so frames get no position",
                "Go under open sky, and check gpsd with `gpspipe -w`.",
            )
    except SurveyError as error:
        yield Check(
            "fix", "failed", str(error), "Correct mavlink or gpsd in survey.toml."
        )
    now = sensors.clock.now()
    detail = f"{now.time:%Y-%m-%d %H:%M %z}, from {'GPS' if now.source == 'gps' else 'the device'}"
    if now.trusted:
        yield Check("clock", "ok", detail)
    else:
        yield Check(
            "clock",
            "failed" if now.warning else "warning",
            f"{detail}, unconfirmed",
            "Get a GPS fix or a network, and fit the clock's battery.",
        )


def _model(survey: SurveyFolder, backend: str) -> Iterator[Check]:
    installed = {
        distribution.name.replace("_", "-") for distribution in metadata.distributions()
    }
    if {"onnxruntime", "onnxruntime-gpu"} <= installed:
        yield Check(
            "runtime",
            "failed",
            "onnxruntime and onnxruntime-gpu have overwritten each other's files",
            "Run `make gpu`.",
        )
    try:
        model = load_model(survey.model_file(), backend)
    except SurveyError as error:
        yield Check(
            "model",
            "failed",
            str(error),
            "Install it again with `survey model install`, or try --backend cpu.",
        )
        return
    if model.backend.name == "cpu" and triggers.JETSON_RELEASE.exists():
        yield Check(
            "back end",
            "warning",
            "cpu, on a Jetson",
            "Run the installer again; `survey-export tensorrt` shows the cause.",
        )
    else:
        yield Check("back end", "ok", model.backend.name)
    detail = f"{model.file.card.name} passes its self-test"
    if model.file.card.trial_only:
        yield Check(
            "model",
            "warning",
            f"{detail}, but is for trying the tool",
            "Install yours with `survey model install FILE`.",
        )
    else:
        yield Check("model", "ok", detail)
