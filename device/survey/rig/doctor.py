"""These checks tell whether a rig is ready for a field day, and how to mend it."""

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
from survey.models.card import ModelCard
from survey.records.folder import SurveyFolder
from survey.rig import triggers
from survey.rig.cameras import RigCamera, is_camera
from survey.rig.lock import capture_lock
from survey.rig.sensors import Moment, Sensors
from survey.rig.settings import RigSettings
from survey.rig.wiring import sensing

FIELD_DAY_PHOTOS = 500
"""The doctor warns when the disk has room for fewer photos than this."""


@dataclass(frozen=True, slots=True)
class Check:
    """The outcome of checking one part of the rig."""

    name: str
    state: Literal["ok", "warning", "failed"]
    detail: str
    mend: str = ""
    """What the user should do, unless the state is ok."""


def examine(
    survey: SurveyFolder, settings: RigSettings, backend: str, wait_s: float
) -> Iterator[Check]:
    """Check each part of the rig in turn. A GPS fix is awaited for up to `wait_s`."""
    yield _check_source(survey, settings.source)
    sensors = Sensors()
    yield _check_fix(settings, sensors, wait_s)
    yield _check_clock(sensors.clock.now())
    yield from _check_counting(survey, backend)
    yield _check_room(survey)


def _check_source(survey: SurveyFolder, source: str | None) -> Check:
    if not source or is_camera(source):
        return _check_camera(survey, source)
    if source == "demo" or Path(source.removeprefix("watch:")).exists():
        return Check("camera", "ok", source)
    mend = "Mount it, or change source in survey.toml."
    return Check("camera", "failed", f"{source} is not there", mend)


def _check_camera(survey: SurveyFolder, source: str | None) -> Check:
    try:
        with capture_lock(survey.folder), closing(RigCamera(source)) as camera:
            size = Photo.open(camera.shoot().photo).size
    except SurveyError as error:
        mend = (
            "Check its cable and power. "
            "To stop the service: systemctl stop survey-capture."
        )
        return Check("camera", "failed", str(error), mend)
    return Check("camera", "ok", f"{camera.source}, {size.width}×{size.height}")


def _check_fix(settings: RigSettings, sensors: Sensors, wait_s: float) -> Check:
    deadline = time.monotonic() + wait_s
    try:
        with sensing(settings, sensors):
            if settings.gpsd or settings.mavlink:
                _wait_for_gps_time(sensors, deadline)
    except SurveyError as error:
        mend = "Correct mavlink or gpsd in survey.toml."
        return Check("fix", "failed", str(error), mend)

    position = sensors.position()
    if not position:
        mend = "Go under open sky, and check gpsd with `gpspipe -w`."
        return Check("fix", "warning", "none, so frames get no position", mend)
    detail = f"from {position.source}"
    if position.accuracy_m:
        detail += f", ±{position.accuracy_m:.0f} m"
    return Check("fix", "ok", detail)


def _wait_for_gps_time(sensors: Sensors, deadline: float) -> None:
    while sensors.clock.now().source != "gps" and time.monotonic() < deadline:
        time.sleep(0.05)


def _check_clock(now: Moment) -> Check:
    source = "GPS" if now.source == "gps" else "the device"
    detail = f"{now.time:%Y-%m-%d %H:%M %z}, from {source}"
    if now.trusted:
        return Check("clock", "ok", detail)
    return Check(
        "clock",
        "failed" if now.warning else "warning",
        f"{detail}, unconfirmed",
        "Get a GPS fix or a network, and fit the clock's battery.",
    )


def _check_counting(survey: SurveyFolder, backend: str) -> Iterator[Check]:
    installed = {package.name.replace("_", "-") for package in metadata.distributions()}
    if {"onnxruntime", "onnxruntime-gpu"} <= installed:
        detail = "onnxruntime and onnxruntime-gpu have overwritten each other's files"
        yield Check("runtime", "failed", detail, "Run `make gpu`.")
    try:
        model = load_model(survey.model_file(), backend)
    except SurveyError as error:
        mend = "Install it again with `survey model install`, or try --backend cpu."
        yield Check("model", "failed", str(error), mend)
        return
    yield _check_backend(model.backend.name)
    yield _check_model(model.file.card)


def _check_backend(name: str) -> Check:
    if name == "cpu" and triggers.JETSON_RELEASE.exists():
        mend = "Run the installer again; `survey-export tensorrt` shows the cause."
        return Check("back end", "warning", "cpu, on a Jetson", mend)
    return Check("back end", "ok", name)


def _check_model(card: ModelCard) -> Check:
    detail = f"{card.name} passes its self-test"
    if card.trial_only:
        mend = "Install yours with `survey model install FILE`."
        limit = "names no species" if card.is_finder else "is for trying the tool"
        return Check("model", "warning", f"{detail}, but {limit}", mend)
    return Check("model", "ok", detail)


def _check_room(survey: SurveyFolder) -> Check:
    photos = survey.room_photos()
    detail = f"about {photos:,} photos"
    if photos >= FIELD_DAY_PHOTOS:
        return Check("room", "ok", detail)
    mend = "Run `survey sync`, then `survey free`."
    return Check("room", "warning" if photos else "failed", detail, mend)
