"""A fault that is not the photo's own never costs a frame its count for good."""

import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageFile

from helpers import count_entry, lines, log, meadow, run, write_meadow
from survey.models import backends
from survey.models.backends import load_model
from survey.models.file import BUILT_IN, ModelFile
from survey.models.onnx_runtime import CpuProgram
from survey.records.assessing import Assessor
from survey.records.entries import Count

MODEL = ModelFile.load(BUILT_IN)
LATIN_1 = os.fsdecode(b"caf\xe9")


@pytest.fixture
def photo(tmp_path):
    return write_meadow(tmp_path / "a.jpg", {"daisy": 3})


@pytest.fixture
def frame_id(survey, photo):
    return log(survey, photo.read_bytes(), width=960, height=640)


def recount(survey):
    return lines("recount", "--data", survey.folder, "--backend", "cpu")[0]


def out_of_memory(*_):
    raise MemoryError


def test_a_photo_folder_that_was_away_is_counted_when_it_is_back(survey, frame_id):
    away = (survey.folder / "photos").rename(survey.folder / "away")
    Assessor(load_model(MODEL, "cpu")).count_frame(survey, frame_id)
    assert survey.existing(frame_id).status == "not_assessed"
    away.rename(survey.folder / "photos")
    assert recount(survey)["recounted"] == 1
    assert survey.existing(frame_id).status == "counted"


@pytest.mark.parametrize("command", ["recount", "capture"])
def test_an_overflow_that_is_on_record_is_tried_again(survey, frame_id, photo, command):
    reason = "the network's arithmetic overflowed; try --backend cpu"
    survey.install_model(MODEL)
    trial_only = MODEL.card.trial_only
    survey.add(
        count_entry(
            frame_id, {}, model_id=MODEL.id, trial_only=trial_only, reason=reason
        )
    )
    source = []
    if command == "capture":
        source = ["--source", write_meadow(photo.with_stem("b"), {}, seed=1)]
    run(command, *source, "--backend", "cpu", "--data", survey.folder)
    assert survey.existing(frame_id).status == "counted"


def test_too_little_memory_is_reported_each_time_logged_once_and_passes(
    survey, tmp_path, monkeypatch
):
    png = write_meadow(tmp_path / "a.png", {"daisy": 3})
    with monkeypatch.context() as patch:
        patch.setattr(ImageFile.ImageFile, "load_prepare", out_of_memory)
        assert "too little memory" in run("count", png, status=3).output
    with monkeypatch.context() as patch:
        patch.setattr("survey.imaging.photo._decode_with_pillow", out_of_memory)
        data = ("--data", survey.folder)
        run("capture", "--source", png, "--backend", "cpu", *data, status=3)
        ((frame_id, reason),) = recount(survey)["not_assessed"].items()
    assert "too little memory" in reason
    assert len(survey.existing(frame_id).rows(Count)) == 1
    recount(survey)
    state = survey.existing(frame_id)
    assert (state.status, state.left_out) == ("counted", None)


class FailsToClassify(CpuProgram):
    is_broken = False

    def run(self, stage, inputs, wanted):
        if self.is_broken and stage == "classify":
            raise RuntimeError("the GPU is gone")
        return super().run(stage, inputs, wanted)


def test_a_failure_in_the_second_stage_falls_back_to_the_cpu(monkeypatch):
    program = FailsToClassify(MODEL)
    gpu = backends._self_tested(MODEL, program)
    monkeypatch.setitem(backends.BACKENDS, "tensorrt", lambda _: gpu)
    pixels = np.asarray(meadow({"daisy": 3}).image)
    model = load_model(MODEL)
    expected = model.counter.detect(pixels).boxes
    program.is_broken = True
    assert np.allclose(model.counter.detect(pixels).boxes, expected)
    assert model.backend.name == "cpu"


@pytest.mark.parametrize("size", [(1, 20_000), (20_000, 1)])
def test_a_sliver_of_a_picture_is_not_taken_for_an_empty_meadow(size, tmp_path):
    Image.new("RGB", size, "green").save(tmp_path / "a.png")
    refusal = run("count", tmp_path / "a.png", "--area-m2", 0.001, status=3)
    assert "too narrow" in refusal.output


@pytest.mark.parametrize(
    "command",
    [
        ["capture", "--source", "demo", "--site"],
        ["capture", "--source", "demo", "--notes"],
        ["edit", "move", "last", "--to-plot"],
        ["rig", "set", "observer"],
        ["hub", "pair"],
        ["report", "--title"],
    ],
    ids=" ".join,
)
def test_text_that_is_not_utf_8_is_refused_by_name(command, survey):
    refusal = run(*command, LATIN_1, "--data", survey.folder, status=2).stderr
    assert "is not valid UTF-8" in refusal


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_file_names_may_hold_any_bytes(photo, tmp_path):
    folder = tmp_path / LATIN_1
    (folder / "stick").mkdir(parents=True)
    photo = photo.rename(folder / f"{LATIN_1}.jpg")
    plots = folder / f"{LATIN_1}.csv"
    plots.write_text("plot,colour\n1,red\n")
    data = ("--data", folder / "data")
    run("count", photo, "--draw", folder / "drawn")
    run("plots", "import", plots, *data)
    lines("capture", "--source", photo, *data)
    run("sync", folder / "stick", *data)
    run("report", "-o", folder / "report.html", *data)
    run("report", "-o", folder / "report.xlsx", *data)
    run("backup", folder / "backup", *data)
    run("check", *data)
    strict = {**os.environ, "PYTHONIOENCODING": "utf-8:strict"}
    subprocess.run(
        [sys.executable, "-m", "survey", "status", *data], env=strict, check=True
    )
