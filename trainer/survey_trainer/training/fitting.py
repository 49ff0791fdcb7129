"""From labelled photos to a checkpoint."""

import hashlib
import math
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from torchvision.models.detection import FasterRCNN

from survey.counting.counter import ENLARGEMENT, FlowerCounter
from survey.errors import SurveyError
from survey.geometry import sides
from survey.models.card import ModelCard
from survey_trainer.datasets.model import (
    RUN_ID_NAME,
    SPLITS,
    VALIDATION_NAME,
    LabelledPhoto,
    in_split,
    thinned,
)
from survey_trainer.datasets.reader import with_one_spelling
from survey_trainer.datasets.writer import write_coco
from survey_trainer.evaluation import metrics
from survey_trainer.evaluation.inference import as_before, in_model_terms
from survey_trainer.networks.checkpoint import CHECKPOINT_NAME, Checkpoint
from survey_trainer.networks.network import PRESETS
from survey_trainer.networks.torch_detector import TorchDetector
from survey_trainer.networks.weights import starting_network
from survey_trainer.preparation.selection import (
    Selection,
    select_for_edge,
    select_for_paper,
)
from survey_trainer.training import loop
from survey_trainer.training.calibration import calibrate, clearly_best
from survey_trainer.training.crops import SCALE_RANGE, Crops, Tiles
from survey_trainer.training.photo_cache import PhotoCache

CROPS_PER_EPOCH = 2000
PAPER_MAX_EPOCHS = 30


@dataclass(frozen=True, slots=True)
class FitSettings:
    """`survey-train fit --help` describes these."""

    out: Path
    preset: str
    backbone: str | None
    weights: str | None
    parent: Path | None
    pixels_per_m2: float | None
    split_by: str
    min_boxes: int
    quotas: tuple[int, int, int]
    time_limit: float
    epochs: int | None
    crops: int | None
    crop_px: int
    batch_size: int | None
    devices: int | None
    nodes: int
    seed: int
    trial_only: bool
    credits: tuple[str, ...]


def fit(
    photos: Sequence[LabelledPhoto],
    background: Sequence[LabelledPhoto],
    settings: FitSettings,
    say: Callable[[str], None],
) -> ModelCard | None:
    """None in all but the first of several processes."""
    out, parent = (
        settings.out,
        Checkpoint.load(settings.parent) if settings.parent else None,
    )
    if parent:
        settings = replace(
            settings, preset=parent.card.preset, backbone=parent.card.backbone
        )
        photos = as_before(with_one_spelling(photos, parent.card.species), parent.card)
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / ".lock"):  # Processes that share the folder prepare it once.
        _claim(out, photos, settings)
        selection = _select(photos, settings)
        card = _draft_card(selection, settings, parent.card if parent else None)
        train, valid = (
            in_model_terms(in_split(selection.examples, split), card)
            for split in SPLITS[:2]
        )
        torch.manual_seed(settings.seed)
        network = starting_network(card, settings.weights, parent)
        cache = PhotoCache(out / "cache", card.pixels_per_m2)
        cache.fill([*train, *valid, *background])
    forgotten = (
        [name for name in parent.card.species if name not in card.species]
        if parent
        else []
    )
    for name, why in (
        dict.fromkeys(forgotten, "no boxes here; add its dataset to keep it")
        | selection.left_out
    ).items():
        say(f"{name}: {why}")
    say(
        f"Training {len(card.species)} classes on {len(train)} photos or tiles; {len(valid)} are for validation."
    )
    if not loop.train(
        network,
        _plan(train, valid, background, card, cache, settings),
        out,
        settings.devices,
        settings.nodes,
    ):
        return None

    network.to("cuda" if torch.cuda.is_available() else "cpu")
    card = calibrated(network, card, train, valid, cache)
    validating = {photo.path for photo in valid}
    whole = [photo for photo in photos if photo.path in validating]
    write_coco(
        thinned(whole, card.pixels_per_m2, megapixels=100), out / VALIDATION_NAME
    )
    Checkpoint(network, card).save(out / CHECKPOINT_NAME)
    shutil.rmtree(cache.folder)
    (out / loop.RESUME_NAME).unlink()
    return card


def _claim(out: Path, photos: Sequence[LabelledPhoto], settings: FitSettings) -> None:
    """A run resumes only with the data and settings that it began with."""
    if (out / CHECKPOINT_NAME).exists():
        raise SurveyError(f"{out} already holds a finished run; choose another --out")
    data = [
        (photo.path.name, photo.names, photo.boxes.tobytes(), photo.footprint)
        for photo in photos
    ]
    digest = hashlib.sha256(
        repr((replace(settings, out=Path()), data)).encode()
    ).hexdigest()
    began = out / RUN_ID_NAME
    if not began.exists() or began.read_text() != digest:
        if (out / loop.RESUME_NAME).exists():
            raise SurveyError(
                f"{out} holds an unfinished run with other data or settings; choose another --out"
            )
        (out / "subset.json").unlink(missing_ok=True)
        began.write_text(digest)


