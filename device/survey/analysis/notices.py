"""What a reader must know before trusting the figures."""

from collections import Counter
from collections.abc import Iterator

from survey.analysis.visits import Results
from survey.models.card import TRIAL_NOTICE
from survey.records.entries import Species

DEMO_NOTICE = "These frames are rendered demo meadows, not observations."


def notices(results: Results) -> list[str]:
    samples = [sample for visit in results.visits for sample in visit.samples.values()]
    frames = [frame for visit in results.visits for frame in visit.frames]
    statuses = Counter(frame.status for frame in frames)
    models = sorted({sample.method for sample in samples if not sample.reviewed})
    shared = [visit for visit in results.visits if visit.several_rigs]
    found = []
    if not frames:
        found.append("No frame matches.")
    if any(sample.trial for sample in samples):
        found.append(TRIAL_NOTICE)
    if results.survey.local.demo:
        found.append(DEMO_NOTICE)
    if len(models) > 1:
        found.append(
            f"Counts come from {len(models)} models ({', '.join(models)}). Totals pool them, and curves are split "
            "by model. Before comparing visits, run `survey recount`, and review or void what it cannot count."
        )
    if shared:
        named = ", ".join(
            f"{visit.plot.site} / {visit.plot.name} on {visit.day}"
            for visit in shared[:3]
        )
        found.append(
            f"{len(shared):,} visit(s) were photographed by several rigs, such as {named}. Their FCUs and areas are "
            "both added, so density is not doubled; if the ground is the same, use `survey edit void`."
        )
    if statuses["waiting"]:
        found.append(
            f"{statuses['waiting']:,} frame(s) wait for a count and are not zeros; run `survey recount`."
        )
    if statuses["not_assessed"]:
        found.append(
            f"{statuses['not_assessed']:,} frame(s) were not assessed and are not zeros."
        )
    if results.left_out:
        reasons = ", ".join(
            f"{number:,} {reason}"
            for reason, number in sorted(results.left_out.items())
        )
        found.append(f"Frames left out: {reasons}.")
    if untrusted := sum(not frame.clock_trusted for frame in frames):
        found.append(
            f"{untrusted:,} frame(s) were dated by a clock that was not trusted; see `survey edit shift`."
        )
    if any(
        frame.area_basis == "nominal" and frame.status == "counted" for frame in frames
    ):
        found.append(
            "Densities marked nominal rest on an assumed frame area, not a measured one."
        )
    if others := list(_other_count_units(results)):
        found.append(
            f"These species' factors are for another count unit than EWD's: {'; '.join(others)}. Unless your model "
            "boxes that unit, their flowers, plants and nectar are wrong; mend them with `survey species import`."
        )
    return found


def _other_count_units(results: Results) -> Iterator[str]:
    """A model does not record what its boxes hold, so the shipped table is all there is to check against."""
    reported = {Species(name=name).key for name in results.species}
    for key, shipped in results.catalogue.shipped.items():
        facts, boxed = results.catalogue.known[key], shipped.count_unit
        converts = key in reported and (facts.flowers_per_fcu or facts.fcus_per_plant)
        if converts and boxed and (facts.count_unit or boxed).casefold() != boxed:
            yield f"{facts.name} per {facts.count_unit}, not {boxed}"
