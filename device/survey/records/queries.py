"""Finding frames in the derived tables."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

from survey.errors import SurveyError
from survey.names import place_key
from survey.records.entries import ModelEntry, Plot, site_id
from survey.records.folder import SurveyFolder


@dataclass(frozen=True, slots=True)
class Scope:
    """Which frames. Dates are local and inclusive."""

    site: str | None = None
    plot: str | None = None
    since: date | None = None
    until: date | None = None

    def where(self, survey: SurveyFolder) -> tuple[str, list[Any]]:
        """A condition on `site_id`, `plot_id` and `day`. A name that the survey lacks is an error."""
        terms, values = ["1"], []
        if self.site:
            if not survey.journal.about(site_id(self.site)):
                raise SurveyError(
                    f"{survey.folder} has no site {self.site}; `survey plots list` shows them"
                )
            terms, values = ["site_id = ?"], [site_id(self.site)]
        if self.plot:
            plots = [
                key
                for key, plot in survey.journal.latest(Plot).items()
                if place_key(plot.name) == place_key(self.plot)
            ]
            if not plots:
                raise SurveyError(
                    f"{survey.folder} has no plot {self.plot}; `survey plots list` shows them"
                )
            terms.append(f"plot_id IN ({', '.join('?' * len(plots))})")
            values += plots
        for comparison, day in ((">=", self.since), ("<=", self.until)):
            if day:
                terms.append(f"day {comparison} ?")
                values.append(day.isoformat())
        return " AND ".join(terms), values


def list_frames(
    survey: SurveyFolder, scope: Scope, last: int = -1
) -> list[sqlite3.Row]:
    """In the order of logging, each with its total of `fcus`."""
    where, values = scope.where(survey)
    sql = f"""SELECT *, (SELECT total(fcus) FROM frame_counts WHERE frame_id = id) AS fcus
              FROM frames WHERE {where} ORDER BY clock DESC LIMIT ?"""
    return survey.db.execute(sql, [*values, last]).fetchall()[::-1]


def has_frames(survey: SurveyFolder, plot_id: str) -> bool:
    return bool(
        survey.db.value("SELECT 1 FROM frames WHERE plot_id = ? LIMIT 1", [plot_id])
    )


def any_trial(survey: SurveyFolder, frames: Iterable[sqlite3.Row]) -> bool:
    """Whether any of these frames shows a trial model's count."""
    trial = {
        model.id for model in survey.journal.of_kind(ModelEntry) if model.trial_only
    }
    return any(frame["model_id"] in trial and not frame["reviewed"] for frame in frames)


def frame_starting(survey: SurveyFolder, prefix: str) -> str:
    """A frame's id from its first characters, or the word "last"."""
    if prefix == "last":
        rows = survey.db.execute(
            "SELECT id FROM frames ORDER BY clock DESC LIMIT 1"
        ).fetchall()
    else:
        sql = "SELECT id FROM frames WHERE id >= :start AND id < :start || 'g' LIMIT 2"
        rows = survey.db.execute(sql, {"start": prefix.lower()}).fetchall()
    if len(rows) != 1:
        raise SurveyError(
            f"{'several frames start' if rows else 'no frame starts'} with {prefix}; `survey frames` lists them"
        )
    return rows[0][0]


def last_kept(survey: SurveyFolder, plot_id: str, day: date) -> str | None:
    """The visit's latest frame that is not left out of the totals."""
    sql = "SELECT id FROM frames WHERE plot_id = ? AND day = ? AND left_out IS NULL ORDER BY +clock DESC LIMIT 1"
    return survey.db.value(sql, [plot_id, day.isoformat()])


def last_at(survey: SurveyFolder, plot_id: str) -> str | None:
    """The last frame that this copy logged, if it is still of that plot."""
    sql = "SELECT id FROM frames WHERE id = ? AND plot_id = ?"
    return survey.db.value(sql, [survey.local.last_frame, plot_id])
