"""`survey-train evaluate` scores a model on labelled photos."""

import json
from pathlib import Path
from typing import Any

import click

from survey.cli import options
from survey.cli.printing import print_table, say
from survey.names import OTHER_FLOWER, UNKNOWN_FLOWER
from survey_trainer import api
from survey_trainer.cli import shared

HEADLINE_SCORES = (
    "ap50",
    "ap50_95",
    "percent_correct",
    "count_error",
    "count_bias",
    "richness_error",
)


@click.command()
@shared.datasets
@click.option(
    "--model",
    type=options.EXISTING,
    help="A run's folder, a checkpoint or a model file.  "
    "[default: the built-in finder]",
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
    help="The HTML page; the JSON goes beside it.  "
    "[default: evaluation.html, or none with --json]",
)
@options.area
@options.backend
@options.as_json
def evaluate(
    datasets: tuple[Path, ...], out: Path | None, as_json: bool, **settings: Any
) -> None:
    """Score a model on photos of DATASETS that it has not seen, as a rig would
    count."""
    evaluation = api.evaluate(datasets, on_notice=say, **settings)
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
        [name, figures["true"], figures["counted"], _format_score(figures["ap50"])]
        for name, figures in scores["species"].items()
    ]
    print_table(["Species", "True", "Counted", "AP50"], rows)
    click.echo(f"\n{scores['photos']} {scores['unit']}, {scores['boxes']} boxes")
    for name in HEADLINE_SCORES:
        click.echo(f"{name:16}{_format_score(scores[name])}")
    _print_notices(scores)


def _print_notices(scores: dict[str, Any]) -> None:
    """Tell the user which species and photos the scores do not cover."""
    click.echo(f"{'unknown_flowers':16}{scores['unknown_flowers']}")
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


def _format_score(score: float | dict[str, float] | None) -> str:
    """Format a score, with its 95% interval if it has one."""
    if score is None:
        return "none"
    if isinstance(score, dict):
        return "{value:.2f} ({low:.2f} to {high:.2f})".format(**score)
    return f"{score:.3f}"
