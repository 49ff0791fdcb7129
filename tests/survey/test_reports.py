import base64
import csv
import io
import json
import re
import shutil
import subprocess
import zipfile
from datetime import date, timedelta

import numpy as np
import openpyxl
import pytest
from PIL import ExifTags, Image
from scipy import stats

from helpers import MODEL_ID, NOON, box, count_entry, lines, log, run
from survey.analysis import figures
from survey.analysis.summary import summarise
from survey.ground.position import Position
from survey.models.notices import TRIAL_NOTICE
from survey.records.corrections import Edit
from survey.records.entries import ModelEntry, Plot, Species
from survey.records.folder import SurveyFolder
from survey.records.queries import Scope
from survey.reports.formats import FORMATS, render
from survey.reports.templating import environment

OX_EYE, CLOVER, POPPY = "Leucanthemum vulgare", "Trifolium pratense", "Papaver rhoeas"
NEWER = ModelEntry(
    id="b" * 64, name="newer", species=(OX_EYE, CLOVER, POPPY), trial_only=False
)
PRIVATE = [name for name in FORMATS if name != "dwca"]


@pytest.fixture
def survey(survey):
    survey.add(
        ModelEntry(
            id=MODEL_ID,
            name="first",
            species=(OX_EYE, CLOVER, "other flower"),
            trial_only=False,
        )
    )
    return survey


def later(days):
    return NOON + timedelta(days=days)


def table(data):
    return list(csv.DictReader(io.StringIO(data.decode(), newline="")))


def report(survey, name):
    return render(name, survey, Scope())


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def matrix(survey):
    return {
        name.removesuffix(".csv"): table(data)
        for name, data in unzipped(report(survey, "matrix")).items()
    }


def all_text(survey, name):
    data = report(survey, name)
    return (
        b"".join(unzipped(data).values()) if data.startswith(b"PK") else data
    ).decode()


def total(survey, *options):
    return lines("report", "--data", survey.folder, *options)[0]


def test_csv_sums_to_the_totals_and_keeps_zero_apart_from_not_assessed(survey):
    log(survey, b"1", {OX_EYE: 3, CLOVER: 2})
    empty = log(survey, b"2", {}, plot="2")
    dark = log(survey, b"3", plot="3")
    waiting = log(survey, b"4", plot="3")
    survey.add(count_entry(dark, {}, reason="too dark"))
    log(survey, b"5", {OX_EYE: 50}, doubts=("blurred",))
    log(survey, b"6", {OX_EYE: 50}, repeats=empty)
    Edit(survey, "ann").rule(survey.existing(log(survey, b"7", {OX_EYE: 50})), "voided")
    rows = table(report(survey, "csv"))
    by_frame = {row["frame_id"]: (row["count"], row["reason"]) for row in rows}
    assert len(rows) == 5
    assert sum(int(row["count"] or 0) for row in rows) == 5
    assert [by_frame[key] for key in (empty, dark, waiting)] == [
        ("0", ""),
        ("", "too dark"),
        ("", "not counted yet"),
    ]
    figures = total(survey)
    assert (figures["fcus"], figures["fcus_per_m2"], figures["n_plots"]) == (5, 2.5, 2)
    assert [row[OX_EYE] for row in matrix(survey)["counts"]] == ["3", "0", "NA"]


def test_density_is_total_fcus_over_total_area(survey):
    log(survey, b"1", {OX_EYE: 10}, area_m2=0.25)
    log(survey, b"2", {OX_EYE: 10}, area_m2=1, area_basis="nominal")
    figures = total(survey)
    assert (figures["fcus_per_m2"], figures["area_basis"]) == (16, "nominal + quadrat")
    assert (figures["n_plots"], figures["low_95"]) == (1, None)


def test_interval_is_across_plots_and_matches_scipy(survey):
    counts = [12, 15, 9, 20, 0]
    for plot, fcus in enumerate(counts):
        for frame in range(3):
            log(survey, f"{plot} {frame}".encode(), {OX_EYE: fcus}, plot=str(plot))
    figures = total(survey)
    assert figures["n_plots"] == 5
    expected = stats.t.interval(0.95, 4, np.mean(counts), stats.sem(counts))
    assert (figures["low_95"], figures["high_95"]) == pytest.approx(expected)


