"""This module shows the result of each photo, for `survey count` and `capture`."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import click

from survey.cli.printing import print_table, say
from survey.imaging.photo import Photo
from survey.models.notices import FINDER_NOTICE
from survey.names import UNKNOWN_FLOWER, printable
from survey.workflows.results import PhotoResult

NOT_ALL_ASSESSED = 3
"""The command exits with this status if any photo was not assessed."""


@dataclass(frozen=True, slots=True)
class FrameDetails:
    """What `survey capture` knows about a photo, besides its count."""

    frame_id: str
    already_logged: bool
    site: str
    plot: str
    doubts: tuple[str, ...]
    left_out: str | None
    warnings: tuple[str, ...]
    truth: dict[str, int] | None
    """The true counts, which only a demo frame has."""

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        if self.truth is None:
            del fields["truth"]
        return fields


@dataclass(slots=True)
class Presenter:
    """A printer of results, as text or JSON, that also draws them if asked to."""

    as_json: bool
    draw: Path | None
    """The folder or file that `--draw` names."""
    _not_assessed: int = 0
    _notice: str | None = None
    _times_drawn: Counter[Path] = field(default_factory=Counter)

    def show(self, result: PhotoResult, frame: FrameDetails | None = None) -> None:
        """Show one photo's result. A captured photo also has a `frame`."""
        if result.notice:
            self._notice = result.notice
        if self.as_json:
            fields = result.as_json()
            if frame:
                fields.update(frame.as_json())
            click.echo(json.dumps(fields))
        if result.reason:
            self._report_not_assessed(result)
            return
        if not self.as_json:
            _print_counts(result, frame)
        if self.draw and result.file and result.file.exists():
            self._draw(result, result.file, self._drawing_path(self.draw, result))

    def show_unlogged(self, result: PhotoResult) -> None:
        """Show a file that capture could not read, and that therefore has no frame."""
        if self.as_json:
            click.echo(json.dumps({**result.as_json(), "frame_id": None}))
        self._report_not_assessed(result)

    def finish(self) -> None:
        """Print the closing notices, and exit if any photo was not assessed."""
        if self._notice:
            click.secho(self._notice, fg="yellow", err=self.as_json)
        if self._not_assessed:
            say(f"{self._not_assessed} photo(s) not assessed.", "red")
            raise SystemExit(NOT_ALL_ASSESSED)

    def _report_not_assessed(self, result: PhotoResult) -> None:
        self._not_assessed += 1
        message = f"{result.source}: not assessed: {result.reason}"
        click.secho(printable(message), fg="red", err=self.as_json)

    def _drawing_path(self, target: Path, result: PhotoResult) -> Path:
        """Return the path for a drawing, with a number if this run has used it."""
        if target.suffix.lower() not in (".jpg", ".jpeg", ".png"):
            target = target / f"{Path(result.source).stem}.boxes.jpg"
        self._times_drawn[target] += 1
        number = self._times_drawn[target]
        if number > 1:
            return target.with_stem(f"{target.stem}-{number}")
        return target

    def _draw(self, result: PhotoResult, file: Path, target: Path) -> None:
        # Pillow's fonts are slow to import, and most runs draw nothing.
        from survey.imaging.drawing import draw_flowers

        if target.resolve() in (file.resolve(), Path(result.source).resolve()):
            raise click.UsageError(f"--draw would overwrite the photo {target}")
        target.parent.mkdir(parents=True, exist_ok=True)
        caption = result.notice or ""
        image = draw_flowers(Photo.open(file), result.detections, caption=caption)
        image.save(target, quality=88)
        say(f"Boxes drawn in {target}")


def _print_counts(result: PhotoResult, frame: FrameDetails | None) -> None:
    fcus = len(result.detections)
    heading = f"{result.source}: {fcus} FCUs on {result.footprint.area_m2:.3g} m²"
    if frame:
        again = ", already logged" if frame.already_logged else ""
        heading += f"  (frame {frame.frame_id[:12]}{again})"
    click.secho(printable(heading), bold=True)
    _print_species(result, frame.truth if frame else None)
    if frame and frame.left_out in ("doubtful", "repeated"):
        click.secho(
            f"Left out of the totals as {frame.left_out}. "
            f"To let it in: survey edit accept {frame.frame_id[:12]}",
            fg="yellow",
        )
    click.echo()


def _print_species(result: PhotoResult, truth: dict[str, int] | None) -> None:
    counts = result.counts
    header = ["Species", "FCUs", f"FCUs per m² ({result.footprint.basis})"]
    if truth and result.notice == FINDER_NOTICE:
        truth = {UNKNOWN_FLOWER: sum(truth.values())}
    if truth:
        header.append("True FCUs")
        for species in truth:
            counts.setdefault(species, 0)
    rows = []
    for species, fcus in counts.items():
        row = [species, fcus, f"{fcus / result.footprint.area_m2:.1f}"]
        if truth:
            row.append(truth.get(species, 0))
        rows.append(row)
    if rows:
        print_table(header, rows)
