"""This module lists a survey's frames, for `survey frames` and `Survey.frames`."""

from dataclasses import dataclass
from typing import Any

from survey.records.entries import Plot
from survey.records.folder import SurveyFolder
from survey.records.queries import Scope, list_frames, trial_notice

DETAIL_COLUMNS = (
    "area_m2",
    "area_basis",
    "latitude",
    "longitude",
    "accuracy_m",
    "clock_trusted",
    "device",
    "observer",
)
FRAME_COLUMNS = (
    "frame_id",
    "site",
    "plot",
    "taken",
    "status",
    "reason",
    "left_out",
    "fcus",
    *DETAIL_COLUMNS,
)


@dataclass(frozen=True, slots=True)
class FrameList:
    """A row for each frame, in the order in which they were logged."""

    records: list[dict[str, Any]]
    notice: str | None
    """A warning, if a trial model counted any of the frames."""


def frame_list(
    survey: SurveyFolder, scope: Scope, last: int | None = None
) -> FrameList:
    """List the frames in a scope, or only the `last` so many of them."""
    plots = survey.journal.latest(Plot)
    rows = list_frames(survey, scope, last) if last else list_frames(survey, scope)
    records = []
    for row in rows:
        plot = plots.get(row["plot_id"])
        record = {
            "frame_id": row["id"],
            "site": plot.site if plot else None,
            "plot": plot.name if plot else None,
            "taken": row["taken"],
            "status": row["status"],
            "reason": row["reason"],
            "left_out": row["left_out"],
            "fcus": int(row["fcus"]) if row["status"] == "counted" else None,
        }
        for column in DETAIL_COLUMNS:
            record[column] = row[column]
        records.append(record)
    return FrameList(records, trial_notice(survey, rows))
