"""How `count` and `capture` show a frame."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from survey.cli.printing import plain, print_table, say
from survey.ground.footprint import Footprint
from survey.imaging.photo import Photo
from survey.models.card import TRIAL_NOTICE
from survey.records.entries import Count
from survey.records.flowers import Flower

NOT_ALL_ASSESSED = 3
"""The exit status."""


@dataclass(frozen=True, slots=True)
class Result:
    photo: str
    file: Path | None
    footprint: Footprint
    count: Count | None
    flowers: Sequence[Flower] = ()
    reason: str | None = None
    extra: dict[str, Any] = field(default_factory=dict)

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(flower.species for flower in self.flowers).most_common())

    @property
    def notice(self) -> str:
        return TRIAL_NOTICE if self.count and self.count.trial_only else ""

    def as_json(self) -> dict[str, Any]:
        line: dict[str, Any] = {
            "photo": self.photo,
            "status": "not_assessed" if self.reason else "counted",
        }
        line |= {"area_m2": self.footprint.area_m2, "area_basis": self.footprint.basis}
        if self.reason:
            line["reason"] = self.reason
        else:
            line["counts"] = self.counts
            line["detections"] = [
                {"species": f.species, "score": f.score, "box": f.box}
                for f in self.flowers
            ]
        if self.count:
            line |= {"model": self.count.model_id, "backend": self.count.backend}
        return line | ({"notice": self.notice} if self.notice else {}) | self.extra


@dataclass(slots=True)
class Presenter:
    as_json: bool
    draw: Path | None
    not_assessed: int = 0
    notice: str = ""
    drawn: Counter[str] = field(default_factory=Counter)

    def show(self, result: Result) -> None:
        self.notice = result.notice or self.notice
        if self.as_json:
            click.echo(json.dumps(result.as_json()))
        if result.reason:
            self.not_assessed += 1
            click.secho(
                plain(f"{result.photo}: not assessed: {result.reason}"),
                fg="red",
                err=self.as_json,
            )
            return
        if not self.as_json:
            _print_counts(result)
        if self.draw and result.file and result.file.exists():
            self._draw(self.draw, result.file, result)

    def finish(self) -> None:
        if self.notice:
            click.secho(self.notice, fg="yellow", err=self.as_json)
        if self.not_assessed:
            say(f"{self.not_assessed} photo(s) not assessed.", "red")
            raise SystemExit(NOT_ALL_ASSESSED)

    def _draw(self, target: Path, file: Path, result: Result) -> None:
        from survey.imaging.drawing import draw_flowers

        if target.suffix.lower() not in (".jpg", ".jpeg", ".png"):
            target = target / f"{Path(result.photo).stem}.boxes.jpg"
        self.drawn[str(target)] += 1
        if self.drawn[str(target)] > 1:
            target = target.with_stem(f"{target.stem}-{self.drawn[str(target)]}")
        if target.resolve() in (file.resolve(), Path(result.photo).resolve()):
            raise click.UsageError(f"--draw would overwrite the photo {target}")
        target.parent.mkdir(parents=True, exist_ok=True)
        draw_flowers(Photo.open(file), result.flowers, caption=result.notice).save(
            target, quality=88
        )
        say(f"Boxes drawn in {target}")


def _print_counts(result: Result) -> None:
    area, counts, truth = (
        result.footprint.area_m2,
        result.counts,
        result.extra.get("truth"),
    )
    again = ", already logged" if result.extra.get("already_logged") else ""
    logged = (
        f"  (frame {result.extra['frame_id'][:12]}{again})"
        if "frame_id" in result.extra
        else ""
    )
    click.secho(
        plain(f"{result.photo}: {len(result.flowers)} FCUs on {area:.3g} m²{logged}"),
        bold=True,
    )
    header = ["Species", "FCUs", f"FCUs per m² ({result.footprint.basis})"]
    rows = [
        [name, counts.get(name, 0), f"{counts.get(name, 0) / area:.1f}"]
        for name in counts | (truth or {})
    ]
    if truth:
        header, rows = (
            [*header, "True FCUs"],
            [[*row, truth.get(row[0], 0)] for row in rows],
        )
    if rows:
        print_table(header, rows)
    if (left_out := result.extra.get("left_out")) in ("doubtful", "repeated"):
        mend = f"survey edit accept {result.extra['frame_id'][:12]}"
        click.secho(
            f"Left out of the totals as {left_out}. To let it in: {mend}", fg="yellow"
        )
    click.echo()
