"""The tables that several formats share, as flat records. None is unknown."""

from collections.abc import Iterator
from typing import Any

from survey.analysis import figures
from survey.analysis.figures import Density
from survey.analysis.summary import Pool, Summary, factors
from survey.analysis.visits import UNNAMED, Results, Visit
from survey.models.card import TRIAL_NOTICE

Record = dict[str, Any]


def visit_name(visit: Visit) -> str:
    return f"{visit.plot.site} / {visit.plot.name} / {visit.day}"


def visit_key(visit: Visit) -> Record:
    return {"site": visit.plot.site, "plot": visit.plot.name, "date": visit.day}


def visit_records(results: Results) -> Iterator[Record]:
    per_fcu = factors(results)
    for visit in results.visits:
        counts, area_m2, counted = visit.counts, visit.area_m2, len(visit.counted)
        measured = {
            "area_m2": area_m2,
            "fcus": sum(counts.values()),
            "unnamed_fcus": sum(counts.get(name, 0) for name in UNNAMED),
            "fcus_per_m2": area_m2 and sum(counts.values()) / area_m2,
            "area_basis": visit.area_basis,
            "richness": figures.richness(counts),
            "shannon": figures.shannon(counts),
            **figures.converted(counts, area_m2, per_fcu),
            "model": " + ".join(visit.methods),
        }
        yield {
            **visit_key(visit),
            "habitat": visit.plot.habitat or None,
            "latitude": visit.plot.latitude,
            "longitude": visit.plot.longitude,
            "frames": counted,
            "frames_not_assessed": len(visit.frames) - counted,
            "frames_reviewed": sum(frame.reviewed for frame in visit.frames),
            **(measured if counted else dict.fromkeys(measured)),
            "notes": "; ".join(visit.flags) or None,
        }


def species_cells(
    visit: Visit, species: list[str], per_m2: bool = False
) -> list[float | None]:
    counts, areas = visit.counts, visit.areas_sought()
    if per_m2:
        return [
            counts.get(name, 0) / areas[name] if name in areas else None
            for name in species
        ]
    return [counts.get(name, 0) if name in areas else None for name in species]


def pool_record(summary: Summary, pool: Pool) -> Record:
    return {
        **_density(pool.density(), pool),
        "richness": pool.richness if pool.members else None,
        "shannon": pool.shannon if pool.members else None,
        **figures.converted(pool.counts, float(pool.areas_m2.sum()), summary.factors),
        "notes": _trial(pool),
    }


def site_records(summary: Summary) -> list[Record]:
    return [
        {"site": site, **pool_record(summary, pool)}
        for site, pool in summary.sites.items()
    ]


def species_records(summary: Summary) -> list[Record]:
    trial = _trial(summary.total)
    return [
        {
            "species": row.name,
            "count_unit": row.facts.count_unit,
            **_density(row.density, summary.total),
            "plots_present": row.plots_present,
            **{
                conversion.column: None
                if factor is None
                else factor * row.density.per_m2
                for conversion, factor in zip(
                    figures.CONVERSIONS, summary.factors[row.name], strict=True
                )
            },
            "notes": "; ".join(
                filter(None, ["outside the model" * row.outside_model, trial])
            )
            or None,
        }
        for row in summary.species
    ]


def round_records(summary: Summary) -> Iterator[Record]:
    for (start, model), pool in summary.rounds.items():
        end = max(visit.day for visit, _ in pool.members)
        about, trial = (
            {"round_from": start, "round_to": end, "model": model},
            _trial(pool),
        )
        for name in (None, *(row.name for row in summary.species)):
            yield {
                **about,
                "species": name or "all flowers",
                **_density(pool.density(name), pool),
                "notes": trial,
            }


def _density(density: Density | None, pool: Pool) -> Record:
    return {
        "fcus": density and density.fcus,
        "area_m2": density and density.area_m2,
        "fcus_per_m2": density and density.per_m2,
        "area_basis": density and pool.area_basis,
        "low_95": density and density.low,
        "high_95": density and density.high,
        "n_plots": density.plots if density else 0,
    }


def _trial(pool: Pool) -> str | None:
    return TRIAL_NOTICE if any(sample.trial for _, sample in pool.members) else None
