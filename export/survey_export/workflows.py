"""These are the use cases of `survey-export` that start from a checkpoint's path.

Each passes the gate's figures to `on_parity`, and then raises if the gate failed.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from survey.durable import write_durably
from survey.errors import SurveyError
from survey.models.backends import load_model
from survey.models.file import ModelFile
from survey_export.exporting import build_model, check_parity, parity_photos
from survey_export.parity import Parity
from survey_trainer.networks.checkpoint import Checkpoint, checkpoint_file


def export_model_file(
    checkpoint: Path,
    datasets: Sequence[Path],
    *,
    out: Path | None,
    reference_photos: Path | None,
    area_m2: float | None,
    on_parity: Callable[[Parity], None],
) -> ModelFile:
    """Write a model file, if it passes the parity gate and its own self-test."""
    out = out or checkpoint_file(checkpoint).with_name("model.wfm")
    if out.resolve() == checkpoint_file(checkpoint).resolve():
        raise SurveyError(f"{out} is the checkpoint itself; choose another --out")
    trained = Checkpoint.load(checkpoint)
    photos = parity_photos(checkpoint, datasets, area_m2)
    self_test_photos = photos
    if reference_photos:
        self_test_photos = parity_photos(checkpoint, [reference_photos], area_m2)

    data, parity = build_model(trained, photos, self_test_photos, out)
    on_parity(parity)
    _raise_if_failed(parity)
    model = ModelFile.parse(data, out)
    load_model(model, "cpu")  # Loading runs the self-test.
    write_durably(out, data)
    return model


def check_model_file(
    checkpoint: Path,
    model: Path,
    datasets: Sequence[Path],
    *,
    backend: str | None,
    area_m2: float | None,
    on_parity: Callable[[Parity], None],
) -> None:
    """Run the parity gate on a model file that was exported earlier."""
    trained = Checkpoint.load(checkpoint)
    exported = ModelFile.load(model)
    photos = parity_photos(checkpoint, datasets, area_m2)
    parity = check_parity(trained, exported, photos, backend)
    on_parity(parity)
    _raise_if_failed(parity)


def _raise_if_failed(parity: Parity) -> None:
    failures = parity.failures()
    if not failures:
        return
    hint = (
        "A weak model has many flowers near its thresholds: train for longer, or "
        "name more labelled photos."
    )
    raise SurveyError("\n".join(["the export fails the parity gate:", *failures, hint]))
