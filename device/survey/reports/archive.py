"""The Darwin Core Archive: events, with occurrences and Humboldt survey descriptions."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date

from survey.analysis.blurring import Location, locations, opaque_id
from survey.analysis.notices import DEMO_NOTICE
from survey.analysis.rows import Record
from survey.analysis.visits import UNNAMED, Results, Sample, Visit
from survey.errors import SurveyError
from survey.models.card import TRIAL_NOTICE
from survey.names import species_key, species_name
from survey.records.entries import Species
from survey.reports import archive_xml
from survey.reports.archive_xml import PROTOCOL, clean
from survey.reports.publication import Publication

_BINOMIAL = re.compile(r"[A-Z][a-z]+ (× ?)?[a-z-]{3,}")
_ANY_PLANT = "Plantae"


@dataclass(frozen=True, slots=True)
class Taxon:
    name: str
    rank: str | None
    label: str
    facts: Species


def archive_files(
    results: Results, publication: Publication, tell: Callable[[str], None]
) -> dict[str, bytes]:
    visits = [visit for visit in results.visits if visit.samples]
    if trial := sum(
        any(sample.trial for sample in visit.samples.values()) for visit in visits
    ):
        raise SurveyError(
            f"{trial:,} visit(s) hold unreviewed counts from the starter model. {TRIAL_NOTICE} "
            "Review them in `survey serve`, or run `survey recount --model FILE`"
        )
    publication.require_complete()
    if not visits:
        raise SurveyError("no counted frame matches, so there is nothing to publish")
    places = locations(results, publication.blur_degrees)
    taxa = {name: _taxon(name, results.catalogue[name]) for name in results.species}
    site_visits = defaultdict[tuple[Location, date], list[Visit]](list)
    # In the order of the opaque ids: the order of the names would hint at them.
    for visit in sorted(
        visits,
        key=lambda visit: (visit.day, *(place.id for place in places[visit.plot_id])),
    ):
        site_visits[places[visit.plot_id][0], visit.day].append(visit)
    events, tables = (
        [],
        {name: _Table() for name in ("event.txt", "occurrence.txt", "humboldt.txt")},
    )
    for (site, day), children in site_visits.items():
        events.append(parent := _event(site, day, children, None, publication))
        tables["event.txt"].add(parent)
        for visit in children:
            events.append(
                event := _event(
                    places[visit.plot_id][1],
                    day,
                    [visit],
                    parent["eventID"],
                    publication,
                )
            )
            tables["event.txt"].add(event)
            tables["humboldt.txt"].add(_humboldt(event, visit, taxa))
            for occurrence in _occurrences(event, visit, taxa):
                tables["occurrence.txt"].add(occurrence)
    found = {name for visit in visits for name in visit.counts}
    for notice in _notices(
        {site for site, _ in site_visits},
        [taxa[name] for name in taxa if name in found],
        publication,
    ):
        tell(notice)
    filled = {name: table for name, table in tables.items() if table.lines}
    return {
        **{name: b"".join(table.lines) for name, table in filled.items()},
        "meta.xml": archive_xml.meta(
            {name: table.terms for name, table in filled.items()}
        ),
        "eml.xml": archive_xml.eml(
            publication, events, DEMO_NOTICE if results.survey.local.demo else ""
        ),
    }


class _Table:
    def __init__(self) -> None:
        self.terms: list[str] = []
        self.lines: list[bytes] = []

    def add(self, record: Record) -> None:
        if not self.terms:
            self.terms = list(record)
            self.lines.append(("\t".join(record) + "\n").encode())
        cells = ["" if value is None else str(value) for value in record.values()]
        self.lines.append(
            (
                "\t".join(
                    [cell if cell.isprintable() else clean(cell) for cell in cells]
                )
                + "\n"
            ).encode()
        )


def _taxon(label: str, facts: Species) -> Taxon:
    """Working names may not be published as scientific ones, so they go up to what is certain."""
    plain = species_name(label)
    own = plain if label not in UNNAMED and _BINOMIAL.fullmatch(plain) else None
    name = facts.scientific_name or own or facts.family or _ANY_PLANT
    ranks = {
        "kingdom": name == _ANY_PLANT,
        "family": name == facts.family or name.endswith("aceae"),
        "genus": name.isalpha(),
        "species": _BINOMIAL.fullmatch(name),
    }
    return Taxon(
        name, next((rank for rank, fits in ranks.items() if fits), None), label, facts
    )


def _event(
    place: Location,
    day: date,
    visits: list[Visit],
    parent_id: str | None,
    publication: Publication,
) -> Record:
    bases = sorted({frame.area_basis for visit in visits for frame in visit.counted})
    remarks = f"Area basis: {', '.join(bases)}."
    if any(visit.several_rigs for visit in visits):
        remarks += " Photographed by several rigs, so frames may show the same ground."
    return {
        "eventID": opaque_id(place.id, day),
        "parentEventID": parent_id,
        "type": "Event",
        "eventType": "plot visit" if parent_id else "site visit",
        "eventDate": day.isoformat(),
        "samplingProtocol": PROTOCOL,
        "sampleSizeValue": round(sum(visit.area_m2 for visit in visits), 4),
        "sampleSizeUnit": "square metre",
        "samplingEffort": f"{sum(len(visit.counted) for visit in visits)} photo(s)",
        "eventRemarks": remarks,
        "locationID": place.id,
        "countryCode": publication.country_code.upper(),
        "locality": place.locality,
        "habitat": place.habitat,
        "decimalLatitude": place.latitude,
        "decimalLongitude": place.longitude,
        "geodeticDatum": None if place.latitude is None else "EPSG:4326",
        "coordinateUncertaintyInMeters": place.uncertainty_m,
        "dataGeneralizations": f"Site moved to the centre of a {publication.blur_degrees}° grid cell"
        * place.blurred,
        "informationWithheld": "Exact position, names and habitat, to protect sensitive species"
        * place.blurred,
    }


def _humboldt(event: Record, visit: Visit, taxa: dict[str, Taxon]) -> Record:
    """The scope is what every frame of the visit was searched for."""
    sought = frozenset.intersection(
        *(sample.sought for sample in visit.samples.values())
    )
    targets = {taxa[name].name for name in sought if taxa[name].rank == "species"}
    others = {taxa[name].name for name in visit.counts} - targets
    return {
        "eventID": event["eventID"],
        "totalAreaSampledValue": event["sampleSizeValue"],
        "totalAreaSampledUnit": "m²",
        "targetTaxonomicScope": " | ".join(sorted(targets)),
        "targetLifeStageScope": "flowering",
        "isTaxonomicScopeFullyReported": "true" if targets else None,
        "hasNonTargetTaxa": str(bool(others)).lower() if targets else None,
        "isAbsenceReported": "false",
        "isAbundanceReported": "true",
        "isAbundanceCapReported": "false",
        "protocolNames": PROTOCOL,
    }


def _occurrences(
    event: Record, visit: Visit, taxa: dict[str, Taxon]
) -> Iterator[Record]:
    for name, fcus in sorted(visit.counts.items()):
        taxon, samples = (
            taxa[name],
            [sample for sample in visit.samples.values() if name in sample.counts],
        )
        by_hand = not any(name in sample.sought for sample in samples)
        unit = f" ({taxon.facts.count_unit})" if taxon.facts.count_unit else ""
        yield {
            "eventID": event["eventID"],
            "occurrenceID": opaque_id(event["eventID"], species_key(name)),
            "basisOfRecord": "HumanObservation" if by_hand else "MachineObservation",
            "eventDate": event["eventDate"],
            "occurrenceStatus": "present",
            "scientificName": taxon.name,
            "taxonRank": taxon.rank,
            "kingdom": _ANY_PLANT,
            "family": taxon.facts.family,
            "verbatimIdentification": name,
            "organismQuantity": fcus,
            "organismQuantityType": f"floral count units{unit}",
            "identifiedBy": None
            if by_hand
            else " | ".join(sorted(set(filter(None, map(_classifier, samples))))),
            "identificationVerificationStatus": "verified"
            if all(s.reviewed for s in samples)
            else "unverified",
        }


def _classifier(sample: Sample) -> str | None:
    """By id alone, as a model may be named after a site."""
    if sample.reviewed or not sample.model:
        return None
    return f"wildflower-survey model {sample.model.id[:12]}{sample.at_threshold}"


def _notices(
    sites: set[Location], taxa: list[Taxon], publication: Publication
) -> Iterator[str]:
    if publication.blur_degrees:
        yield (
            f"{sum(site.blurred for site in sites)} of {len(sites)} site(s) are blurred. A site is exact only if every "
            "species ever recorded there is marked not sensitive; see `survey species import`."
        )
    else:
        yield "No site is blurred: this archive gives exact positions and names."
    unnamed = [
        taxon
        for taxon in taxa
        if taxon.rank != "species" and not taxon.facts.scientific_name
    ]
    if vague := [
        f"{taxon.label} as {taxon.name}"
        for taxon in unnamed
        if taxon.label not in UNNAMED
    ]:
        yield f"For want of a scientific name, it publishes {', '.join(vague)}. See `survey species import`."
    if assumed := [
        taxon.label
        for taxon in taxa
        if taxon.rank == "species" and not taxon.facts.scientific_name
    ]:
        yield f"Check that these labels are scientific names, as they are published so: {', '.join(assumed)}."
