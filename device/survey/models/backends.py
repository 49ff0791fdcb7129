"""Choosing a back end, and proving it on the model's reference before it may count."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from survey.counting.config import CountingConfig
from survey.counting.counter import FlowerCounter
from survey.counting.detections import Detections
from survey.counting.detector import Scan, TileDetector
from survey.errors import PassingFault, SurveyError, is_out_of_memory
from survey.geometry import Floats, Pixels, Size
from survey.models import open_vino
from survey.models.file import ModelFile
from survey.models.graph import (
    GraphDetector,
    LargeTileDetector,
    PerSizeDetector,
    Program,
    dimensions,
)
from survey.models.reference import TILE_PX, self_test

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Backend:
    """A detector that falls back to the CPU if it fails.

    It can fail long after loading: a GPU builds its engine at the first photo.
    """

    name: str
    detector: TileDetector
    fallback: ModelFile | None = None

    def scan(self, tile: Pixels) -> Scan:
        try:
            scan = self.detector.scan(tile)
        except Exception as error:
            self._fall_back(error)
            return self.scan(tile)
        return replace(scan, classify=partial(self._classify, tile, scan))

    def _classify(self, tile: Pixels, scan: Scan, proposals: Floats) -> Detections:
        try:
            return scan.classify(proposals)
        except Exception as error:
            self._fall_back(error)
            # The second stage needs the features, which the failed runtime holds.
            return self.scan(tile).classify(proposals)

    def _fall_back(self, error: Exception) -> None:
        """Switch to the CPU after an error, or raise one if that is not possible."""
        if not self.fallback:
            kind = PassingFault if is_out_of_memory(error) else SurveyError
            cause = str(error) or type(error).__name__
            raise kind(f"the {self.name} back end failed: {cause}") from error
        log.warning(
            "The %s back end failed, so the CPU is used from here on: %s",
            self.name,
            error,
        )
        self.name = "cpu"
        self.detector = _cpu(self.fallback)
        self.fallback = None


@dataclass(frozen=True, slots=True)
class LoadedModel:
    file: ModelFile
    backend: Backend
    config: CountingConfig
    threshold: float | None
    """The threshold that the user gave in place of the model's own."""

    @property
    def counter(self) -> FlowerCounter:
        return FlowerCounter(self.backend, self.config)


def _self_tested(
    model: ModelFile, program: Program, size: Size | None = None
) -> GraphDetector:
    detector = GraphDetector(program, model.card.strides, size)
    self_test(FlowerCounter(detector, model.card), model)
    return detector


def _per_size(
    model: ModelFile, build: Callable[[dict[str, int]], Program]
) -> TileDetector:
    """Builds and tests an engine for each tile size, as any one can be wrong."""
    detector = PerSizeDetector(
        lambda size: _self_tested(
            model, build(dimensions(size, model.card.strides)), size
        )
    )
    detector.load(Size(TILE_PX, TILE_PX))
    return detector


def _tensorrt(model: ModelFile) -> TileDetector:
    from survey.models.tensor_rt import Gpu, TensorRtProgram

    gpu = Gpu()
    return _per_size(model, lambda sizes: TensorRtProgram(gpu, model, sizes))


def _cuda(model: ModelFile) -> TileDetector:
    from survey.models.onnx_runtime import BoundProgram, require_cuda

    require_cuda()
    return _per_size(model, lambda sizes: BoundProgram(model, sizes))


def _openvino(model: ModelFile) -> TileDetector:
    if not open_vino.can_run():
        raise ImportError(
            "it needs the openvino package, and an x86 processor with bfloat16"
        )
    if not model.card.bfloat16:
        raise ImportError(
            "this model was not shown to pass the parity gate in bfloat16"
        )
    exact = _cpu(model)
    return LargeTileDetector(
        exact,
        lambda: _self_tested(model, open_vino.Bfloat16Program(model, exact.program)),
    )


def _cpu(model: ModelFile) -> GraphDetector:
    from survey.models.onnx_runtime import CpuProgram

    return _self_tested(model, CpuProgram(model))


BACKENDS = {"tensorrt": _tensorrt, "cuda": _cuda, "openvino": _openvino, "cpu": _cpu}
"""How to load each back end, best first."""


def load_model(
    model: ModelFile, backend: str = "auto", threshold: float | None = None
) -> LoadedModel:
    """Loads a model on a back end. `threshold` replaces all of the model's own."""
    config = model.card
    if threshold is not None:
        config = config.with_threshold(threshold)
    *better, last = BACKENDS if backend == "auto" else [backend]
    for name in better:
        try:
            loaded = Backend(name, BACKENDS[name](model), fallback=model)
            return LoadedModel(model, loaded, config, threshold)
        except ImportError:  # It is not installed, which is no fault.
            continue
        except Exception as error:  # The runtimes' errors share no other base.
            log.warning(
                "The %s back end is installed but cannot run, so the next is used: %s",
                name,
                error,
            )
    try:
        return LoadedModel(
            model, Backend(last, BACKENDS[last](model)), config, threshold
        )
    except Exception as error:
        raise SurveyError(
            f"the {last} back end cannot run {model.path}: {error}"
        ) from error
