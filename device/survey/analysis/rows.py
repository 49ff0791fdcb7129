"""The results as tables of flat records, which several formats share.

In a record, None means that the value is unknown.
"""

from collections.abc import Iterator
from typing import Any

from survey.analysis import figures
from survey.analysis.figures import Density
from survey.analysis.pool import Pool
from survey.analysis.summary import Summary, factors
from survey.analysis.visits import Results, Visit
from survey.models.notices import joined_notices
from survey.names import UNNAMED
from survey.records.tallies import FrameTally

Record = dict[str, Any]


def visit_name(visit: Visit) -> str:
    """Return the one cell that names a visit."""
    return f"{visit.plot.site} / {visit.plot.name} / {visit.day}"


def visit_key(visit: Visit) -> Record:
    """Return the three columns that name a visit."""
    return {"site": visit.plot.site, "plot": visit.plot.name, "date": visit.day}


def visit_records(results: Results) -> Iterator[Record]:
    """Yield one record for each visit."""
    factors_by_species = factors(results)
    for visit in results.visits:
        counts = visit.counts
        area_m2 = visit.area_m2
        fcus = sum(counts.values())
        measured = {
            "area_m2": area_m2,
            "fcus": fcus,
            "unnamed_fcus": sum(counts.get(name, 0) for name in UNNAMED),
            "fcus_per_m2": fcus / area_m2 if area_m2 else None,
            "area_basis": visit.area_basis,
            **visit.diversity._asdict(),
            **figures.converted(counts, area_m2, factors_by_species),
            "model": " + ".join(visit.methods),
        }
        if not visit.counted:
            measured = dict.fromkeys(measured, None)
        yield {
            **visit_key(visit),
            "habitat": visit.plot.habitat or None,
            "latitude": visit.plot.latitude,
            "longitude": visit.plot.longitude,
            "frames": len(visit.counted),
            "frames_not_assessed": len(visit.frames) - len(visit.counted),
            "frames_reviewed": sum(frame.reviewed for frame in visit.frames),
            **measured,
            "notes": "; ".join(visit.flags) or None,
        }


def frame_records(results: Results) -> Iterator[Record]:
    """Yield one record for each frame."""
    for visit in results.visits:
        key = visit_key(visit)
        notes = "; ".join(visit.flags)
        for frame in visit.frames:
            counted = frame.status == "counted"
            yield {
                "frame_id": frame.id,
                **key,
                "time": time_of_day(frame),
                "fcus": sum(frame.counts.values()) if counted else None,
                "area_m2": frame.area_m2,
                "area_basis": frame.area_basis,
                "reason": reason_not_counted(frame),
                "device": frame.device,
                "notes": notes,
            }


def time_of_day(frame: FrameTally) -> str:
    """Return the local time at which a frame was taken, with its UTC offset."""
    return frame.taken[len("YYYY-MM-DDT") :]


def reason_not_counted(frame: FrameTally) -> str | None:
    """Return why a frame has no count, or None if it has one."""
    if frame.status == "counted":
        return None
    return frame.reason or "not counted yet"


def species_counts(visit: Visit, species: list[str]) -> list[int | None]:
    """Return a visit's FCUs of each species, with None where it was not sought."""
    counts = visit.counts
    areas = visit.areas_sought()
    return [counts.get(name, 0) if name in areas else None for name in species]


def species_densities(visit: Visit, species: list[str]) -> list[float | None]:
    """Return a visit's density of each species, with None where it was not sought."""
    counts = visit.counts
    areas = visit.areas_sought()
    return [
        counts.get(name, 0) / areas[name] if name in areas else None for name in species
    ]


def pool_record(summary: Summary, pool: Pool) -> Record:
    """Return the figures of all flowers in a pool."""
    return {
        **_density_columns(pool.density(), pool),
        **pool.diversity._asdict(),
        **figures.converted(pool.counts, float(pool.areas_m2.sum()), summary.factors),
        "notes": _trial_notice(pool),
    }


def site_records(summary: Summary) -> list[Record]:
    """Return one record for each site."""
    return [
        {"site": site, **pool_record(summary, pool)}
        for site, pool in summary.sites.items()
    ]


def species_records(summary: Summary) -> list[Record]:
    """Return one record for each species."""
    trial_notice = _trial_notice(summary.total)
    records = []
    for row in summary.species:
        record = {
            "species": row.name,
            "count_unit": row.facts.count_unit,
            **_density_columns(row.density, summary.total),
            "plots_present": row.plots_present,
        }
        per_fcu = summary.factors[row.name]
        for conversion, factor in zip(figures.CONVERSIONS, per_fcu, strict=True):
            per_m2 = None if factor is None else factor * row.density.per_m2
            record[conversion.column] = per_m2
        notes = []
        if row.outside_model:
            notes.append("outside the model")
        if trial_notice:
            notes.append(trial_notice)
        record["notes"] = "; ".join(notes) or None
        records.append(record)
    return records


def round_records(summary: Summary) -> Iterator[Record]:
    """Yield, for each round and model, a record of all flowers and one per species."""
    species = [row.name for row in summary.species]
    for (first_day, model), pool in summary.rounds.items():
        last_day = max(visit.day for visit, _ in pool.members)
        trial_notice = _trial_notice(pool)
        for name in (None, *species):
            yield {
                "round_from": first_day,
                "round_to": last_day,
                "model": model,
                "species": name or "all flowers",
                **_density_columns(pool.density(name), pool),
                "notes": trial_notice,
            }


def _density_columns(density: Density | None, pool: Pool) -> Record:
    return {
        "fcus": density.fcus if density else None,
        "area_m2": density.area_m2 if density else None,
        "fcus_per_m2": density.per_m2 if density else None,
        "area_basis": pool.area_basis if density else None,
        "low_95": density.low if density else None,
        "high_95": density.high if density else None,
        "n_plots": density.plots if density else 0,
    }


def _trial_notice(pool: Pool) -> str | None:
    return joined_notices(sample.notice for _, sample in pool.members)
