"""This module defines the commands that inspect and prepare labelled photos."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from survey.cli import options
from survey.cli.printing import print_table, say
from survey.durable import write_durably
from survey.names import printable
from survey_trainer.cli import shared
from survey_trainer.datasets.model import SPLITS, boxes_per_species
from survey_trainer.datasets.writer import write_dataset, write_tiles
from survey_trainer.preparation import smart_tiles
from survey_trainer.preparation.selection import split_tiles, tile_dataset

if TYPE_CHECKING:
    from survey_trainer.evaluation.audit import Audit

FINDINGS_SHOWN_PER_KIND = 5

_tiles_out = click.option(
    "-o", "--out", type=options.FOLDER, help="Write the tiles here, as Pascal VOC."
)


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
    from survey_trainer.evaluation.audit import audit_datasets
    from survey_trainer.evaluation.pages import audit_page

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


def _print_audit(result: "Audit") -> None:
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


@click.command()
@shared.datasets
@_tiles_out
@click.option(
    "--tile-px", type=click.IntRange(32), default=smart_tiles.TILE_PX, show_default=True
)
@click.option(
    "--margin",
    type=options.Between(0, 0.45),
    default=smart_tiles.MARGIN,
    show_default=True,
    help="How far a line may move, in tiles.",
)
@shared.split_by
@shared.seed
@options.area
@options.as_json
def tile(
    datasets: tuple[Path, ...],
    out: Path | None,
    tile_px: int,
    margin: float,
    split_by: str,
    seed: int,
    area_m2: float | None,
    as_json: bool,
) -> None:
    """Cut photos into the paper's smart tiles, and report how many boxes that
    spares."""
    photos = shared.read_photos(datasets, area_m2, need_photos=bool(out))
    tiling = tile_dataset(
        photos, tile_px, margin, split_by, seed, for_writing=bool(out)
    )
    if out:
        write_tiles(tiling.tiles, out)
    box_count = boxes_per_species(photos).total()
    if as_json:
        result = {
            "photos": len(photos),
            "tiles": len(tiling.tiles),
            "boxes": box_count,
            "cut_before": tiling.cut_before,
            "cut_after": tiling.cut_after,
        }
        click.echo(json.dumps(result))
    else:
        click.echo(
            f"{len(photos)} photos, {len(tiling.tiles)} tiles. Of {box_count} boxes, "
            f"equal tiles cut {tiling.cut_before} and these cut {tiling.cut_after}."
        )


@click.command()
@shared.datasets
@_tiles_out
@shared.quotas
@shared.time_limit
@shared.split_by
@shared.seed
@options.area
@options.as_json
def balance(
    datasets: tuple[Path, ...],
    out: Path | None,
    quotas: tuple[int, int, int],
    time_limit: float,
    split_by: str,
    seed: int,
    area_m2: float | None,
    as_json: bool,
) -> None:
    """Choose the paper's subset of tiles, with exactly the same number of boxes for
    each species."""
    from survey_trainer.preparation import balancing

    photos = shared.read_photos(datasets, area_m2, need_photos=bool(out))
    tiles = split_tiles(photos, split_by, seed)
    quota_per_split = dict(zip(SPLITS, quotas, strict=True))
    subset = balancing.balance(tiles, quota_per_split, time_limit, seed)
    if out:
        write_tiles(subset.tiles, out)
    kept = sorted(boxes_per_species(subset.tiles))
    if as_json:
        result = {
            "tiles": len(subset.tiles),
            "kept": kept,
            "dropped": subset.dropped,
            "optimal": subset.optimal,
        }
        click.echo(json.dumps(result))
        return
    if subset.dropped:
        print_table(["Dropped", "Why"], sorted(subset.dropped.items()), text_columns=2)
    outlook = "a longer --time-limit may keep more"
    if subset.optimal:
        outlook = "no subset keeps more"
    click.echo(
        f"Kept {len(kept)} of {len(kept) + len(subset.dropped)} species on "
        f"{len(subset.tiles)} tiles; {outlook}."
    )


@click.command()
@shared.datasets
@click.option(
    "--format",
    "label_format",
    type=click.Choice(["voc", "coco"]),
    default="voc",
    show_default=True,
)
@click.option("-o", "--out", type=options.FOLDER, required=True)
@options.area
def convert(
    datasets: tuple[Path, ...], label_format: str, out: Path, area_m2: float | None
) -> None:
    """Write DATASETS, such as a survey's reviewed frames, as VOC or COCO. The photos
    lose their GPS."""
    photos = shared.read_photos(datasets, area_m2)
    write_dataset(photos, out, coco=label_format == "coco")
    say(f"Wrote {len(photos)} photos to {out}")


@click.command()
@click.argument("folder", type=options.FOLDER)
@click.option("--photos", type=click.IntRange(2), default=13, show_default=True)
@shared.seed
def render(folder: Path, photos: int, seed: int) -> None:
    """Render labelled 30-megapixel meadows of the demo's five flowers into FOLDER."""
    from survey_trainer.datasets.meadows import render_demo_meadows

    render_demo_meadows(folder, photos, seed)
    say(f"Wrote {photos} meadows to {folder}")
