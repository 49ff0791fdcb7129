"""Plot lists, species tables and `survey.toml`, as people save them."""

import io
import json
import unicodedata
import zipfile
from datetime import date

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from helpers import lines, run, write_meadow
from survey.errors import SurveyError
from survey.importing.cells import TableRow
from survey.importing.plots import import_plots
from survey.importing.species import Catalogue, import_species
from survey.records.plot_list import in_order
from survey.rig.settings import load_settings

PLOTS = (
    "site,plot,latitude,longitude,notes\n"
    "Grünes Tal,7,51.441,5.4697,café\n"
    "Grünes Tal,A2,,,\n"
)
DUTCH = (
    "Veldwerk 2026;;;;\r\n"
    ";;;;\r\n"
    "Gebied;PROEFVLAK;Breedtegraad (°);Lengtegraad;Opmerkingen\r\n"
    "Grünes Tal;7;51,441;5,4697;café\r\n"
    ";;;;\r\n"
    "Grünes Tal;A2;;;\r\n"
    ";;;;\r\n"
)
SPECIES = (
    "species,flowers per FCU,nectar,sensitive\nSilène,1.5,1450.25,yes\nPoppy,,0,\n"
)
TOML = '# Rig één\nobserver = "Zoë"\nheight_m = 1.7\n'


def workbook(*rows):
    book = openpyxl.Workbook()
    file = io.BytesIO()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in rows:
        sheet.append(row)
    book.save(file)
    return file.getvalue()


def geojson(geometry):
    features = [
        {
            "properties": {"Site": "Grünes Tal", "name": 7, "notes": "café"},
            "geometry": geometry,
        },
        {
            "properties": {"Site": "Grünes Tal", "name": "A2", "notes": None},
            "geometry": None,
        },
    ]
    return json.dumps({"features": features}, ensure_ascii=False)


XLSX = workbook(
    ["Plots"],
    [],
    ["Site", "Plot", "Lat", "Lon", "Notes"],
    ["Grünes Tal", 7.0, 51.441, "5,4697", "café"],
    [],
    ["Grünes Tal", "A2"],
)
POINT = geojson({"type": "Point", "coordinates": [5.4697, 51.441, 17]})
RING = [
    [5.4696, 51.44],
    [5.4698, 51.44],
    [5.4698, 51.442],
    [5.4696, 51.442],
    [5.4696, 51.44],
]
PLOT_FILES = {
    "plain.csv": PLOTS.encode(),
    "bom.csv": PLOTS.encode("utf-8-sig"),
    "mac.csv": PLOTS.replace("\n", "\r").encode(),
    "dutch.CSV": DUTCH.encode("cp1252"),
    "hint.csv": f"sep=;\n{DUTCH}".encode(),
    "unicode.txt": DUTCH.replace(";", "\t").encode("utf-16"),
    "decomposed.csv": unicodedata.normalize("NFD", PLOTS).encode(),
    "pasted.csv": PLOTS.replace("A2", "\ufeffA2\u200b")
    .replace("Grünes Tal,7", "Grünes\xa0Tal,7")
    .encode(),
    "totals.csv": f"{PLOTS}Totaal:,,,,2 plots\n".encode(),
    "formatted-far-down.csv": (";;;;\r\n" * 60 + DUTCH + ";;;;\r\n" * 201_000).encode(),
    "excel.xlsx": XLSX,
    "two-remarks.geojson": POINT.replace(
        '"café"', '"café", "Comment": "checked", "x": 1, "lon": 2'
    ).encode("utf-16"),
    "point.geojson": POINT.encode("utf-8-sig"),
    "outline.json": geojson({"type": "Polygon", "coordinates": [RING]}).encode(
        "cp1252"
    ),
}


