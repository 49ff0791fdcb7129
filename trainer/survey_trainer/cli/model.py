"""The commands that train and score a model."""

import json
from pathlib import Path
from typing import Any

import click

from survey.cli import options
from survey.cli.printing import print_table, say
from survey.counting.config import OTHER_FLOWER
from survey.durable import write_durably
from survey_trainer.cli import shared
from survey_trainer.cli.shared import POSITIVE
from survey_trainer.datasets.model import boxes_per_species
from survey_trainer.datasets.reader import read_background, with_one_spelling


@click.command()
@shared.datasets
@click.option(
    "-o",
    "--out",
    type=options.FOLDER,
    default="runs/model",
    show_default=True,
    help="The run's folder. An unfinished run in it resumes.",
)
@click.option(
    "--preset", type=click.Choice(["edge", "paper"]), default="edge", show_default=True
)
@click.option(
    "--background",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="edge: a folder of photos with no flowers in them.",
)
@click.option("--backbone", help="edge: another timm backbone.")
@click.option(
    "--weights",
    help="Start from a weights file, a timm name, or 'none'.  [default: ImageNet for edge, COCO for paper]",
)
@click.option(
    "--from",
    "parent",
    type=options.EXISTING,
    help="Fine-tune this checkpoint; the species may differ.",
)
@options.area
@click.option(
    "--pixels-per-m2",
    type=options.Between(1, 1e10),
    help="The working resolution.  [default: the photos', capped by the preset]",
)
@shared.split_by
@click.option(
    "--min-boxes",
    type=POSITIVE,
    default=20,
    show_default=True,
    help="edge: a species with fewer training boxes becomes 'other flower'.",
)
@shared.quotas
@shared.time_limit
@click.option(
    "--crops",
    type=POSITIVE,
    help="edge: the length of training.  [default: 5.5 per box, from 4,000 to 200,000]",
)
@click.option("--crop-px", type=click.IntRange(96), default=448, show_default=True)
@click.option(
    "--epochs",
    type=POSITIVE,
    help="paper: the most epochs (30). edge: how many the crops are divided into.",
)
@click.option(
    "--batch-size",
    type=POSITIVE,
    help="Per device.  [default: 8 for edge, 4 for paper]",
)
@click.option(
    "--devices",
    type=POSITIVE,
    help="Processes on this machine.  [default: one per GPU]",
)
@click.option("--nodes", type=POSITIVE, default=1, help="Machines that train together.")
@shared.seed
@click.option(
    "--credit",
    "credits",
    multiple=True,
    help="A data credit, which travels with the model.",
)
@click.option(
    "--trial-only", is_flag=True, help="Mark the model as not fit for survey results."
)
@options.as_json
def fit(
    datasets: tuple[Path, ...],
    background: tuple[Path, ...],
    area_m2: float | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Train a model on DATASETS, and choose its thresholds on their validation photos."""
    if settings["preset"] == "paper" and (
        background or settings["backbone"] or settings["crops"]
    ):
        raise click.UsageError(
            "--background, --backbone and --crops are for the edge preset"
        )
    if settings["parent"] and (
        settings["weights"] or settings["backbone"] or settings["preset"] != "edge"
    ):
        raise click.UsageError("--from brings its own preset, backbone and weights")
    photos = shared.read_photos(datasets, area_m2)
    ground = [photo for folder in background for photo in read_background(folder)]
    from survey_trainer.training import fitting

    if card := fitting.fit(photos, ground, fitting.FitSettings(**settings), say):
        out, thresholds = (
            settings["out"],
            dict(zip(card.species, card.thresholds, strict=True)),
        )
        cues = card.rescoring.model_dump(include={"neighbours", "season", "habitat"})
        if as_json:
            click.echo(
                json.dumps(
                    {
                        "run": str(out),
                        "valid": card.accuracy,
                        "thresholds": thresholds,
                        "rescoring": cues,
                    }
                )
            )
        say(
            f"Rescoring by: {', '.join(cue for cue in cues if cues[cue]) or 'nothing, as no cue helped'}."
        )
        say(
            "On the validation photos: AP50 {ap50:.3f}, count error {count_error:.2f}.".format(
                **card.accuracy
            )
        )
        say(
            f"Next: survey-train evaluate DATASET --model {out}, then survey-export onnx {out}"
        )


@click.command()
@shared.datasets
@click.option(
    "--model",
    type=options.EXISTING,
    help="A run's folder, a checkpoint or a model file.  [default: the starter model]",
)
@click.option(
    "--split",
    type=click.Choice(["test", "valid", "all"]),
    default="test",
    show_default=True,
)
@click.option(
    "--per-tile",
    is_flag=True,
    help="Score smart tiles one by one, as the paper does, and not whole photos.",
)
@click.option(
    "-o",
    "--out",
    type=options.FILE,
    help="The HTML page; the JSON goes beside it.  [default: evaluation.html, or none with --json]",
)
@options.area
@options.backend
@options.as_json
def evaluate(
    datasets: tuple[Path, ...],
    model: Path | None,
    split: str,
    per_tile: bool,
    out: Path | None,
    area_m2: float | None,
    backend: str,
    as_json: bool,
) -> None:
    """Score a model on photos of DATASETS that it has not seen, as a rig would count them."""
    from survey.models.card import TRIAL_NOTICE
    from survey.models.file import STARTER
    from survey_trainer.evaluation import inference
    from survey_trainer.evaluation.pages import evaluation_page
    from survey_trainer.evaluation.scores import score

    photos = shared.read_photos(datasets, area_m2)
    counter, card = inference.open_model(model or STARTER, backend)
    photos, seen = inference.choose(
        with_one_spelling(photos, card.species), card, split, per_tile
    )
    run = inference.run_model(counter, photos)
    scores = {
        "model": card.name,
        "split": split,
        "unit": "tiles" if per_tile else "photos",
        **score(run, card),
    }
    scores |= {
        "seen_in_training": seen,
        "outside_model": sorted(boxes_per_species(photos).keys() - set(card.species)),
    }
    if as_json:
        click.echo(json.dumps(scores))
    else:
        _print_scores(scores)
    if card.trial_only:
        say(TRIAL_NOTICE, "yellow")
    if out := out or (None if as_json else Path("evaluation.html")):
        write_durably(
            out.with_suffix(".html"), evaluation_page(scores, run, card).encode()
        )
        write_durably(out.with_suffix(".json"), json.dumps(scores, indent=1).encode())
        say(f"Wrote {out.with_suffix('.html')} and {out.with_suffix('.json')}")


def _print_scores(scores: dict[str, Any]) -> None:
    def shown(value: Any) -> str:
        if isinstance(value, dict):
            return "{value:.2f} ({low:.2f} to {high:.2f})".format(**value)
        return "none" if value is None else f"{value:.3f}"

    rows = [
        [name, own["true"], own["counted"], shown(own["ap50"])]
        for name, own in scores["species"].items()
    ]
    print_table(["Species", "True", "Counted", "AP50"], rows)
    click.echo(f"\n{scores['photos']} {scores['unit']}, {scores['boxes']} boxes")
    for name in (
        "ap50",
        "ap50_95",
        "percent_correct",
        "count_error",
        "count_bias",
        "richness_error",
    ):
        click.echo(f"{name:16}{shown(scores[name])}")
    if outside := ", ".join(scores["outside_model"]):
        fate = (
            f"scored as {OTHER_FLOWER}"
            if OTHER_FLOWER in scores["species"]
            else "left out of these figures"
        )
        say(
            f"Labelled, but not known to the model by name, and so {fate}: {outside}.",
            "yellow",
        )
    if scores["seen_in_training"]:
        say(
            f"{scores['seen_in_training']} photos were left out, because the model saw them in training.",
            "yellow",
        )
    for photo, reason in scores["not_assessed"].items():
        say(f"{photo}: not assessed: {reason}", "yellow")
