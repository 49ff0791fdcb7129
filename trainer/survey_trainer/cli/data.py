"""The commands that prepare data."""

import json
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from survey.cli import options
from survey.cli.printing import plain, print_table, say
from survey.durable import write_durably
from survey_trainer.cli import shared
from survey_trainer.datasets.model import SPLITS, Finding, boxes_per_species
from survey_trainer.datasets.reader import read_datasets
from survey_trainer.datasets.writer import write_dataset
from survey_trainer.preparation import smart_tiles
from survey_trainer.preparation.selection import split_tiles
from survey_trainer.preparation.splits import assign_splits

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
    from survey_trainer.evaluation import audit as checks
    from survey_trainer.evaluation.inference import open_model
    from survey_trainer.evaluation.pages import audit_page

    dataset = read_datasets(datasets, area_m2, need_photos=False)
    findings = [*checks.label_findings(dataset.photos), *dataset.findings]
    findings += checks.pixel_findings(dataset.photos) if pixels else []
    findings += (
        checks.model_findings(dataset.photos, open_model(model)[0]) if model else []
    )
    figures = checks.figures(dataset.photos)
    if as_json:
        click.echo(
            json.dumps(figures | {"findings": list(map(asdict, findings))}, default=str)
        )
    else:
        _print_audit(figures, findings)
    if out := out or (None if as_json else Path("audit.html")):
        write_durably(
            out,
            audit_page(figures, findings, with_crops=pixels or bool(model)).encode(),
        )
        say(f"Wrote {out}")


def _print_audit(figures: dict[str, Any], findings: list[Finding]) -> None:
    click.echo(
        f"{figures['photos']} photos ({figures['empty_photos']} empty), {figures['boxes']} boxes\n"
    )
    species = figures["boxes_per_species"].items()
    print_table(
        ["Species", "Photos", "Boxes"],
        [[name, figures["photos_per_species"][name], n] for name, n in species],
    )
    for title in ("months", "habitats", "splits"):
        if list(figures[title]) != ["unknown"]:
            click.echo()
            groups = [
                (key, group["photos"], group["boxes_per_species"])
                for key, group in figures[title].items()
            ]
            rows = [
                [key, photos, sum(boxes.values()), len(boxes)]
                for key, photos, boxes in groups
            ]
            print_table([title[:-1].capitalize(), "Photos", "Boxes", "Species"], rows)
    for kind, number in Counter(finding.kind for finding in findings).items():
        click.secho(f"\n{kind}: {number}", fg="yellow")
        for finding in [finding for finding in findings if finding.kind == kind][:5]:
            click.echo(plain(f"  {finding.path}: {finding.detail}"))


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
    """Cut photos into the paper's smart tiles, and report how many boxes that spares."""
    photos = shared.read_photos(datasets, area_m2, need_photos=bool(out))
    if split_by == "tile":
        photos = [replace(photo, split=None) for photo in photos]
    elif (
        out and len(photos) > 2
    ):  # Once they are files, only their folder keeps a photo's tiles together.
        photos = assign_splits(photos, split_by, seed)
    tiling = smart_tiles.smart_tiles(photos, tile_px, margin)
    if out:
        smart_tiles.write_tiles(tiling.tiles, out)
    result = {
        "photos": len(photos),
        "tiles": len(tiling.tiles),
        "boxes": boxes_per_species(photos).total(),
    }
    result |= {"cut_before": tiling.cut_before, "cut_after": tiling.cut_after}
    text = "{photos} photos, {tiles} tiles. Of {boxes} boxes, equal tiles cut {cut_before} and these cut {cut_after}."
    click.echo(json.dumps(result) if as_json else text.format(**result))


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
    """Choose the paper's subset of tiles, with exactly the same number of boxes for each species."""
    from survey_trainer.preparation import balancing

    tiles = split_tiles(
        shared.read_photos(datasets, area_m2, need_photos=bool(out)), split_by, seed
    )
    found = balancing.balance(
        tiles, dict(zip(SPLITS, quotas, strict=True)), time_limit, seed
    )
    kept = sorted(boxes_per_species(found.tiles))
    if out:
        smart_tiles.write_tiles(found.tiles, out)
    if as_json:
        click.echo(
            json.dumps(
                {
                    "tiles": len(found.tiles),
                    "kept": kept,
                    "dropped": found.dropped,
                    "optimal": found.optimal,
                }
            )
        )
        return
    if found.dropped:
        print_table(["Dropped", "Why"], sorted(found.dropped.items()), text_columns=2)
    proof = (
        "no subset keeps more"
        if found.optimal
        else "a longer --time-limit may keep more"
    )
    click.echo(
        f"Kept {len(kept)} of {len(kept) + len(found.dropped)} species on {len(found.tiles)} tiles; {proof}."
    )


@click.command()
@shared.datasets
@click.option(
    "--format",
    "form",
    type=click.Choice(["voc", "coco"]),
    default="voc",
    show_default=True,
)
@click.option("-o", "--out", type=options.FOLDER, required=True)
@options.area
def convert(
    datasets: tuple[Path, ...], form: str, out: Path, area_m2: float | None
) -> None:
    """Write DATASETS, such as a survey's reviewed frames, as VOC or COCO. The photos lose their GPS."""
    photos = shared.read_photos(datasets, area_m2)
    write_dataset(photos, out, coco=form == "coco")
    say(f"Wrote {len(photos)} photos to {out}")


@click.command()
@click.argument("folder", type=options.FOLDER)
@click.option("--photos", type=click.IntRange(2), default=13, show_default=True)
@shared.seed
def render(folder: Path, photos: int, seed: int) -> None:
    """Render labelled 30-megapixel meadows of the demo's five flowers into FOLDER."""
    from survey_trainer.datasets.meadows import render_demo_meadow

    with ProcessPoolExecutor(2) as pool:
        list(
            pool.map(
                partial(render_demo_meadow, folder=folder, seed=seed), range(photos)
            )
        )
    say(f"Wrote {photos} meadows to {folder}")