@pytest.mark.parametrize("freedom", [1, 2, 3, 9, 26, 30, 200, 50_000])
def test_t_matches_scipy(freedom):
    assert figures.t_critical(freedom) == pytest.approx(
        stats.t.ppf(0.975, freedom), rel=1e-6
    )


def test_diversity_matches_scipy_and_ignores_unnamed_flowers_and_spelling(survey):
    log(survey, b"1", {OX_EYE: 7, CLOVER: 2, "other flower": 5, "unknown flower": 1})
    log(survey, b"2", {CLOVER.lower(): 1})
    figures = total(survey)
    tables = matrix(survey)
    assert (figures["fcus"], figures["richness"]) == (16, 2)
    assert figures["shannon"] == pytest.approx(stats.entropy([7, 3]))
    assert tables["counts"] == [
        {"visit": "Dommel / 1 / 2026-06-01", OX_EYE: "7", CLOVER: "3"}
    ]
    assert tables["densities"][0][OX_EYE] == "3.5"
    assert tables["environment"][0]["unnamed_fcus"] == "6"


def test_one_ox_eye_head_gives_the_published_nectar_value(survey):
    survey.add(
        Species(name=OX_EYE, flowers_per_fcu=135.2, nectar_ug_per_flower_day=15.81)
    )
    log(survey, b"1", {OX_EYE: 1, CLOVER: 3})
    figures = total(survey)
    assert round(figures["potential_nectar_ug_per_m2_day"]) == 2138
    assert (figures["flowers_per_m2"], figures["potential_nectar_share"]) == (
        135.2,
        0.25,
    )
    assert (figures["plants_per_m2"], figures["plants_share"]) == (None, 0)
    survey.add(Species(name=CLOVER, nectar_ug_per_flower_day=0, fcus_per_plant=2))
    figures = total(survey)
    assert (figures["potential_nectar_share"], figures["plants_per_m2"]) == (1, 1.5)


@pytest.mark.parametrize(
    ("unit", "flagged"), [("single flower", True), ("Cyme", False), (None, False)]
)
def test_factors_for_another_count_unit_are_flagged(survey, unit, flagged):
    trefoil = "Lotus corniculatus"
    survey.add(
        Species(
            name=trefoil,
            count_unit=unit,
            flowers_per_fcu=1,
            nectar_ug_per_flower_day=60,
        )
    )
    log(survey, b"1", {trefoil: 4})
    assert (f"{trefoil} per {unit}, not cyme" in all_text(survey, "html")) == flagged


def test_two_rigs_on_one_visit_are_flagged_and_do_not_double_the_density(survey):
    log(survey, b"1", {OX_EYE: 8}, device="a")
    log(survey, b"2", {OX_EYE: 8}, device="b")
    assert total(survey)["fcus_per_m2"] == 8
    assert all("several rigs" in all_text(survey, name) for name in PRIVATE)


def test_what_reviewers_add_has_a_density_over_all_the_ground_where_they_could_have(
    survey,
):
    frames = [
        log(survey, b"%d" % plot, {OX_EYE: 1}, plot=str(plot)) for plot in range(4)
    ]
    for number, name in enumerate([POPPY, "unknown flower"], 8):
        Edit(survey, "ann").fix_flower(
            survey.existing(frames[0]), None, box(number), name
        )
    for frame_id in frames[:2]:
        Edit(survey, "ann").review(survey.existing(frame_id))
    assert [row[POPPY] for row in matrix(survey)["counts"]] == ["1", "0", "NA", "NA"]
    densities = {
        row.name: row.density.per_m2 for row in summarise(survey, Scope()).species
    }
    assert (densities[POPPY], densities["unknown flower"]) == (0.5, 0.25)
    assert (
        f"{POPPY} (outside the model)" in run("report", "--data", survey.folder).stdout
    )


