import io
import math
import zipfile
from dataclasses import replace
from datetime import date, timedelta

import pytest
from dwca.read import DwCAReader

from helpers import MODEL_ID, NOON, box, count_entry, log, run
from survey.errors import SurveyError
from survey.ground.position import Position
from survey.records.backup import back_up
from survey.records.corrections import Edit
from survey.records.entries import ModelEntry, Plot, Species, plot_id, site_id
from survey.records.folder import SurveyFolder
from survey.records.queries import Scope
from survey.reports.formats import render
from survey.reports.publication import Publication

DAISY, ORCHID, BUTTERCUP = (
    "Bellis perennis",
    "Dactylorhiza maculata",
    "Buttercup (aggregate)",
)
PUBLICATION = Publication(
    "Meadows & <verges>", "Example, Ann", "ann@example.org", "CC-BY", country_code="nl"
)
OPTIONS = [
    "--title",
    "Meadows",
    "--creator",
    "A Trust",
    "--contact",
    "ann@example.org",
    "--licence",
    "cc0",
]
JUNE = Scope(since=date(2026, 6, 1), until=date(2026, 6, 30))
DWC, ECO = "http://rs.tdwg.org/dwc/terms/", "http://rs.tdwg.org/eco/terms/"


def prepare(survey):
    survey.add(
        ModelEntry(
            id=MODEL_ID,
            name="Dommel model",
            species=(DAISY, ORCHID, BUTTERCUP),
            trial_only=False,
        ),
        Plot(
            site="Dommel",
            name="1",
            latitude=51.41234,
            longitude=5.49876,
            habitat="fen\tmeadow",
        ),
        Plot(site="Dommel", name="2", latitude=51.41299, longitude=5.50123),
        Species(name=DAISY, sensitive=False, count_unit="capitulum"),
    )
    gps = Position(latitude=12.3456, longitude=65.4321, source="exif")
    return log(survey, b"1", {DAISY: 3}, position=gps), log(survey, b"2", {}, plot="2")


def files(survey, publication=PUBLICATION):
    with zipfile.ZipFile(
        io.BytesIO(render("dwca", survey, JUNE, publication))
    ) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def rows(survey, name, publication=PUBLICATION):
    header, *body = (
        line.split("\t") for line in files(survey, publication)[name].splitlines()
    )
    return [dict(zip(header, cells, strict=True)) for cells in body]


def test_dwca_reader_reads_the_archive_back(survey, tmp_path):
    prepare(survey)
    path = tmp_path / "a.zip"
    path.write_bytes(render("dwca", survey, Scope(), PUBLICATION))
    with DwCAReader(str(path)) as archive:
        events = {row.data[f"{DWC}locality"]: row for row in archive}
        plot = events["Dommel, plot 1"]
        empty = events["Dommel, plot 2"]
        occurrence, humboldt = (row.data for row in plot.extensions)
        assert not any(archive.orphaned_extension_rows().values())
        assert [row.rowtype for row in empty.extensions] == [f"{ECO}Event"]
        dataset = archive.metadata.find("dataset")
    assert plot.data[f"{DWC}parentEventID"] == events["Dommel"].id
    assert plot.data["http://purl.org/dc/elements/1.1/type"] == "Event"
    assert [
        plot.data[DWC + term] for term in ("decimalLatitude", "habitat", "countryCode")
    ] == [
        "51.41234",
        "fen meadow",
        "NL",
    ]
    assert (
        occurrence[f"{DWC}scientificName"],
        occurrence[f"{DWC}organismQuantity"],
    ) == (DAISY, "3")
    assert occurrence[f"{DWC}organismQuantityType"] == "floral count units (capitulum)"
    assert humboldt[f"{ECO}targetTaxonomicScope"] == f"{DAISY} | {ORCHID}"
    assert dataset.findtext("title") == PUBLICATION.title
    assert dataset.findtext("creator/individualName/surName") == "Example"
    assert "12.34" not in "".join(files(survey).values())


def in_another_month(survey, frame_id):
    log(survey, b"3", {ORCHID: 1}, taken=NOON + timedelta(days=60))


def in_a_frame_left_out(survey, frame_id):
    log(survey, b"3", {ORCHID: 1}, doubts=("blurred",))


def in_an_earlier_count(survey, frame_id):
    survey.add(count_entry(frame_id, {ORCHID: 1}), count_entry(frame_id, {DAISY: 3}))


def in_a_hidden_starter_count(survey, frame_id):
    survey.add(
        count_entry(log(survey, b"3"), {"rose": 1}, trial_only=True, model_id="c" * 64)
    )


def in_an_undone_correction(survey, frame_id):
    edit = Edit(survey, "ann")
    edit.fix_flower(survey.existing(frame_id), None, box(9), ORCHID)
    edit.undo(edit.batch)


