"""What reports and recounts read."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from survey.records.entries import KINDS, Count, FlowerFix, ModelEntry, Review
from survey.records.folder import SurveyFolder
from survey.records.queries import Scope

Treatment = tuple[str | None, float | None, bool]
"""A frame's model, any threshold used in place of the model's own, and whether it was reviewed."""


class FrameTally(NamedTuple):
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
    """Parsed on demand: a season's counts take several times the memory as dictionaries."""

    @property
    def counts(self) -> dict[str, int]:
        return json.loads(self.counts_json)

    @property
    def treatment(self) -> Treatment:
        return self.model_id, self.threshold, self.reviewed


def frame_tallies(survey: SurveyFolder, scope: Scope) -> list[FrameTally]:
    """From one statement, so that a sync in progress cannot make them disagree."""
    where, values = scope.where(survey)
    sql = f"""SELECT {", ".join(FrameTally._fields[:-1])},
                     (SELECT json_group_object(species, fcus) FROM frame_counts WHERE frame_id = id)
              FROM frames WHERE {where}"""
    return list(map(FrameTally._make, survey.db.execute(sql, values)))


def unlisted_model(survey: SurveyFolder, model_id: str) -> ModelEntry:
    """A model whose own row has not arrived, as far as its counts describe it."""
    sql = """SELECT DISTINCT species FROM frames JOIN frame_counts ON frame_id = id
             WHERE model_id = ? AND lowest_score IS NOT NULL"""
    species = tuple(name for (name,) in survey.db.execute(sql, [model_id]))
    sql = """SELECT json_extract(body, '$.trial_only') FROM journal
             WHERE kind = 'count' AND json_extract(body, '$.model_id') = ? LIMIT 1"""
    return ModelEntry(
        id=model_id,
        name="model",
        species=species,
        trial_only=bool(survey.db.value(sql, [model_id])),
    )


def ever_recorded(survey: SurveyFolder, site_id: str) -> Iterator[str]:
    """Species of any day, frame, count or correction at a site, with repeats. The cheap ones come first."""
    sql = "SELECT DISTINCT species FROM frames JOIN frame_counts ON frame_id = id WHERE site_id = ?"
    yield from [name for (name,) in survey.db.execute(sql, [site_id])]
    # A counted frame with no rows beyond its own and one count has no past.
    sql = """SELECT kind, body FROM frames CROSS JOIN journal ON key = id
             WHERE site_id = ? AND +kind IN ('count', 'flower', 'review')
             AND (status != 'counted' OR (SELECT count(*) FROM journal WHERE key = id) > 2)"""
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
    """The stamp of the first row here about a site or plot: random, lasting, and in no export."""
    return survey.db.value(
        "SELECT writer || ':' || seq FROM journal WHERE key = ? ORDER BY position LIMIT 1",
        [key],
    )


def lacking_count(
    survey: SurveyFolder, scope: Scope, model_id: str
) -> list[tuple[str, str]]:
    """Id and suffix of the frames that this model has not tried at its own thresholds, oldest first.

    Voided and retaken frames are passed over.
    """
    where, values = scope.where(survey)
    sql = f"""SELECT id, suffix FROM frames
              WHERE {where} AND coalesce(left_out, '') NOT IN ('voided', 'retaken')
              AND (model_id IS NOT ? OR threshold IS NOT NULL)
              AND NOT EXISTS (SELECT 1 FROM journal
                              WHERE key = id AND +kind = 'count' AND json_extract(body, '$.model_id') = ?
                              AND json_extract(body, '$.threshold') IS NULL)
              ORDER BY clock"""
    return [
        (frame_id, suffix)
        for frame_id, suffix in survey.db.execute(sql, [*values, model_id, model_id])
    ]
