import json

import numpy as np
import onnx
import onnxruntime
import pytest

import fake_gpu
from helpers import lines, meadow, run, write_meadow
from survey.counting.counter import FlowerCounter
from survey.errors import NotAssessed, SurveyError
from survey.geometry import Size
from survey.models import open_vino
from survey.models.backends import load_model
from survey.models.file import BUILT_IN, PRECISIONS, STAGES, ModelFile, pack
from survey.models.graph import GraphDetector, dimensions
from survey.models.onnx_runtime import CPU, BoundProgram
from survey.models.reference import self_test
from survey.models.tensor_rt import build_engine
from survey_export.cli import main as export

MODEL = ModelFile.load(BUILT_IN)
TRUTH = {"daisy": 4, "rose": 2}


@pytest.fixture
def rtx():
    return pytest.importorskip(
        "tensorrt_rtx", reason="tensorrt-rtx is only published for x86-64"
    )


@pytest.fixture
def gpu(monkeypatch, rtx):
    return fake_gpu.install(monkeypatch, rtx)


@pytest.fixture
def photo(tmp_path):
    return write_meadow(tmp_path / "a.jpg", TRUTH)


def test_the_built_in_model_is_small_and_says_what_it_is():
    assert BUILT_IN.stat().st_size <= 15e6
    assert (
        MODEL.card.pixels_per_m2,
        len(MODEL.card.species),
        MODEL.card.trial_only,
    ) == (7.5e6, 1, True)
    assert MODEL.card.credits


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("stage", STAGES)
def test_the_graph_is_valid_onnx_with_no_data_dependent_shape(stage, precision):
    graph = onnx.load_from_string(MODEL.graph(stage, precision))
    onnx.checker.check_model(graph, full_check=True)
    assert not {node.op_type for node in graph.graph.node} & {
        "NonZero",
        "NonMaxSuppression",
        "If",
        "Loop",
        "RoiAlign",
    }


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("stage", STAGES)
def test_tensorrt_parses_and_builds_the_graph(rtx, stage, precision):
    engine = build_engine(
        rtx,
        MODEL.graph(stage, precision),
        dimensions(Size(2048, 2304), MODEL.card.strides),
    )
    assert len(engine) > len(MODEL.member(f"{stage}.weights.onnx")) / 2


def test_bound_buffers_give_each_tile_its_own_result_at_any_padding():
    size = Size(1024, 1024)
    program = BoundProgram(MODEL, dimensions(size, MODEL.card.strides), CPU)
    counter = FlowerCounter(
        GraphDetector(program, MODEL.card.strides, size), MODEL.card
    )
    self_test(counter, MODEL)
    for daisies in (6, 0, 2):
        found = counter.detect(np.asarray(meadow({"daisy": daisies}).image)).above(
            MODEL.card.thresholds
        )
        assert len(found) == daisies


@pytest.mark.parametrize("backend", ["cuda", "tensorrt"])
def test_a_back_end_that_was_asked_for_and_cannot_run_is_an_error(photo, backend):
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("this machine has a GPU runtime")
    result = run("count", photo, "--backend", backend, status=1)
    assert f"the {backend} back end cannot run" in result.stderr
    assert not result.stdout


def test_the_best_back_end_is_used_and_recorded(gpu, photo):
    (line,) = lines("capture", "--source", photo)
    assert (line["backend"], line["counts"]) == ("tensorrt", {"unknown flower": 6})


@pytest.mark.skipif(
    not open_vino.can_run(), reason="it needs OpenVINO and a processor with bfloat16"
)
def test_bfloat16_is_used_only_for_a_model_that_passed_parity_in_it():
    pixels = np.asarray(meadow({"daisy": 30}, size=(1920, 1280)).image)
    fast, exact = (
        load_model(MODEL, name).counter.detect(pixels).above(MODEL.card.thresholds)
        for name in ("openvino", "cpu")
    )
    assert len(fast) == len(exact) == 30
    assert (
        0
        < np.abs(np.sort(fast.flower_scores) - np.sort(exact.flower_scores)).max()
        < 0.05
    )
    unproven = ModelFile.parse(
        pack(MODEL.card.model_copy(update={"bfloat16": False}), MODEL.members), BUILT_IN
    )
    assert load_model(unproven).backend.name != "openvino"
    with pytest.raises(SurveyError, match="parity gate"):
        load_model(unproven, "openvino")


def test_engines_are_cached_by_gpu_and_rebuilt_when_damaged(gpu, tmp_path):
    run("tensorrt", command=export)
    run("tensorrt", command=export)
    assert len(gpu.builds) == 2
    next(
        (tmp_path / "home").rglob(f"Orin-sm87-tensorrt10.3.0/{MODEL.id}/*.engine")
    ).write_bytes(b"torn")
    run("tensorrt", command=export)
    assert len(gpu.builds) == 3
    gpu.name = b"Thor"
    run("tensorrt", command=export)
    assert len(gpu.builds) == 5


def test_a_silently_wrong_engine_may_not_count(gpu, caplog):
    gpu.gain = 0.3
    assert "self-test" in run("tensorrt", command=export, status=1).stderr
    assert load_model(MODEL).backend.name != "tensorrt"
    assert "tensorrt back end is installed but cannot run" in caplog.text


def test_an_engine_that_fails_only_at_the_photos_size_gives_way_to_the_cpu_unless_it_was_asked_for(
    gpu, caplog
):
    by_default, asked_for, pixels = (
        load_model(MODEL),
        load_model(MODEL, "tensorrt"),
        np.asarray(meadow(TRUTH).image),
    )
    gpu.gain = 0.3
    assert len(by_default.counter.detect(pixels).above(MODEL.card.thresholds)) == 6
    assert (
        by_default.backend.name == "cpu" and "tensorrt back end failed" in caplog.text
    )
    with pytest.raises(SurveyError, match="self-test"):
        asked_for.counter.detect(pixels)


@pytest.mark.parametrize("stage", STAGES)
def test_an_overflow_is_not_taken_for_an_empty_meadow(stage):
    counter = load_model(MODEL, "cpu").counter
    program = counter.detector.detector.program
    run_soundly = program.run
    program.run = lambda name, *rest: [
        out * (np.nan if name == stage else 1) for out in run_soundly(name, *rest)
    ]
    with pytest.raises(NotAssessed, match="overflowed"):
        counter.detect(np.asarray(meadow(TRUTH).image))


def test_a_model_that_does_not_reproduce_its_reference_is_refused():
    members = {
        **MODEL.members,
        "reference/crowded.jpg": MODEL.member("reference/large.jpg"),
    }
    with pytest.raises(SurveyError, match="self-test"):
        load_model(ModelFile.parse(pack(MODEL.card, members), BUILT_IN), "cpu")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a model file"),
        (BUILT_IN.read_bytes()[:100000], "damaged"),
        (
            pack(MODEL.card.model_copy(update={"format_version": 99}), {}),
            "newer release",
        ),
    ],
    ids=["empty", "truncated", "newer"],
)
def test_a_bad_model_file_is_named_with_its_cause(photo, tmp_path, data, cause):
    (tmp_path / "m.wfm").write_bytes(data)
    message = run("count", photo, "--model", tmp_path / "m.wfm", status=1).stderr
    assert "m.wfm" in message and cause in message


def test_the_crowded_reference_tile_is_crowded():
    assert len(json.loads(MODEL.member("reference/expected.json"))["crowded"]) >= 30
