"""The two XML files of a Darwin Core Archive.

`meta.xml` describes the tables' columns. `eml.xml` describes the dataset, in version
1.3 of GBIF's profile of the Ecological Metadata Language.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from xml.etree.ElementTree import Element, indent, tostring

from survey.analysis.blurring import opaque_id
from survey.analysis.rows import Record
from survey.names import printable
from survey.reports.archive_records import PROTOCOL
from survey.reports.publication import LICENCES, Publication

METHOD = (
    "Plots were photographed from above, and floral count units (a flower or an "
    "inflorescence, by species) were detected with wildflower-survey. A quantity is "
    "the sum over a plot's photos of one day; divide it by the event's sample size "
    "for a density. A nominal area was assumed, not measured. Only plants in flower "
    "can be recorded, so a missing record is not an absence."
)

DARWIN_CORE = "http://rs.tdwg.org/dwc/terms/"
HUMBOLDT_TERMS = "http://rs.tdwg.org/eco/terms/"
DUBLIN_CORE = "http://purl.org/dc/elements/1.1/"
EML = "https://eml.ecoinformatics.org/eml-2.2.0"
EML_SCHEMA = "https://rs.gbif.org/schema/eml-gbif-profile/1.3/eml.xsd"
DATASET_TYPES = "http://rs.gbif.org/vocabulary/gbif/dataset_type.xml"

EVENTS = "event.txt"
OCCURRENCES = "occurrence.txt"
HUMBOLDT = "humboldt.txt"
ROW_TYPES = {
    EVENTS: f"{DARWIN_CORE}Event",
    OCCURRENCES: f"{DARWIN_CORE}Occurrence",
    HUMBOLDT: f"{HUMBOLDT_TERMS}Event",
}


def meta_xml(terms_by_table: Mapping[str, Sequence[str]]) -> bytes:
    """Write `meta.xml`. The first column of each table must be the event's id."""
    archive = _node(
        "archive",
        *(_table(name, terms) for name, terms in terms_by_table.items()),
        xmlns="http://rs.tdwg.org/dwc/text/",
        metadata="eml.xml",
    )
    return _document(archive)


def _table(file_name: str, terms: Sequence[str]) -> Element:
    is_core = file_name == EVENTS
    table = _node(
        "core" if is_core else "extension",
        _node("files", _node("location", file_name)),
        _node("id" if is_core else "coreid", index="0"),
        rowType=ROW_TYPES[file_name],
        ignoreHeaderLines="1",
        encoding="UTF-8",
        fieldsTerminatedBy=r"\t",
        linesTerminatedBy=r"\n",
        fieldsEnclosedBy="",
    )
    for index, term in enumerate(terms):
        if file_name == HUMBOLDT and index == 0:
            continue  # The Humboldt vocabulary has no term for the event's id.
        uri = _namespace(file_name, term) + term
        table.append(_node("field", index=str(index), term=uri))
    return table


def _namespace(file_name: str, term: str) -> str:
    if term == "type":
        return DUBLIN_CORE
    if file_name == HUMBOLDT:
        return HUMBOLDT_TERMS
    return DARWIN_CORE


def eml_xml(publication: Publication, events: Sequence[Record], warning: str) -> bytes:
    """Write `eml.xml`. A `warning` that is not empty opens the abstract.

    The coverage is taken from the published events, so it is as blurred as they are.
    """
    abstract = _node("abstract")
    if warning:
        abstract.append(_node("para", warning))
    abstract.append(_node("para", publication.description or f"{PROTOCOL}."))
    keywords = _node(
        "keywordSet",
        _node("keyword", "Samplingevent"),
        _node("keywordThesaurus", f"GBIF Dataset Type Vocabulary: {DATASET_TYPES}"),
    )
    method_step = _node("methodStep", _node("description", _node("para", METHOD)))
    dataset = _node(
        "dataset",
        _node("title", publication.title),
        _party("creator", publication),
        _party("metadataProvider", publication),
        _node("pubDate", date.today().isoformat()),
        _node("language", "en"),
        abstract,
        keywords,
        _rights(publication),
        _coverage(events),
        _party("contact", publication),
        _node("methods", method_step),
    )
    attributes = {
        "xmlns:eml": EML,
        "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
        "xsi:schemaLocation": f"{EML} {EML_SCHEMA}",
        "packageId": opaque_id(publication.title, publication.creator),
        "system": "http://gbif.org",
        "scope": "system",
        "xml:lang": "en",
    }
    return _document(_node("eml:eml", dataset, **attributes))


def _party(role: str, publication: Publication) -> Element:
    """Describe the creator: a person as "Surname, Given name", or an organisation."""
    surname, _, given_name = publication.creator.partition(",")
    if given_name.strip():
        name = _node(
            "individualName",
            _node("givenName", given_name.strip()),
            _node("surName", surname.strip()),
        )
    else:
        name = _node("organizationName", surname.strip())
    return _node(role, name, _node("electronicMailAddress", publication.contact))


def _rights(publication: Publication) -> Element:
    title, url = LICENCES[publication.licence]
    link = _node("ulink", _node("citetitle", title), url=url)
    sentence = _node("para", "This work is licensed under a ", link)
    return _node("intellectualRights", sentence)


def _coverage(events: Sequence[Record]) -> Element:
    coverage = _node("coverage")
    placed = [event for event in events if event["geodeticDatum"]]
    if placed:
        coverage.append(_geographic_coverage(placed))
    days = [event["eventDate"] for event in events]
    dates = _node(
        "rangeOfDates",
        _node("beginDate", _node("calendarDate", min(days))),
        _node("endDate", _node("calendarDate", max(days))),
    )
    coverage.append(_node("temporalCoverage", dates))
    return coverage


def _geographic_coverage(events: Sequence[Record]) -> Element:
    longitudes = [event["decimalLongitude"] for event in events]
    latitudes = [event["decimalLatitude"] for event in events]
    return _node(
        "geographicCoverage",
        _node("geographicDescription", "The extent of the published positions."),
        _node(
            "boundingCoordinates",
            _node("westBoundingCoordinate", f"{min(longitudes):.6f}"),
            _node("eastBoundingCoordinate", f"{max(longitudes):.6f}"),
            _node("northBoundingCoordinate", f"{max(latitudes):.6f}"),
            _node("southBoundingCoordinate", f"{min(latitudes):.6f}"),
        ),
    )


def _node(tag: str, *content: Element | str, **attributes: str) -> Element:
    """Build an element. Strings in `content` are its text, and the rest children."""
    node = Element(tag, attributes)
    node.text = printable("".join(part for part in content if isinstance(part, str)))
    node.extend(part for part in content if not isinstance(part, str))
    return node


def _document(root: Element) -> bytes:
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True)
