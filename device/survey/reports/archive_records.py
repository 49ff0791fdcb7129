"""The rows of a Darwin Core Archive's tables, keyed by their standard terms."""

from collections.abc import Iterator
from datetime import date

from survey.analysis.blurring import Location, opaque_id
from survey.analysis.rows import Record
from survey.analysis.visits import Sample, Visit
from survey.names import species_key
from survey.reports.publication import Publication
from survey.reports.taxa import KINGDOM, Taxon

PROTOCOL = "Floral count units counted in top-view photos"


def event_record(
    place: Location,
    day: date,
    visits: list[Visit],
    publication: Publication,
    parent_id: str | None = None,
) -> Record:
    """Describe a day at a site or, given that event as its parent, at a plot."""
    frames = [frame for visit in visits for frame in visit.counted]
    bases = sorted({frame.area_basis for frame in frames})
    remarks = f"Area basis: {', '.join(bases)}."
    if any(visit.several_rigs for visit in visits):
        remarks += " Photographed by several rigs, so frames may show the same ground."
    generalizations = None
    withheld = None
    if place.blurred:
        generalizations = (
            f"Site moved to the centre of a {publication.blur_degrees}° grid cell"
        )
        withheld = "Exact position, names and habitat, to protect sensitive species"
    return {
        "eventID": opaque_id(place.id, day),
        "parentEventID": parent_id,
        "type": "Event",
        "eventType": "plot visit" if parent_id else "site visit",
        "eventDate": day.isoformat(),
        "samplingProtocol": PROTOCOL,
        "sampleSizeValue": round(sum(visit.area_m2 for visit in visits), 4),
        "sampleSizeUnit": "square metre",
        "samplingEffort": f"{len(frames)} photo(s)",
        "eventRemarks": remarks,
        "locationID": place.id,
        "countryCode": publication.country_code.upper(),
        "locality": place.locality,
        "habitat": place.habitat,
        "decimalLatitude": place.latitude,
        "decimalLongitude": place.longitude,
        "geodeticDatum": None if place.latitude is None else "EPSG:4326",
        "coordinateUncertaintyInMeters": place.uncertainty_m,
        "dataGeneralizations": generalizations,
        "informationWithheld": withheld,
    }


def humboldt_record(event: Record, visit: Visit, taxa: dict[str, Taxon]) -> Record:
    """Describe a visit in the terms of the Humboldt extension for surveys.

    Its taxonomic scope is the species that were sought in every one of its frames.
    """
    sought = frozenset.intersection(
        *(sample.sought for sample in visit.samples.values())
    )
    targets = {taxa[name].name for name in sought if taxa[name].rank == "species"}
    fully_reported = None
    has_non_targets = None
    if targets:
        found = {taxa[name].name for name in visit.counts}
        fully_reported = "true"
        has_non_targets = "true" if found - targets else "false"
    return {
        "eventID": event["eventID"],
        "totalAreaSampledValue": event["sampleSizeValue"],
        "totalAreaSampledUnit": "m²",
        "targetTaxonomicScope": " | ".join(sorted(targets)),
        "targetLifeStageScope": "flowering",
        "isTaxonomicScopeFullyReported": fully_reported,
        "hasNonTargetTaxa": has_non_targets,
        "isAbsenceReported": "false",
        "isAbundanceReported": "true",
        "isAbundanceCapReported": "false",
        "protocolNames": PROTOCOL,
    }


def occurrence_records(
    event: Record, visit: Visit, taxa: dict[str, Taxon]
) -> Iterator[Record]:
    """Yield one occurrence for each species that was found on a visit."""
    for name, fcus in sorted(visit.counts.items()):
        taxon = taxa[name]
        samples = [sample for sample in visit.samples.values() if name in sample.counts]
        by_model = any(name in sample.sought for sample in samples)
        verified = all(sample.reviewed for sample in samples)
        unit = f" ({taxon.facts.count_unit})" if taxon.facts.count_unit else ""
        yield {
            "eventID": event["eventID"],
            "occurrenceID": opaque_id(event["eventID"], species_key(name)),
            "basisOfRecord": "MachineObservation" if by_model else "HumanObservation",
            "eventDate": event["eventDate"],
            "occurrenceStatus": "present",
            "scientificName": taxon.name,
            "taxonRank": taxon.rank,
            "kingdom": KINGDOM,
            "family": taxon.facts.family,
            "verbatimIdentification": name,
            "organismQuantity": fcus,
            "organismQuantityType": f"floral count units{unit}",
            "identifiedBy": _models_of(samples) if by_model else None,
            "identificationVerificationStatus": (
                "verified" if verified else "unverified"
            ),
        }


def _models_of(samples: list[Sample]) -> str:
    """List the models behind the unreviewed samples.

    Only their ids are given, because a model may be named after a site.
    """
    models = {
        f"wildflower-survey model {sample.model.id[:12]}{sample.at_threshold}"
        for sample in samples
        if sample.model and not sample.reviewed
    }
    return " | ".join(sorted(models))
