"""These queries read many frames at once, for reports and recounts."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from survey.records.entries import KINDS, Count, FlowerFix, ModelEntry, Review
from survey.records.folder import SurveyFolder
from survey.records.queries import Scope

Treatment = tuple[str | None, float | None, bool]
"""A treatment says how a frame was counted.

It holds the model's id, any threshold that was used in place of the model's own, and
whether a person reviewed the frame.
"""


class FrameTally(NamedTuple):
    """A tally is a frame's row of the `frames` table, with its counts by species."""

    id: str
    suffix: str
    plot_id: str
    day: str
    taken: str
    clock_trusted: bool
    device: str
    area_m2: float
    area_basis: str
    status: str
    reason: str | None
    left_out: str | None
    model_id: str | None
    threshold: float | None
    reviewed: bool
    counts_json: str
    """This stays JSON until it is needed. Dictionaries take several times the room."""

    @property
    def counts(self) -> dict[str, int]:
        return json.loads(self.counts_json)

    @property
    def treatment(self) -> Treatment:
        return self.model_id, self.threshold, self.reviewed


def frame_tallies(survey: SurveyFolder, scope: Scope) -> list[FrameTally]:
    """Return a tally of each frame in the scope.

    One statement reads them all, so that a sync in progress cannot make them disagree.
    """
    where, values = scope.where(survey)
    columns = [name for name in FrameTally._fields if name != "counts_json"]
    sql = f"""
        SELECT {", ".join(columns)}, (
            SELECT json_group_object(species, fcus) FROM frame_counts
            WHERE frame_id = id
        )
        FROM frames WHERE {where}"""
    return list(map(FrameTally._make, survey.db.execute(sql, values)))


def unlisted_model(survey: SurveyFolder, model_id: str) -> ModelEntry:
    """Describe a model from its counts, because its own row has not arrived."""
    sql = """
        SELECT DISTINCT species FROM frames JOIN frame_counts ON frame_id = id
        WHERE model_id = ? AND lowest_score IS NOT NULL"""
    species = tuple(name for (name,) in survey.db.execute(sql, [model_id]))
    sql = """
        SELECT json_extract(body, '$.trial_only') FROM journal
        WHERE kind = 'count' AND json_extract(body, '$.model_id') = ? LIMIT 1"""
    return ModelEntry(
        id=model_id,
        name="model",
        species=species,
        trial_only=bool(survey.db.value(sql, [model_id])),
    )


def has_counted_flowers(survey: SurveyFolder, site_id: str) -> bool:
    """Tell whether any flower counts at a site now, on any date.

    Frames that are left out do not count, and nor does a trial model's unreviewed work.
    """
    sql = """
        SELECT 1 FROM frames JOIN frame_counts ON frame_id = id
        WHERE site_id = ? AND left_out IS NULL AND (reviewed OR NOT EXISTS (
            SELECT 1 FROM journal
            WHERE key = id AND +kind = 'count'
            AND json_extract(body, '$.model_id') = model_id
            AND json_extract(body, '$.trial_only')
        ))
        LIMIT 1"""
    return bool(survey.db.value(sql, [site_id]))


def ever_recorded(survey: SurveyFolder, site_id: str) -> Iterator[str]:
    """Yield every species that any count or correction has ever named at a site.

    Names may repeat. Those of the current counts come first, as they are quick to read.
    """
    sql = """
        SELECT DISTINCT species FROM frames JOIN frame_counts ON frame_id = id
        WHERE site_id = ?"""
    yield from [name for (name,) in survey.db.execute(sql, [site_id])]
    # If a counted frame has only two rows, its own and one count, then the query
    # above has covered it.
    sql = """
        SELECT kind, body FROM frames CROSS JOIN journal ON key = id
        WHERE site_id = ? AND +kind IN ('count', 'flower', 'review')
        AND (status != 'counted' OR (SELECT count(*) FROM journal WHERE key = id) > 2)
    """
    for kind, body in survey.db.execute(sql, [site_id]).fetchall():
        match KINDS[kind].model_validate_json(body):
            case Count() as count:
                yield from {
                    count.species[guesses[0][0]] for _, guesses in count.detections
                }
            case Review() as review:
                yield from {species for _, species, _ in review.flowers}
            case FlowerFix(species=str(species)):
                yield species


def secret_of(survey: SurveyFolder, key: str) -> str:
    """Return a secret about a site or plot, from which to make a public id.

    It is the stamp of the first row here about it, which is random, never changes,
    and appears in no export.
    """
    sql = """
        SELECT writer || ':' || seq FROM journal WHERE key = ?
        ORDER BY position LIMIT 1"""
    return survey.db.value(sql, [key])


def not_assessed(survey: SurveyFolder) -> list[tuple[str, str]]:
    """Return the id and suffix of each frame that is not assessed and not left out."""
    sql = """
        SELECT id, suffix FROM frames
        WHERE status = 'not_assessed' AND left_out IS NULL ORDER BY +clock"""
    return [(frame_id, suffix) for frame_id, suffix in survey.db.execute(sql)]


def lacking_count(
    survey: SurveyFolder, scope: Scope, model_id: str
) -> list[tuple[str, str]]:
    """Return the id and suffix of each frame that needs a recount, oldest first.

    Those are the frames that this model has not counted at its own thresholds, except
    for voided and retaken ones. They include those that it could not assess, as the
    cause may have passed.
    """
    where, values = scope.where(survey)
    sql = f"""
        SELECT id, suffix FROM frames
        WHERE {where} AND coalesce(left_out, '') NOT IN ('voided', 'retaken')
        AND (model_id IS NOT ? OR threshold IS NOT NULL OR status != 'counted')
        AND (
            NOT EXISTS (
                SELECT 1 FROM journal
                WHERE key = id AND +kind = 'count'
                AND json_extract(body, '$.model_id') = ?
                AND json_extract(body, '$.threshold') IS NULL
                AND json_extract(body, '$.reason') IS NULL
            )
            -- The count of a photo that was logged twice may be of another footprint.
            OR (SELECT count(*) FROM journal WHERE key = id AND +kind = 'frame') > 1
        )
        ORDER BY clock"""
    return [
        (frame_id, suffix)
        for frame_id, suffix in survey.db.execute(sql, [*values, model_id, model_id])
    ]