@pytest.fixture
def write(tmp_path):
    def write(content, name="list.csv"):
        (tmp_path / name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", PLOT_FILES)
def test_a_plot_list_reads_the_same_however_it_was_saved(name, write):
    run("plots", "import", write(PLOT_FILES[name], name))
    assert [
        (p["site"], p["name"], p["latitude"], p["longitude"], p["notes"])
        for p in lines("plots", "list")
    ] == [
        ("Grünes Tal", "7", pytest.approx(51.441), pytest.approx(5.4697), "café"),
        ("Grünes Tal", "A2", None, None, ""),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    "notes",
    ["é", "É", "5 m² à 20°", "Großer Äcker", "’t Ven – “oost”", "µ±½×", "ÉÈÀÇÖÜ"],
)
def test_accents_survive_in_the_shortest_file(notes, encoding, survey, write):
    assert (
        import_plots(survey, write(f"plot;notes\n1;{notes}".encode(encoding)))[0].notes
        == notes
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("plot,lat,lon\n1,51,5\n2,511.4,5\n", "row 3: latitude 511.4 is outside"),
        ("plot,lat,lon\n1,51,\n", "both a latitude and a longitude"),
        ("plot,lat,lon\n1,51,4,5,4\n", "more cells than the header"),
        ("plot,notes\n1,wet\n1,dry\n", "listed twice"),
        ('plot,notes\n1,dry\n2,"wet\n3,dry\n', "row 3 opens a quote"),
        ("number,notes\n1,wet\n", "no column is headed plot"),
        (workbook(["plot"], [date(2026, 2, 1)]), "format the column as text"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "xlsx",
)
def test_a_faulty_list_names_the_cause_and_imports_nothing(content, cause, write):
    assert cause in run("plots", "import", write(content), status=1).stderr
    assert not lines("plots", "list")


def test_importing_again_keeps_the_order_and_what_has_no_column(survey, write):
    import_plots(survey, write(PLOTS))
    import_plots(survey, write("plot,habitat\n7,verge\n"), "grünes tal")
    assert [(p.name, p.latitude, p.habitat) for p in in_order(survey)] == [
        ("7", 51.441, "verge"),
        ("A2", None, ""),
    ]


@pytest.mark.parametrize(
    "content",
    [
        SPECIES,
        (
            "Art;Flowers/FCU;Nektar (µg);Sensitive\r\n"
            "Silène;1,5;1.450,25;WAHR\r\nPoppy;-;0;\r\n"
        ).encode("cp1252"),
        (
            "name,flowers_per_fcu,nectar_µg_per_flower_day,sensitive\n"
            "Silène,1.5,1 450.25,x\nPoppy,NA,0,?\n"
        ),
        workbook(
            ["Species", "Flowers per FCU", "Nectar", "Sensitive"],
            ["Silène", 1.5, 1450.25, True],
            ["Poppy", None, 0],
        ),
    ],
    ids=["plain", "german", "r", "xlsx"],
)
def test_species_facts_that_are_missing_are_never_zero(content, write):
    facts = (
        "name",
        "flowers_per_fcu",
        "nectar_ug_per_flower_day",
        "sensitive",
        "fcus_per_plant",
    )
    assert [
        [line[fact] for fact in facts]
        for line in lines("species", "import", write(content))
    ] == [
        ["Silène", 1.5, 1450.25, True, None],
        ["Poppy", None, 0, None, None],
    ]


def test_an_imported_species_keeps_the_shipped_facts(survey, write):
    import_species(survey, write("species,family\nbellis  perennis,Asteraceae\n"))
    daisy = Catalogue(survey)["Bellis perennis"]
    assert (daisy.family, daisy.count_unit, daisy.nectar_ug_per_flower_day) == (
        "Asteraceae",
        "capitulum",
        None,
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("species;nectar\nPoppy;1.450\n", "decimal or thousands"),
        ("species,nectar (mg)\nPoppy,1.4\n", "µg"),
    ],
)
def test_a_number_that_could_be_off_by_a_thousand_is_refused(content, cause, write):
    assert cause in run("species", "import", write(content), status=1).stderr


@pytest.mark.parametrize("text", ["3 5", "1,5.3", "3-5", "inf", "51.441.600"])
def test_what_is_no_single_number_is_not_read_as_one(text):
    with pytest.raises(ValueError, match="not a decimal number"):
        TableRow("", {"nectar": text}).number("nectar")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_settings_saved_by_notepad_are_read_and_keep_their_comments(
    encoding, tmp_path, write
):
    path = write(
        TOML.replace("\n", "\r\n").replace("height_m", "Height-m").encode(encoding),
        "survey.toml",
    )
    assert (load_settings(tmp_path).observer, load_settings(tmp_path).height_m) == (
        "Zoë",
        1.7,
    )
    run("rig", "set", "height-m", "1,9", "--data", tmp_path)
    assert (load_settings(tmp_path).height_m, path.read_text("utf-8")[:9]) == (
        1.9,
        "# Rig één",
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("height_m = 1,7", "a decimal a point"),
        ("hieght_m = 2", "not among"),
        ("height_m = -2", "greater than 0"),
        ("height_m = 2\nHeight-m = 3", "sets height_m twice"),
        pytest.param("#" * 20_001, "limit of 0.02 MB", id="long"),
        pytest.param("a" + ".a" * 40 + "=1", "nested", id="deep keys"),
        pytest.param("a=" + "[" * 3000, "nested", id="deep lists"),
    ],
)
def test_a_faulty_setting_names_the_cause(content, cause, tmp_path, write):
    write(content, "survey.toml")
    assert cause in run("rig", "show", "--data", tmp_path, status=1).stderr


