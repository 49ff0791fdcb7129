"""The notices that tell a reader what to know before trusting the figures."""

from collections import Counter
from collections.abc import Iterator

from survey.analysis.visits import Results
from survey.records.entries import Species
from survey.records.status import count_conflicts

DEMO_NOTICE = "These frames are rendered demo meadows, not observations."


def notices(results: Results) -> list[str]:
    """Return every notice that applies to the results, the gravest first."""
    return [
        *_about_origin(results),
        *_about_conflicts(results),
        *_about_mixed_models(results),
        *_about_several_rigs(results),
        *_about_frames(results),
        *_about_count_units(results),
    ]


def _about_origin(results: Results) -> Iterator[str]:
    if not results.visits:
        yield "No frame matches."
    yield from sorted({notice for visit in results.visits for notice in visit.notices})
    if results.survey.local.demo:
        yield DEMO_NOTICE


def _about_conflicts(results: Results) -> Iterator[str]:
    conflicts = count_conflicts(results.survey.db)
    if conflicts:
        yield (
            f"The survey has {conflicts:,} unsettled conflict(s), and one side of "
            "each is used; see `survey edit conflicts`."
        )


def _about_mixed_models(results: Results) -> Iterator[str]:
    models = {
        sample.method
        for visit in results.visits
        for sample in visit.samples.values()
        if not sample.reviewed
    }
    if len(models) > 1:
        yield (
            f"Counts come from {len(models)} models ({', '.join(sorted(models))}). "
            "Totals pool them, and curves are split by model. Before comparing "
            "visits, run `survey recount`, and review or void what it cannot count."
        )


def _about_several_rigs(results: Results) -> Iterator[str]:
    shared = [visit for visit in results.visits if visit.several_rigs]
    if shared:
        examples = ", ".join(
            f"{visit.plot.site} / {visit.plot.name} on {visit.day}"
            for visit in shared[:3]
        )
        yield (
            f"{len(shared):,} visit(s) were photographed by several rigs, such as "
            f"{examples}. Their FCUs and areas are both added, so density is not "
            "doubled; if the ground is the same, use `survey edit void`."
        )


def _about_frames(results: Results) -> Iterator[str]:
    frames = [frame for visit in results.visits for frame in visit.frames]
    statuses = Counter(frame.status for frame in frames)
    if statuses["waiting"]:
        yield (
            f"{statuses['waiting']:,} frame(s) wait for a count and are not zeros; "
            "run `survey recount`."
        )
    if statuses["not_assessed"]:
        yield (
            f"{statuses['not_assessed']:,} frame(s) were not assessed "
            "and are not zeros."
        )
    if results.left_out:
        reasons = ", ".join(
            f"{number:,} {reason}"
            for reason, number in sorted(results.left_out.items())
        )
        yield f"Frames left out: {reasons}."
    untrusted = [frame for frame in frames if not frame.clock_trusted]
    if untrusted:
        yield (
            f"{len(untrusted):,} frame(s) were dated by a clock that was not "
            "trusted; see `survey edit shift`."
        )
    counted = [frame for frame in frames if frame.status == "counted"]
    if any(frame.area_basis == "nominal" for frame in counted):
        yield (
            "Densities marked nominal rest on an assumed frame area, "
            "not a measured one."
        )


def _about_count_units(results: Results) -> Iterator[str]:
    """Warn of conversion factors that were given for another count unit.

    A model does not record which unit its boxes hold. The only thing to check
    against is the shipped table, from the Eindhoven Wildflower Dataset (EWD).
    """
    reported = {Species(name=name).key for name in results.species}
    mismatches = []
    for key, shipped in results.catalogue.shipped.items():
        facts = results.catalogue.known[key]
        has_factors = facts.flowers_per_fcu or facts.fcus_per_plant
        if key not in reported or not has_factors:
            continue
        unit = facts.count_unit
        if unit and shipped.count_unit and unit.casefold() != shipped.count_unit:
            mismatches.append(f"{facts.name} per {unit}, not {shipped.count_unit}")
    if mismatches:
        yield (
            "These species' factors are for another count unit than EWD's: "
            f"{'; '.join(mismatches)}. Unless your model boxes that unit, their "
            "flowers, plants and nectar are wrong; mend them with "
            "`survey species import`."
        )