def test_species_outside_a_model_is_na_and_curves_split_by_model(survey):
    log(survey, b"1", {OX_EYE: 4})
    survey.add(
        NEWER,
        count_entry(log(survey, b"2", taken=later(14)), {POPPY: 6}, model_id=NEWER.id),
    )
    assert [(row[POPPY], row[OX_EYE]) for row in matrix(survey)["counts"]] == [
        ("NA", "4"),
        ("6", "0"),
    ]
    summary = summarise(survey, Scope())
    assert (summary.species[0].name, summary.species[0].density.per_m2) == (POPPY, 6)
    assert [model for _, model in summary.rounds] == [
        "first aaaaaaaa",
        "newer bbbbbbbb",
    ]
    assert "survey recount" in summary.notices[0]
    assert all(
        len(points.split()) == 1
        for points in re.findall(r'points="(.*?)"', all_text(survey, "html"))
    )


def test_reviewed_frame_does_not_keep_a_trend_mixed(survey):
    Edit(survey, "ann").review(survey.existing(log(survey, b"1", {OX_EYE: 4})))
    survey.add(
        NEWER,
        count_entry(log(survey, b"2", taken=later(14)), {POPPY: 6}, model_id=NEWER.id),
    )
    summary = summarise(survey, Scope())
    assert {model for _, model in summary.rounds} == {"newer bbbbbbbb"}
    assert not summary.notices


def test_a_round_may_span_days_and_gives_a_density_not_a_sum(survey):
    for day, plot, fcus in [
        (4, "1", 2),
        (7, "2", 4),
        (11, "1", 10),
        (12, "2", 20),
        (40, "3", 1),
    ]:
        log(survey, bytes([day]), {OX_EYE: fcus}, plot=plot, taken=later(day))
    rounds = {
        day: pool.density().per_m2
        for (day, _), pool in summarise(survey, Scope()).rounds.items()
    }
    assert rounds == {date(2026, 6, 5): 3, date(2026, 6, 12): 15, date(2026, 7, 11): 1}
    assert total(survey, "--plot", "1", "--from", "2026-06-06")["fcus"] == 10


@pytest.mark.parametrize("name", PRIVATE)
def test_starter_counts_carry_the_notice(tmp_path, name):
    survey = SurveyFolder(tmp_path / "trial", create=True)
    survey.add(count_entry(log(survey, b"1"), {"daisy": 1}, trial_only=True))
    assert TRIAL_NOTICE in all_text(survey, name)


@pytest.mark.parametrize("name", PRIVATE)
def test_no_format_carries_photo_gps(survey, name):
    exif = Image.Exif()
    photo = io.BytesIO()
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (12.0, 20.0, 44.0)}
    Image.new("RGB", (300, 200), "green").save(photo, "JPEG", exif=exif)
    log(
        survey,
        photo.getvalue(),
        {OX_EYE: 1},
        position=Position(latitude=12.3456, longitude=65.4321, source="exif"),
    )
    text = all_text(survey, name)
    assert "12.34" not in text and "65.43" not in text
    if name == "html":
        (sample,) = re.findall(r'base64,([^"]+)', text)
        assert not Image.open(io.BytesIO(base64.b64decode(sample))).getexif()


@pytest.mark.parametrize(
    "plot",
    ["=1+1", "01-02", "007", "@A1", '<r>&"x",</r>', "a;=1+1", "{=1}", "<script>é"],
)
def test_hostile_names_stay_text(survey, plot):
    log(survey, b"1", {OX_EYE: 1}, plot=plot)
    sheet = openpyxl.load_workbook(io.BytesIO(report(survey, "xlsx")))["Counts"]
    assert (sheet["B2"].value, sheet["B2"].data_type) == (plot, "s")
    assert sheet["C2"].is_date and sheet["D2"].value == 1
    (row,) = table(report(survey, "csv"))
    assert row["plot"] == {"=1+1": "'=1+1", "@A1": "'@A1", "a;=1+1": "a;'=1+1"}.get(
        plot, plot
    )
    assert row["place"].startswith("Dommel / ")
    assert "<script" not in all_text(survey, "html")


def test_sheet_that_is_too_long_goes_on_in_the_next(survey, monkeypatch):
    monkeypatch.setattr("survey.reports.workbook.ROWS_PER_SHEET", 2)
    for number in range(3):
        log(survey, bytes([number]), {OX_EYE: 1})
    book = openpyxl.load_workbook(io.BytesIO(report(survey, "xlsx")))
    assert (book["Frames"].max_row, book["Frames 2"].max_row) == (3, 2)


