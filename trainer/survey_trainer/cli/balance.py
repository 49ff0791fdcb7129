"""`survey-train balance` chooses tiles with as many boxes of each species."""

import json
from pathlib import Path

import click

from survey.cli import options
from survey.cli.printing import print_table
from survey_trainer.cli import shared
from survey_trainer.datasets.model import SPLITS, boxes_per_species
from survey_trainer.datasets.writer import write_tiles
from survey_trainer.preparation import balancing
from survey_trainer.preparation.selection import split_tiles


@click.command()
@shared.datasets
@shared.tiles_out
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
