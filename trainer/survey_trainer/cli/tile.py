"""`survey-train tile` cuts labelled photos into tiles that spare their boxes."""

import json
from pathlib import Path

import click

from survey.cli import options
from survey_trainer.cli import shared
from survey_trainer.datasets.model import boxes_per_species
from survey_trainer.datasets.writer import write_tiles
from survey_trainer.preparation import smart_tiles
from survey_trainer.preparation.selection import tile_dataset


@click.command()
@shared.datasets
@shared.tiles_out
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
