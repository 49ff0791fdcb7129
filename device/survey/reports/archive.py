"""The Darwin Core Archive, which is the format for publishing to GBIF.

Its core table holds events: a day at a site, and under that, a visit to each plot.
Two extension tables give each visit its occurrences and its Humboldt description.
"""

import csv
import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date

from survey.analysis.blurring import Location, PlotLocations, locations
from survey.analysis.notices import DEMO_NOTICE
from survey.analysis.rows import Record
from survey.analysis.visits import Results, Visit
from survey.errors import SurveyError
from survey.models.notices import SHORT_NAMES
from survey.names import UNNAMED, printable
from survey.reports.archive_records import (
    event_record,
    humboldt_record,
    occurrence_records,
)
from survey.reports.archive_xml import EVENTS, HUMBOLDT, OCCURRENCES, eml_xml, meta_xml
from survey.reports.publication import Publication
from survey.reports.taxa import Taxon, taxon_of


def archive_files(
    results: Results, publication: Publication, on_notice: Callable[[str], None]
) -> dict[str, bytes]:
    """Write the archive's files, by name, and tell the publisher what to check."""
    visits = [visit for visit in results.visits if visit.samples]
    _require_publishable(visits, publication)
    places = locations(results, publication.blur_degrees)
    taxa = {name: taxon_of(name, results.catalogue[name]) for name in results.species}

    events = []
    tables = {EVENTS: _Table(), OCCURRENCES: _Table(), HUMBOLDT: _Table()}
    for (site, day), site_visits in _by_site_and_day(visits, places).items():
        site_event = event_record(site, day, site_visits, publication)
        events.append(site_event)
        for visit in site_visits:
            plot = places[visit.plot_id].plot
            event = event_record(plot, day, [visit], publication, site_event["eventID"])
            events.append(event)
            tables[HUMBOLDT].add(humboldt_record(event, visit, taxa))
            for occurrence in occurrence_records(event, visit, taxa):
                tables[OCCURRENCES].add(occurrence)
    for event in events:
        tables[EVENTS].add(event)

    sites = {places[visit.plot_id].site for visit in visits}
    on_notice(_blurring_notice(sites, publication))
    found = {name for visit in visits for name in visit.counts}
    for notice in _naming_notices([taxa[name] for name in taxa if name in found]):
        on_notice(notice)

    filled = {name: table for name, table in tables.items() if table.terms}
    files = {name: table.to_bytes() for name, table in filled.items()}
    files["meta.xml"] = meta_xml({name: table.terms for name, table in filled.items()})
    warning = DEMO_NOTICE if results.survey.local.demo else ""
    files["eml.xml"] = eml_xml(publication, events, warning)
    return files


def _require_publishable(visits: list[Visit], publication: Publication) -> None:
    trial_visits = [visit for visit in visits if visit.notices]
    if trial_visits:
        notice = trial_visits[0].notices[0]
        raise SurveyError(
            f"{len(trial_visits):,} visit(s) hold unreviewed counts from the "
            f"{SHORT_NAMES[notice]}. {notice} Review them in `survey serve`, or run "
            "`survey recount --model FILE`"
        )
    publication.require_complete()
    if not visits:
        raise SurveyError("no counted frame matches, so there is nothing to publish")


def _by_site_and_day(
    visits: list[Visit], places: dict[str, PlotLocations]
) -> dict[tuple[Location, date], list[Visit]]:
    """Group the visits, in the order of their days and their opaque ids.

    The usual order is alphabetical, which would hint at the names of blurred sites.
    """

    def opaque_order(visit: Visit) -> tuple[date, str, str]:
        place = places[visit.plot_id]
        return visit.day, place.site.id, place.plot.id

    groups = defaultdict(list)
    for visit in sorted(visits, key=opaque_order):
        groups[places[visit.plot_id].site, visit.day].append(visit)
    return groups


class _Table:
    """A tab-separated table without quoting, headed by its first record's terms."""

    def __init__(self) -> None:
        self.terms: list[str] = []
        self._bytes = io.BytesIO()
        self._text = io.TextIOWrapper(self._bytes, "utf-8", newline="")
        self._writer = csv.writer(
            self._text,
            delimiter="\t",
            lineterminator="\n",
            quoting=csv.QUOTE_NONE,
            quotechar=None,
        )

    def add(self, record: Record) -> None:
        if not self.terms:
            self.terms = list(record)
            self._writer.writerow(self.terms)
        self._writer.writerow(
            printable(value) if isinstance(value, str) else value
            for value in record.values()
        )

    def to_bytes(self) -> bytes:
        self._text.flush()
        return self._bytes.getvalue()


def _blurring_notice(sites: set[Location], publication: Publication) -> str:
    if not publication.blur_degrees:
        return "No site is blurred: this archive gives exact positions and names."
    blurred = [site for site in sites if site.blurred]
    return (
        f"{len(blurred)} of {len(sites)} site(s) are blurred. A site is exact only if "
        "flowers were recorded there and all their species are marked not sensitive, "
        "or if the site itself is; see `survey species import` and `survey plots mark`."
    )


def _naming_notices(taxa: list[Taxon]) -> Iterator[str]:
    """Say how the labels without a listed scientific name are published."""
    generalised = []
    assumed = []
    for taxon in taxa:
        if taxon.facts.scientific_name:
            continue
        if taxon.rank == "species":
            assumed.append(taxon.label)
        elif taxon.label not in UNNAMED:
            generalised.append(f"{taxon.label} as {taxon.name}")
    if generalised:
        yield (
            f"For want of a scientific name, it publishes {', '.join(generalised)}. "
            "See `survey species import`."
        )
    if assumed:
        yield (
            "Check that these labels are scientific names, as they are published so: "
            f"{', '.join(assumed)}."
        )
