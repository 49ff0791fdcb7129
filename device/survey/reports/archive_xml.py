"""An archive's two descriptions: meta.xml for its columns, and eml.xml in GBIF's profile 1.3."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from xml.etree.ElementTree import Element, indent, tostring

from survey.analysis.blurring import opaque_id
from survey.analysis.rows import Record
from survey.reports.publication import LICENCES, Publication

PROTOCOL = "Floral count units counted in top-view photos"
METHOD = (
    "Plots were photographed from above, and floral count units (a flower or an inflorescence, by species) were "
    "detected with wildflower-survey. A quantity is the sum over a plot's photos of one day; divide it by the event's "
    "sample size for a density. A nominal area was assumed, not measured. Only plants in flower can be recorded, so a "
    "missing record is not an absence."
)
DWC, ECO, EML = (
    "http://rs.tdwg.org/dwc/terms/",
    "http://rs.tdwg.org/eco/terms/",
    "https://eml.ecoinformatics.org/eml-2.2.0",
)
DC = "http://purl.org/dc/elements/1.1/"
ROW_TYPES = {
    "event.txt": f"{DWC}Event",
    "occurrence.txt": f"{DWC}Occurrence",
    "humboldt.txt": f"{ECO}Event",
}


def clean(text: str) -> str:
    """Without tabs, line breaks, or anything that XML cannot hold."""
    return "".join(character if character.isprintable() else " " for character in text)


def meta(tables: Mapping[str, Sequence[str]]) -> bytes:
    """Each table's first column is the event's id."""
    archive = _node("archive", xmlns="http://rs.tdwg.org/dwc/text/", metadata="eml.xml")
    dialect = {
        "encoding": "UTF-8",
        "fieldsTerminatedBy": r"\t",
        "linesTerminatedBy": r"\n",
        "fieldsEnclosedBy": "",
    }
    for name, terms in tables.items():
        core, namespace = name == "event.txt", ECO if name == "humboldt.txt" else DWC
        fields = [
            _node(
                "field",
                index=str(index),
                term=(DC if term == "type" else namespace) + term,
            )
            for index, term in enumerate(terms)
            if index or namespace == DWC
        ]
        parts = (
            _node("files", _node("location", name)),
            _node("id" if core else "coreid", index="0"),
            *fields,
        )
        tag = "core" if core else "extension"
        archive.append(
            _node(
                tag, *parts, rowType=ROW_TYPES[name], ignoreHeaderLines="1", **dialect
            )
        )
    return _document(archive)


def eml(publication: Publication, events: Sequence[Record], warning: str) -> bytes:
    """Its coverage comes from the published events, so it is as blurred as they are."""
    licence, url = LICENCES[publication.licence]
    abstract = [
        _node("para", text)
        for text in (warning, publication.description or f"{PROTOCOL}.")
        if text
    ]
    dataset = _node(
        "dataset",
        _node("title", publication.title),
        _party("creator", publication),
        _party("metadataProvider", publication),
        _node("pubDate", date.today().isoformat()),
        _node("language", "en"),
        _node("abstract", *abstract),
        _node(
            "keywordSet",
            _node("keyword", "Samplingevent"),
            _node(
                "keywordThesaurus",
                "GBIF Dataset Type Vocabulary: http://rs.gbif.org/vocabulary/gbif/dataset_type.xml",
            ),
        ),
        _node(
            "intellectualRights",
            _node(
                "para",
                "This work is licensed under a ",
                _node("ulink", _node("citetitle", licence), url=url),
            ),
        ),
        _node("coverage", *_coverage(events)),
        _party("contact", publication),
        _node(
            "methods", _node("methodStep", _node("description", _node("para", METHOD)))
        ),
    )
    attributes = {
        "xmlns:eml": EML,
        "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
        "xsi:schemaLocation": f"{EML} https://rs.gbif.org/schema/eml-gbif-profile/1.3/eml.xsd",
        "packageId": opaque_id(publication.title, publication.creator),
        "system": "http://gbif.org",
        "scope": "system",
        "xml:lang": "en",
    }
    return _document(_node("eml:eml", dataset, **attributes))


def _party(role: str, publication: Publication) -> Element:
    surname, _, given = (part.strip() for part in publication.creator.partition(","))
    person = _node(
        "individualName", _node("givenName", given), _node("surName", surname)
    )
    name = person if given else _node("organizationName", surname)
    return _node(role, name, _node("electronicMailAddress", publication.contact))


def _coverage(events: Sequence[Record]) -> Iterator[Element]:
    if placed := [event for event in events if event["geodeticDatum"]]:
        xs, ys = (
            [event[term] for event in placed]
            for term in ("decimalLongitude", "decimalLatitude")
        )
        edges = {"west": min(xs), "east": max(xs), "north": max(ys), "south": min(ys)}
        bounds = [
            _node(f"{side}BoundingCoordinate", f"{degrees:.6f}")
            for side, degrees in edges.items()
        ]
        about = _node("geographicDescription", "The extent of the published positions.")
        yield _node("geographicCoverage", about, _node("boundingCoordinates", *bounds))
    days = [event["eventDate"] for event in events]
    begin, end = (
        _node("beginDate", _node("calendarDate", min(days))),
        _node("endDate", _node("calendarDate", max(days))),
    )
    yield _node("temporalCoverage", _node("rangeOfDates", begin, end))


def _node(tag: str, *content: Element | str, **attributes: str) -> Element:
    node = Element(tag, attributes)
    node.text = clean("".join(part for part in content if isinstance(part, str)))
    node.extend(part for part in content if not isinstance(part, str))
    return node


def _document(root: Element) -> bytes:
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True)