@pytest.mark.parametrize(
    "record",
    [
        in_another_month,
        in_a_frame_left_out,
        in_an_earlier_count,
        in_a_hidden_starter_count,
        in_an_undone_correction,
    ],
)
def test_a_species_of_unknown_sensitivity_blurs_the_whole_site(survey, record):
    record(survey, prepare(survey)[0])
    text = "".join(files(survey).values())
    for secret in (
        "Dommel",
        "fen",
        "51.41",
        "5.498",
        "5.501",
        site_id("Dommel"),
        plot_id("Dommel", "1"),
    ):
        assert secret not in text
    events = rows(survey, "event.txt")
    assert {
        (event["decimalLatitude"], event["decimalLongitude"]) for event in events
    } == {("51.45", "5.45")}
    furthest_m = math.hypot(0.037 * 111_300, 0.0513 * 69_400)
    assert all(
        int(event["coordinateUncertaintyInMeters"]) > furthest_m for event in events
    )
    assert all(
        event["dataGeneralizations"] and event["informationWithheld"]
        for event in events
    )
    assert (
        "51.41234"
        in files(survey, replace(PUBLICATION, blur_degrees=None))["event.txt"]
    )


def test_the_uncertainty_covers_every_plot_and_hides_that_a_site_is_on_a_grid_line(
    survey,
):
    log(survey, b"3", {ORCHID: 1})
    prepare(survey)

    def published(*longitudes):
        survey.add(
            *(
                Plot(site="Dommel", name=str(n), latitude=51.401, longitude=x)
                for n, x in enumerate(longitudes, 1)
            )
        )
        event = rows(survey, "event.txt")[0]
        return float(event["decimalLongitude"]), int(
            event["coordinateUncertaintyInMeters"]
        )

    assert published(5.449, 5.451) == published(5.499, 5.501) == (5.45, 9876)
    longitude, uncertainty_m = published(5.499, 5.72)
    assert uncertainty_m > math.hypot(0.049 * 111_300, (5.72 - longitude) * 69_600)


def test_ids_survive_a_recount_and_an_edit_of_the_plot(survey):
    frames = prepare(survey)
    (before,) = rows(survey, "occurrence.txt")
    survey.add(
        ModelEntry(id="b" * 64, name="newer", species=(DAISY,), trial_only=False)
    )
    survey.add(
        *(count_entry(frame_id, {DAISY: 5}, model_id="b" * 64) for frame_id in frames)
    )
    survey.add(Plot(site="Dommel", name="1", habitat="verge"))
    after = {
        row["occurrenceID"]: row
        for row in rows(SurveyFolder(survey.folder), "occurrence.txt")
    }
    assert after[before["occurrenceID"]]["organismQuantity"] == "5"
    assert after[before["occurrenceID"]]["eventID"] == before["eventID"]


def test_ids_cannot_be_found_by_guessing_names(survey, tmp_path):
    guess = SurveyFolder(tmp_path / "guess", create=True)
    ids = []
    for copy in (survey, guess):
        prepare(copy)
        ids.append(
            {
                event[term]
                for event in rows(copy, "event.txt")
                for term in ("eventID", "locationID")
            }
        )
    assert len(ids[0]) == 6 and not ids[0] & ids[1]


def test_working_names_are_never_scientific_names(survey):
    prepare(survey)
    log(survey, b"3", {BUTTERCUP: 1, "daisy": 1, "other flower": 1})
    found = {
        row["verbatimIdentification"]: (row["scientificName"], row["taxonRank"])
        for row in rows(survey, "occurrence.txt")
    }
    assert found[BUTTERCUP] == ("Ranunculus", "genus")
    assert found["daisy"] == found["other flower"] == ("Plantae", "kingdom")


def test_the_command_names_each_label_that_is_published_as_a_higher_taxon(
    survey, tmp_path
):
    prepare(survey)
    survey.add(Species(name="dandelion", family="Asteraceae"))
    log(survey, b"3", {"dandelion": 1, "daisy": 1})
    told = run(
        "report",
        "--format",
        "dwca",
        "-o",
        tmp_path / "a.zip",
        *OPTIONS,
        "--data",
        survey.folder,
    ).stderr
    assert "publishes daisy as Plantae, dandelion as Asteraceae." in told


def test_starter_counts_are_refused_until_reviewed(survey, tmp_path):
    frame_id = log(survey, b"1")
    survey.add(count_entry(frame_id, {"daisy": 2}, trial_only=True))
    command = [
        "report",
        "--data",
        survey.folder,
        "--format",
        "dwca",
        "-o",
        tmp_path / "a.zip",
        *OPTIONS,
    ]
    assert "starter model" in run(*command, status=1).stderr
    assert not (tmp_path / "a.zip").exists()
    Edit(survey, "ann").review(survey.existing(frame_id))
    assert "1 of 1 site(s) are blurred" in run(*command).stderr
    assert (
        rows(survey, "occurrence.txt")[0]["identificationVerificationStatus"]
        == "verified"
    )