def with_sheet(xml):
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(XLSX)) as sound,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as changed,
    ):
        start = '<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>'
        for name in sound.namelist():
            sheet = name.endswith("sheet2.xml")
            changed.writestr(
                name,
                f"{start}{xml}</sheetData></worksheet>" if sheet else sound.read(name),
            )
    return file.getvalue()


PAST_A_LIMIT = {
    "bomb.xlsx": (lambda: with_sheet(" " * 100_000_000), "unpacks to more"),
    "deep.xlsx": (lambda: with_sheet("<a>" * 200), "nested too deeply"),
    "sparse.xlsx": (
        lambda: with_sheet('<row><c r="XFD1"><v>1</v></c></row>' * 700),
        "10,000,000 cells",
    ),
    "cells.csv": (lambda: "plot" + "," * 10_000_001, "10,000,000 cells"),
    "wide.csv": (lambda: "plot" + ",a" * 16_384, "16,384 columns"),
    "long.csv": (lambda: "plot\n" + "1\n" * 200_001, "200,000 rows"),
    "cell.csv": (lambda: "plot\n" + "a" * 32_768, "32,767 characters"),
    "deep.geojson": (lambda: "[" * 100_000, "nested too deeply"),
    "long.geojson": (lambda: json.dumps({"features": [0] * 200_001}), "200,000 rows"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_list_past_a_limit_is_refused_by_name(name, write):
    content, cause = PAST_A_LIMIT[name]
    message = run("plots", "import", write(content(), name), status=1).stderr
    assert name in message and cause in message


PIECES = st.sampled_from(
    [
        b'"',
        b",",
        b";",
        b"\n",
        b"\0",
        b"[",
        b"]",
        b"=",
        b"1e999",
        b"null",
        b"\\ud800",
        b"-",
    ]
)
SPLICES = st.lists(
    st.tuples(st.integers(0, 5000), st.integers(0, 8), PIECES | st.binary(max_size=4)),
    max_size=4,
)


@pytest.mark.parametrize(
    ("name", "sound", "read"),
    [
        ("a.csv", DUTCH.encode(), import_plots),
        ("a.xlsx", XLSX, import_plots),
        ("a.geojson", POINT.encode(), import_plots),
        ("b.csv", SPECIES.encode(), import_species),
        ("survey.toml", TOML.encode(), lambda survey, path: load_settings(path.parent)),
    ],
    ids=["plots", "xlsx", "geojson", "species", "settings"],
)
@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=80,
    suppress_health_check=list(HealthCheck),
)
@given(splices=SPLICES)
def test_a_mangled_file_gives_a_clear_error_never_a_traceback(
    name, sound, read, splices, survey, write
):
    content = bytearray(sound)
    for place, length, piece in splices:
        content[place % len(sound) : place % len(sound) + length] = piece
    try:
        read(survey, write(bytes(content), name))
    except SurveyError as error:
        assert name in str(error)


def test_a_second_column_of_remarks_and_a_row_of_totals_are_passed_over(survey, write):
    assert (
        import_plots(survey, write("plot,comment,notes\n1,checked,wet\n"))[0].notes
        == "wet"
    )
    assert [
        s.name
        for s in import_species(survey, write("species,nectar\nPoppy,2\nTotal,2\n"))
    ] == ["Poppy"]


def test_dutch_species_headings_are_read_and_other_columns_named(
    survey, tmp_path, caplog
):
    (tmp_path / "s.csv").write_text(
        "Soort;Wetenschappelijke naam;Gevoelig;Kleur\ndaisy;Bellis perennis;ja;wit\n"
    )
    (daisy,) = import_species(survey, tmp_path / "s.csv")
    assert (daisy.scientific_name, daisy.sensitive) == ("Bellis perennis", True)
    assert [message.rpartition(": ")[2] for message in caplog.messages] == ["'Kleur'"]


def test_a_mistyped_plot_is_pointed_out_and_leaves_the_list_with_its_frames(tmp_path):
    (tmp_path / "p.csv").write_text("site,plot\nDommel,2\n")
    run("plots", "import", tmp_path / "p.csv")
    photo = write_meadow(tmp_path / "a.jpg", {})
    assert (
        "not on the list"
        in run("capture", "--source", photo, "--site", "dommel", "--plot", "02").stderr
    )
    assert [plot["name"] for plot in lines("plots", "list")] == ["2", "02"]
    run("edit", "move", "last", "--to-plot", "2")
    assert [plot["name"] for plot in lines("plots", "list")] == ["2"]
