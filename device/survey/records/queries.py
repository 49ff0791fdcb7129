"""These queries find frames in the derived tables."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

from survey.errors import SurveyError
from survey.models.notices import joined_notices
from survey.names import place_key
from survey.records.database import placeholders
from survey.records.entries import ModelEntry, Plot, site_id
from survey.records.folder import SurveyFolder

TOTAL_FCUS = "(SELECT total(fcus) FROM frame_counts WHERE frame_id = id) AS fcus"
"""This SQL adds a frame's total over all species to a query on `frames`."""


@dataclass(frozen=True, slots=True)
class Scope:
    """A scope selects frames by place and day. Its dates are local and inclusive."""

    site: str | None = None
    plot: str | None = None
    since: date | None = None
    until: date | None = None

    def where(self, survey: SurveyFolder) -> tuple[str, list[Any]]:
        """Return an SQL condition on `site_id`, `plot_id` and `day`, and its values.

        A site or plot that the survey does not have is an error.
        """
        terms = []
        values = []
        if self.site:
            if not survey.journal.about(site_id(self.site)):
                raise SurveyError(
                    f"{survey.folder} has no site {self.site}; "
                    "`survey plots list` shows them"
                )
            terms.append("site_id = ?")
            values.append(site_id(self.site))
        if self.plot:
            plots = [
                key
                for key, plot in survey.journal.latest(Plot).items()
                if place_key(plot.name) == place_key(self.plot)
            ]
            if not plots:
                raise SurveyError(
                    f"{survey.folder} has no plot {self.plot}; "
                    "`survey plots list` shows them"
                )
            terms.append(f"plot_id IN ({placeholders(plots)})")
            values += plots
        if self.since:
            terms.append("day >= ?")
            values.append(self.since.isoformat())
        if self.until:
            terms.append("day <= ?")
            values.append(self.until.isoformat())
        return " AND ".join(terms) or "1", values


def list_frames(
    survey: SurveyFolder, scope: Scope, last: int = -1
) -> list[sqlite3.Row]:
    """Return all frames or the `last` few, oldest first, each with its total `fcus`."""
    where, values = scope.where(survey)
    sql = (
        f"SELECT *, {TOTAL_FCUS} FROM frames WHERE {where} ORDER BY clock DESC LIMIT ?"
    )
    newest_first = survey.db.execute(sql, [*values, last]).fetchall()
    return newest_first[::-1]


def has_frames(survey: SurveyFolder, plot_id: str) -> bool:
    sql = "SELECT 1 FROM frames WHERE plot_id = ? LIMIT 1"
    return bool(survey.db.value(sql, [plot_id]))


def trial_notice(survey: SurveyFolder, frames: Iterable[sqlite3.Row]) -> str | None:
    """Return the notices of the trial models whose counts these frames show."""
    shown = {frame["model_id"] for frame in frames if not frame["reviewed"]}
    models = survey.journal.of_kind(ModelEntry)
    return joined_notices(model.notice for model in models if model.id in shown)


def frame_starting(survey: SurveyFolder, prefix: str) -> str:
    """Return the id of the one frame that starts so. The prefix may also be `last`."""
    if prefix == "last":
        rows = survey.db.execute(
            "SELECT id FROM frames ORDER BY clock DESC LIMIT 1"
        ).fetchall()
    else:
        # Ids are hexadecimal, so "g" sorts after anything that can follow the prefix.
        sql = "SELECT id FROM frames WHERE id >= :start AND id < :start || 'g' LIMIT 2"
        rows = survey.db.execute(sql, {"start": prefix.lower()}).fetchall()
    if len(rows) != 1:
        problem = "several frames start" if rows else "no frame starts"
        raise SurveyError(f"{problem} with {prefix}; `survey frames` lists them")
    return rows[0][0]


def last_kept(survey: SurveyFolder, plot_id: str, day: date) -> str | None:
    """Return the visit's latest frame that is not left out of the totals."""
    sql = """
        SELECT id FROM frames WHERE plot_id = ? AND day = ? AND left_out IS NULL
        ORDER BY +clock DESC LIMIT 1"""
    return survey.db.value(sql, [plot_id, day.isoformat()])


def last_at(survey: SurveyFolder, plot_id: str) -> str | None:
    """Return the last frame that this copy logged, if it is still of that plot."""
    sql = "SELECT id FROM frames WHERE id = ? AND plot_id = ?"
    return survey.db.value(sql, [survey.local.last_frame, plot_id])