def _select(photos: Sequence[LabelledPhoto], settings: FitSettings) -> Selection:
    if settings.preset == "edge":
        return select_for_edge(
            photos, settings.split_by, settings.seed, settings.min_boxes
        )
    quotas, memo = (
        dict(zip(SPLITS, settings.quotas, strict=True)),
        settings.out / "subset.json",
    )
    return select_for_paper(
        photos, settings.split_by, settings.seed, quotas, settings.time_limit, memo
    )


def _draft_card(
    selection: Selection, settings: FitSettings, parent: ModelCard | None
) -> ModelCard:
    """Complete but for the thresholds and accuracy."""
    preset, train = PRESETS[settings.preset], in_split(selection.examples, "train")
    resolutions = [photo.pixels_per_m2 for photo in train]
    working = settings.pixels_per_m2 or min(
        float(np.median(resolutions)), preset.max_pixels_per_m2
    )
    largest = max(
        sides(p.boxes).max(initial=1) * math.sqrt(min(1, working / p.pixels_per_m2))
        for p in train
    )
    used = {
        split: {photo.identity() for photo in in_split(selection.examples, split)}
        for split in SPLITS
    }
    used["train"].update(parent.photos.get("train", ()) if parent else ())
    return ModelCard(
        name=settings.out.resolve().name,
        preset=settings.preset,
        backbone=settings.backbone or preset.backbone,
        species=selection.species,
        thresholds=(0.5,) * len(selection.species),
        pixels_per_m2=working,
        # The edge preset also trains on reduced pieces; the paper's gets the slack of a 10% higher camera.
        coarsest_pixels_per_m2=min(working, *resolutions)
        * (SCALE_RANGE[0] if settings.preset == "edge" else 0.9) ** 2,
        largest_fcu_px=math.ceil(largest),
        max_tile_px=preset.max_tile_px,
        strides=preset.strides,
        lowest_objectness=preset.lowest_objectness,
        objectness_weight=preset.objectness_weight,
        trial_only=settings.trial_only,
        credits=tuple(
            dict.fromkeys([*(parent.credits if parent else ()), *settings.credits])
        ),
        photos={split: tuple(sorted(identities)) for split, identities in used.items()},
    )


def calibrated(
    network: FasterRCNN,
    card: ModelCard,
    train: Sequence[LabelledPhoto],
    valid: Sequence[LabelledPhoto],
    cache: PhotoCache,
) -> ModelCard:
    """A second look is tried only on photos so coarse that, enlarged, they stay within the preset's resolution."""
    options, limit = [card], PRESETS[card.preset].max_pixels_per_m2 / ENLARGEMENT**2
    if (
        card.preset == "edge"
        and min(card.pixels_per_m2, *(photo.pixels_per_m2 for photo in valid)) < limit
    ):
        options.append(
            card.model_copy(update={"second_look_below_pixels_per_m2": round(limit)})
        )
    return clearly_best(
        [
            calibrate(own, train, valid, _outcomes(network, own, valid, cache))
            for own in options
        ]
    )


def _plan(
    train: Sequence[LabelledPhoto],
    valid: Sequence[LabelledPhoto],
    background: Sequence[LabelledPhoto],
    card: ModelCard,
    cache: PhotoCache,
    settings: FitSettings,
) -> loop.Plan:
    paper = card.preset == "paper"
    watched = (
        valid if paper else thinned(valid, card.pixels_per_m2, megapixels=8)
    )  # Only the paper stops on it.

    def validate(network: FasterRCNN) -> float:
        try:
            return metrics.ap50(_outcomes(network, card, watched, cache))
        except (
            SurveyError
        ):  # A network that has barely begun can see flowers everywhere.
            return 0.0

    if paper:
        tiles, epochs = (
            Tiles(train, card.species, cache, settings.seed),
            settings.epochs or PAPER_MAX_EPOCHS,
        )
        return loop.Plan(
            tiles,
            len(train),
            epochs,
            settings.batch_size or 4,
            validate,
            settings.seed,
            True,
        )
    total = settings.crops or int(
        np.clip(5.5 * sum(len(photo.names) for photo in train), 4000, 200_000)
    )
    epochs = settings.epochs or math.ceil(total / CROPS_PER_EPOCH)
    crops = Crops(
        train, background, card.species, cache, settings.crop_px, settings.seed
    )
    return loop.Plan(
        crops,
        math.ceil(total / epochs),
        epochs,
        settings.batch_size or 8,
        validate,
        settings.seed,
        False,
    )


def _outcomes(
    network: FasterRCNN,
    card: ModelCard,
    photos: Sequence[LabelledPhoto],
    cache: PhotoCache,
) -> list[metrics.PhotoOutcome]:
    counter = FlowerCounter(TorchDetector(network, card.strides), card)
    outcomes = []
    for photo in photos:
        pixels, boxes = cache.view(photo)
        found = counter.detect(pixels, min(photo.pixels_per_m2, card.pixels_per_m2))
        outcomes.append(metrics.PhotoOutcome(found, boxes, photo.labels(card.species)))
    return outcomes
