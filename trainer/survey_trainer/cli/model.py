"""The commands that train and score a model."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import survey_trainer
from survey.cli import options
from survey.cli.printing import print_table, say
from survey.names import OTHER_FLOWER, UNKNOWN_FLOWER
from survey_trainer.cli import shared
from survey_trainer.cli.shared import POSITIVE
from survey_trainer.training.settings import ConflictingSettings, FitSettings

if TYPE_CHECKING:
    from survey.models.card import ModelCard

HEADLINE_SCORES = (
    "ap50",
    "ap50_95",
    "percent_correct",
    "count_error",
    "count_bias",
    "richness_error",
)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
credits_option = click.option(
    "--credit",
    "credits",
    multiple=True,
    help="A data credit, which travels with the model.",
)


@click.command()
@shared.datasets
@click.option(
    "-o",
    "--out",
    type=options.FOLDER,
    default=FitSettings.out,
    show_default=True,
    help="The run's folder. An unfinished run in it resumes.",
)
@click.option(
    "--preset",
    type=click.Choice(["edge", "paper"]),
    default=FitSettings.preset,
    show_default=True,
)
@click.option(
    "--background",
    multiple=True,
    type=EXISTING_FOLDER,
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
    help="Fine-tune this run, checkpoint or model file; the species may differ.",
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
    default=FitSettings.min_boxes,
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
@click.option(
    "--crop-px", type=click.IntRange(96), default=FitSettings.crop_px, show_default=True
)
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
@credits_option
@click.option(
    "--trial-only", is_flag=True, help="Mark the model as not fit for survey results."
)
@options.as_json
def fit(datasets: tuple[Path, ...], as_json: bool, **settings: Any) -> None:
    """Train a model on DATASETS, and choose its thresholds on their validation photos."""
    try:
        card = survey_trainer.fit(datasets, on_notice=say, **settings)
    except ConflictingSettings as error:
        raise click.UsageError(str(error)) from error
    if card:
        _print_result(card, settings["out"], as_json)


def _print_result(card: "ModelCard", out: Path, as_json: bool) -> None:
    cues = card.rescoring.model_dump(include={"neighbours", "season", "habitat"})
    if as_json:
        result = {
            "run": str(out),
            "valid": card.accuracy,
            "thresholds": dict(zip(card.species, card.thresholds, strict=True)),
            "rescoring": cues,
        }
        click.echo(json.dumps(result))
    used = ", ".join(cue for cue, strength in cues.items() if strength)
    say(f"Rescoring by: {used or 'nothing, as no cue helped'}.")
    _print_accuracy(card)
    say(
        f"Next: survey-train evaluate DATASET --model {out}, "
        f"then survey-export onnx {out}"
    )


def _print_accuracy(card: "ModelCard") -> None:
    say(
        f"On the validation photos: AP50 {card.accuracy['ap50']:.3f}, "
        f"count error {card.accuracy['count_error']:.2f}."
    )


@click.command()
@shared.datasets
@click.option(
    "-o",
    "--out",
    type=options.FOLDER,
    default="runs/finder",
    show_default=True,
    help="The run's folder. An unfinished run in it resumes.",
)
@click.option(
    "--ground",
    multiple=True,
    required=True,
    type=EXISTING_FOLDER,
    help="A folder of photos of flowerless ground. Each folder is used as often.",
)
@click.option(
    "--wild-shapes",
    type=EXISTING_FOLDER,
    help="The folder of the wild-flower photos that docs/finder.md lists.",
)
@click.option(
    "--scenes",
    type=POSITIVE,
    default=60_000,
    show_default=True,
    help="The length of training.",
)
@shared.seed
@credits_option
def finder(datasets: tuple[Path, ...], **settings: Any) -> None:
    """Train a finder of any flower, on flowers cut out of DATASETS."""
    from survey_trainer.finder.recipe import FinderSettings, train_finder

    photos = shared.read_photos(datasets, None)
    _print_accuracy(train_finder(photos, FinderSettings(**settings), say))
    say(f"Next: survey-export onnx {settings['out']}")


@click.command()
@shared.datasets
@click.option(
    "--model",
    type=options.EXISTING,
    help="A run's folder, a checkpoint or a model file.  [default: the built-in finder]",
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
    datasets: tuple[Path, ...], out: Path | None, as_json: bool, **settings: Any
) -> None:
    """Score a model on photos of DATASETS that it has not seen, as a rig would count."""
    evaluation = survey_trainer.evaluate(datasets, on_notice=say, **settings)
    if as_json:
        click.echo(json.dumps(evaluation.scores))
    else:
        _print_scores(evaluation.scores)
        out = out or Path("evaluation.html")
    if evaluation.card.notice:
        say(evaluation.card.notice, "yellow")
    if out:
        page, figures = evaluation.save(out)
        say(f"Wrote {page} and {figures}")


def _print_scores(scores: dict[str, Any]) -> None:
    rows = [
        [name, figures["true"], figures["counted"], _shown(figures["ap50"])]
        for name, figures in scores["species"].items()
    ]
    print_table(["Species", "True", "Counted", "AP50"], rows)
    click.echo(f"\n{scores['photos']} {scores['unit']}, {scores['boxes']} boxes")
    for name in HEADLINE_SCORES:
        click.echo(f"{name:16}{_shown(scores[name])}")
    if scores["outside_model"]:
        fate = "left out of these figures"
        for name in (OTHER_FLOWER, UNKNOWN_FLOWER):
            if name in scores["species"]:
                fate = f"scored as {name}"
        names = ", ".join(scores["outside_model"])
        say(
            f"Labelled, but not known to the model by name, and so {fate}: {names}.",
            "yellow",
        )
    if scores["seen_in_training"]:
        say(
            f"{scores['seen_in_training']} photos were left out, because the model "
            "saw them in training.",
            "yellow",
        )
    for photo, reason in scores["not_assessed"].items():
        say(f"{photo}: not assessed: {reason}", "yellow")


def _shown(score: float | dict[str, float] | None) -> str:
    if score is None:
        return "none"
    if isinstance(score, dict):
        return "{value:.2f} ({low:.2f} to {high:.2f})".format(**score)
    return f"{score:.3f}"
