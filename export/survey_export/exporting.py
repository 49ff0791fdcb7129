"""Making a model file, and checking one against its checkpoint."""

from collections.abc import Sequence
from pathlib import Path

from survey.counting.counter import FlowerCounter
from survey.errors import SurveyError
from survey.models import open_vino
from survey.models.backends import load_model
from survey.models.file import PRECISIONS, ModelFile, pack
from survey.models.graph import GraphDetector, Program
from survey.models.onnx_runtime import CpuProgram
from survey.models.reference import record_reference
from survey_export.cases import parity_cases, reference_tiles
from survey_export.parity import Parity, compare
from survey_export.to_onnx import export_graph
from survey_trainer.datasets.model import VALIDATION_NAME, LabelledPhoto, in_split
from survey_trainer.datasets.reader import read_datasets
from survey_trainer.networks.checkpoint import Checkpoint, checkpoint_file

BFLOAT16 = "bfloat16"


def parity_photos(
    checkpoint: Path, datasets: Sequence[Path], area_m2: float | None
) -> list[LabelledPhoto]:
    """The datasets' validation photos, or all of them if there is no such split.

    With no datasets, they are the validation photos of the training run.
    """
    own = checkpoint_file(checkpoint).with_name(VALIDATION_NAME)
    if not datasets and not own.exists():
        raise SurveyError(
            f"{own} is not there; name a folder of labelled photos for the parity gate"
        )
    photos = read_datasets(datasets or [own], area_m2).photos
    return in_split(photos, "valid") or photos


def build_model(
    checkpoint: Checkpoint,
    photos: Sequence[LabelledPhoto],
    reference_photos: Sequence[LabelledPhoto],
    path: Path,
) -> tuple[bytes, Parity]:
    """Exports a checkpoint, and returns the model file's bytes and its parity.

    A model that fails only in bfloat16 is still good. Its card then keeps it off
    that back end.
    """
    reference = record_reference(
        checkpoint.counter(), reference_tiles(reference_photos, checkpoint.card)
    )
    members = export_graph(checkpoint) | reference
    data = pack(
        checkpoint.card.model_copy(update={"bfloat16": open_vino.can_run()}), members
    )
    parity = check_parity(checkpoint, ModelFile.parse(data, path), photos)
    if any(failure.startswith(BFLOAT16) for failure in parity.failures()):
        del parity.exported[BFLOAT16]
        data = pack(checkpoint.card, members)
    return data, parity


def check_parity(
    checkpoint: Checkpoint,
    model: ModelFile,
    photos: Sequence[LabelledPhoto],
    backend: str | None = None,
) -> Parity:
    """Runs the gate on one back end or, by default, in each precision on the CPU."""
    if model.card.species != checkpoint.card.species:
        raise SurveyError(
            f"{model.path} was not made from this checkpoint: their species differ"
        )
    exported = _exported_counters(model, backend)
    return compare(
        checkpoint.counter(), exported, parity_cases(photos, checkpoint.card)
    )


def _exported_counters(
    model: ModelFile, backend: str | None
) -> dict[str, FlowerCounter]:
    if backend:
        return {backend: load_model(model, backend).counter}
    programs: dict[str, Program] = {
        precision: CpuProgram(model, precision) for precision in PRECISIONS
    }
    if model.card.bfloat16 and open_vino.can_run():
        programs[BFLOAT16] = open_vino.Bfloat16Program(model, programs["float32"])
    return {
        name: FlowerCounter(GraphDetector(program, model.card.strides), model.card)
        for name, program in programs.items()
    }