@pytest.mark.parametrize(
    ("publication", "message"),
    [
        (None, "--title, --creator, --contact, --licence"),
        (replace(PUBLICATION, licence="MIT"), "GBIF accepts"),
        (replace(PUBLICATION, contact="Ann"), "email address"),
    ],
)
def test_people_and_licence_are_asked_for(survey, publication, message):
    prepare(survey)
    with pytest.raises(SurveyError, match=message):
        render("dwca", survey, Scope(), publication)


def test_ids_survive_a_rebuild_and_a_backup_and_their_secret_is_in_no_file(
    survey, tmp_path
):
    prepare(survey)
    before = rows(survey, "event.txt")
    survey.rebuild()
    back_up(survey, tmp_path / "copy")
    assert rows(SurveyFolder(tmp_path / "copy"), "event.txt") == before
    assert survey.journal.writer not in "".join(files(survey).values()).replace("-", "")


@pytest.mark.parametrize(
    ("counts", "marking", "exact"),
    [
        ({}, None, False),
        (None, None, False),
        ({"unknown flower": 1}, None, False),
        ({DAISY: 1, "unlisted": 1}, None, False),
        ({DAISY: 1}, None, True),
        ({DAISY: 1}, "sensitive", False),
        ({}, "not-sensitive", True),
        ({"unknown flower": 1}, "not-sensitive", True),
        ({ORCHID: 1}, "not-sensitive", False),
    ],
)
def test_a_site_is_exact_only_when_someone_has_said_that_it_may_be(
    survey, counts, marking, exact
):
    prepare(survey)
    survey.add(
        Species(name=ORCHID, sensitive=True),
        Plot(site="Heath", name="1", latitude=52.76543, longitude=6, habitat="bog"),
    )
    log(survey, b"heath", counts, site="Heath")
    if marking:
        run("plots", "mark", "heath", marking, "--data", survey.folder)
    text = "".join(files(survey).values())
    assert [secret in text for secret in ("Heath", "52.76543", "bog")] == [exact] * 3


@pytest.mark.parametrize(
    ("label", "marked"),
    [
        (
            Species(name="orchid", scientific_name="Orchis mascula", sensitive=False),
            Species(name="Orchis mascula", sensitive=True),
        ),
        (
            Species(name="Orchis mascula", sensitive=False),
            Species(name="orchid", scientific_name="orchis mascula", sensitive=True),
        ),
    ],
)
def test_a_mark_holds_for_every_label_of_one_scientific_name(survey, label, marked):
    prepare(survey)
    log(survey, b"3", {label.name: 1})
    survey.describe(label)
    assert "51.41234" in files(survey)["event.txt"]
    survey.describe(marked)
    assert "51.41234" not in files(survey)["event.txt"]


@pytest.mark.parametrize("degrees", [0, -0.1, 1e-9, math.nan])
def test_a_blur_that_would_hide_nothing_is_refused(survey, degrees):
    prepare(survey)
    with pytest.raises(SurveyError, match="blur_degrees"):
        files(survey, replace(PUBLICATION, blur_degrees=degrees))


def voided(survey, frame_id):
    Edit(survey, "ann").rule(survey.existing(frame_id), "voided")


def deleted(survey, frame_id):
    state = survey.existing(frame_id)
    Edit(survey, "ann").fix_flower(state, state.flowers[0].id, box(0), None)


def gone_in_a_recount(survey, frame_id):
    survey.add(count_entry(frame_id, {}))


@pytest.mark.parametrize("withdraw", [voided, deleted, gone_in_a_recount])
def test_a_flower_that_no_longer_counts_clears_no_site(survey, withdraw):
    prepare(survey)
    survey.add(Plot(site="Heath", name="1", latitude=52.76543, longitude=6))
    log(survey, b"bare", {}, site="Heath")
    frame_id = log(survey, b"false", {DAISY: 1}, site="Heath")
    assert "52.76543" in files(survey)["event.txt"]
    withdraw(survey, frame_id)
    assert "52.76543" not in files(survey)["event.txt"]


def test_a_flower_that_only_the_starter_model_saw_clears_no_site(survey):
    survey.add(
        Species(name=DAISY, sensitive=False),
        Plot(site="Dommel", name="1", latitude=52.76543, longitude=6),
    )
    log(survey, b"bare", {})
    in_august = log(survey, b"trial", taken=NOON + timedelta(days=70))
    survey.add(count_entry(in_august, {DAISY: 1}, trial_only=True, model_id="c" * 64))
    assert "52.76543" not in files(survey)["event.txt"]
    Edit(survey, "ann").review(survey.existing(in_august))
    assert "52.76543" in files(survey)["event.txt"]