@pytest.mark.skipif(
    not shutil.which("ogrinfo"), reason="GDAL's ogrinfo is not installed"
)
def test_gdal_opens_the_geojson(survey, tmp_path):
    survey.add(Plot(site="Dommel", name="1", latitude=51.4, longitude=5.5))
    log(survey, b"1", {OX_EYE: 3})
    log(survey, b"2", {}, plot="unplaced")
    run("report", "--data", survey.folder, "-o", tmp_path / "plots.geojson")
    info = subprocess.run(
        ["ogrinfo", "-al", tmp_path / "plots.geojson"],
        capture_output=True,
        text=True,
        check=True,
    )
    for expected in (
        "Feature Count: 2",
        "POINT (5.5 51.4)",
        "fcus (Integer) = 3",
        "WGS 84",
    ):
        assert expected in info.stdout


def test_macros_link_plots_and_visits_and_cap_their_rows(survey):
    plot = Plot(site="Dommel", name="1", latitude=51.4, longitude=5.5)
    survey.add(plot)
    with survey.db.transaction():
        for day in range(101):
            log(survey, bytes([day]), {OX_EYE: 1}, taken=later(day))
    parts = environment().get_template("parts.html").module
    summary = summarise(survey, Scope())

    def link(plot_id, day=None):
        return f"/{plot_id}/{day or ''}"

    assert f'href="/{plot.key}/"' in parts.plot_map(summary, link)
    assert f'href="/{plot.key}/2026-09-09"' in parts.visit_table(summary, link)
    assert "Showing 100 of 101" in parts.visit_table(summary)
    assert "61 earlier round(s)" in parts.curves(summary)


@pytest.mark.parametrize("frames", [0, 1])
@pytest.mark.parametrize("name", PRIVATE)
def test_survey_with_nothing_counted_still_reports(survey, name, frames):
    if frames:
        log(survey, b"waiting")
    assert report(survey, name)
    assert total(survey)["fcus"] is None


def test_command_prints_a_summary_or_writes_by_suffix(survey, tmp_path):
    frame_id = log(survey, b"1", {OX_EYE: 3}, area_basis="nominal")
    Edit(survey, "ann").fix_flower(survey.existing(frame_id), None, box(9), POPPY)
    data = ["report", "--data", survey.folder]
    assert "3.00 (nominal)" in run(*data).stdout
    assert table(run(*data, "--format", "csv").stdout_bytes)[1]["species"] == POPPY
    assert lines(*data, "-o", tmp_path / "r.XLSX")[0]["format"] == "xlsx"
    written = json.loads(
        run(*data, "--format", "matrix", "-o", tmp_path / "m.csv", "--json").stdout
    )["files"]
    assert written == [
        str(tmp_path / name)
        for name in ("m.csv", "m-densities.csv", "m-environment.csv")
    ]
    assert "matrix|dwca" in run(*data, "-o", tmp_path / "r.zip", status=1).stderr
    assert (
        "only --format dwca"
        in run(*data, "--format", "csv", "--blur", "1", status=2).stderr
    )


@pytest.mark.parametrize(
    "target",
    ["survey.db", "survey.db-wal", "survey.toml", "photos/a.csv", "../link.csv"],
)
def test_report_never_replaces_the_surveys_own_files(survey, target):
    log(survey, b"1", {OX_EYE: 3})
    (survey.folder.parent / "link.csv").symlink_to(survey.db.path)
    result = run(
        "report",
        "--data",
        survey.folder,
        "--format",
        "csv",
        "-o",
        survey.folder / target,
        status=1,
    )
    assert "belongs to the survey" in result.stderr


def test_counts_at_another_threshold_are_never_mixed_silently(survey):
    log(survey, b"1", {OX_EYE: 4})
    survey.add(
        count_entry(log(survey, b"2", taken=later(14)), {OX_EYE: 9}, threshold=0.2)
    )
    summary = summarise(survey, Scope())
    assert [model for _, model in summary.rounds] == [
        "first aaaaaaaa",
        "first aaaaaaaa at threshold 0.2",
    ]
    assert "survey recount" in summary.notices[0]
    assert "at threshold 0.2" in all_text(survey, "csv")
