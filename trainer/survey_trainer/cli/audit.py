"""`survey-train audit` describes datasets, and lists their doubtful labels."""

import json
from pathlib import Path
from typing import Any

import click

from survey.cli import options
from survey.cli.printing import print_table, say
from survey.durable import write_durably
from survey.names import printable
from survey_trainer.cli import shared
from survey_trainer.evaluation.audit import Audit, audit_datasets
from survey_trainer.evaluation.pages import audit_page

FINDINGS_SHOWN_PER_KIND = 5


@click.command()
@shared.datasets
@click.option(
    "--model",
    type=options.EXISTING,
    help="A model file or checkpoint, to rank likely missed and mislabelled flowers.",
)
@click.option(
    "--pixels/--no-pixels",
    default=True,
    help="Decode the photos, to find blur and resaved copies and to show crops.",
)
@click.option(
    "-o",
    "--out",
    type=options.FILE,
    help="The HTML page.  [default: audit.html, or none with --json]",
)
@options.area
@options.as_json
def audit(
    datasets: tuple[Path, ...],
    model: Path | None,
    pixels: bool,
    out: Path | None,
    area_m2: float | None,
    as_json: bool,
) -> None:
    """Describe DATASETS, and list what breaks the labelling rules."""
    result = audit_datasets(datasets, area_m2, check_pixels=pixels, model=model)
    if as_json:
        click.echo(json.dumps(result.as_dict(), default=str))
    else:
        _print_audit(result)
        out = out or Path("audit.html")
    if out:
        page = audit_page(result, with_crops=pixels or model is not None)
        write_durably(out, page.encode())
        say(f"Wrote {out}")


def _print_audit(result: Audit) -> None:
    figures = result.figures
    click.echo(
        f"{figures['photos']} photos ({figures['empty_photos']} empty), "
        f"{figures['boxes']} boxes\n"
    )
    rows = [
        [name, figures["photos_per_species"][name], boxes]
        for name, boxes in figures["boxes_per_species"].items()
    ]
    print_table(["Species", "Photos", "Boxes"], rows)
    _print_groups("Month", figures["months"])
    _print_groups("Habitat", figures["habitats"])
    _print_groups("Split", figures["splits"])
    for kind, findings in result.findings_by_kind().items():
        click.secho(f"\n{kind}: {len(findings)}", fg="yellow")
        for finding in findings[:FINDINGS_SHOWN_PER_KIND]:
            click.echo(printable(f"  {finding.path}: {finding.detail}"))


def _print_groups(heading: str, groups: dict[str, dict[str, Any]]) -> None:
    """Print a row for each group, unless the group of every photo is unknown."""
    if list(groups) == ["unknown"]:
        return
    rows = []
    for name, group in groups.items():
        box_counts = group["boxes_per_species"]
        rows.append([name, group["photos"], sum(box_counts.values()), len(box_counts)])
    click.echo()
    print_table([heading, "Photos", "Boxes", "Species"], rows)
