"""A list is read whole and as it was meant, or it is refused."""

import openpyxl
import pytest

from survey.errors import SurveyError
from survey.importing.plots import import_plots
from survey.importing.species import import_species
from survey.records.entries import Site
from survey.records.plot_list import mark_site


@pytest.fixture
def workbook(tmp_path):
    def save(hidden=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            if title in hidden:
                sheet.sheet_state = "hidden"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "list.xlsx")
        return tmp_path / "list.xlsx"

    return save


@pytest.fixture
def text_file(tmp_path):
    def save(text):
        (tmp_path / "list.csv").write_text(text, "utf-8")
        return tmp_path / "list.csv"

    return save


def test_every_sheet_of_plots_is_read_and_the_others_are_named(
    survey, workbook, caplog
):
    path = workbook(
        Legend=[["plot", "its number"], ["site", "its reserve"]],
        Dike=[["site", "plot", "lat", "lon"], ["Dike", 1, 52.1, 5.1]],
        Fen=[["Plots of 2026"], ["Plot", "Site"], [1, "Fen"], [2, "Fen"]],
        Old=[["site", "plot"], ["Fen", 9]],
        hidden=["Old"],
    )
    plots = [(p.site, p.name, p.latitude) for p in import_plots(survey, path)]
    assert plots == [("Dike", "1", 52.1), ("Fen", "1", None), ("Fen", "2", None)]
    assert "not read: 'Legend', 'Old'" in caplog.text


def test_sheets_without_a_site_column_are_sites(survey, workbook):
    path = workbook(Dike=[["plot"], [1]], Fen=[["plot", "notes"], [1, "wet"]])
    assert [plot.site for plot in import_plots(survey, path)] == ["Dike", "Fen"]


def test_a_sheet_is_no_site_if_another_has_a_site_column(survey, workbook):
    path = workbook(
        Plots=[["site", "plot"], ["Fen", 1]], Visits=[["plot", "notes"], [1, "wet"]]
    )
    with pytest.raises(SurveyError, match="sheet 'Visits' row 2: it has no site"):
        import_plots(survey, path)


def test_a_faulty_row_is_named_with_its_sheet(survey, workbook):
    header = ["plot", "lat", "lon"]
    path = workbook(Dike=[header, [1, 52, 5]], Fen=[header, [1, 520, 5]])
    with pytest.raises(SurveyError, match="sheet 'Fen' row 2: latitude"):
        import_plots(survey, path)


def test_a_species_that_is_sensitive_on_a_later_sheet_is_sensitive(survey, workbook):
    path = workbook(
        Facts=[["species", "family", "nectar"], ["Orchid", "Orchidaceae", 0]],
        Protected=[["species", "sensitive"], ["Orchid", "yes"]],
    )
    (orchid,) = import_species(survey, path)
    assert (orchid.nectar_ug_per_flower_day, orchid.sensitive) == (0, True)


@pytest.mark.parametrize(
    "unit", ["capitulum", "fcu", "plant", "m²", "hour", "week", "100"]
)
def test_nectar_per_anything_but_a_flower_and_a_day_is_refused(survey, text_file, unit):
    path = text_file(f"species,nectar (ug per {unit})\nKnapweed,900\n")
    with pytest.raises(SurveyError, match=f"says '{unit}'"):
        import_species(survey, path)


@pytest.mark.parametrize(
    "heading",
    [
        "nectar (µg sugar per flower per day)",
        "Nectar [μg/flower/24 h]",
        "nectar (µg flower⁻¹ d⁻¹)",
        "nectarPerFlower",
        "Nektar (µg Zucker pro Blüte)",
    ],
)
def test_the_right_unit_of_nectar_may_be_spelled_out(survey, text_file, heading):
    (knapweed,) = import_species(survey, text_file(f"species,{heading}\nKnapweed,9\n"))
    assert knapweed.nectar_ug_per_flower_day == 9


@pytest.mark.parametrize(
    "text",
    [
        "```csv\nspecies,nectar\nKnapweed,9\n```\n",
        "Here it is:\n```\nspecies,nectar\nKnapweed,9\n```\nAsk, if you need more\n",
        "| species | nectar |\n|:---|---:|\n| Knapweed | 9 |\n",
        "species,nectar\nKnapweed,9\nSource: our own counts\n# checked in May\n",
        "species,nectar\nKnapweed,9\nMean,9\n",
        "species,nectar\nKnapweed,9\nSPECIES,NECTAR\n",
    ],
)
def test_what_surrounds_a_table_does_not_become_a_species(survey, text_file, text):
    (knapweed,) = import_species(survey, text_file(text))
    assert (knapweed.name, knapweed.nectar_ug_per_flower_day) == ("Knapweed", 9)


@pytest.mark.parametrize("name", ["#REF!", "#N/A", "-"])
def test_a_cell_without_a_name_does_not_become_a_species(survey, text_file, name):
    with pytest.raises(SurveyError, match="row 2"):
        import_species(survey, text_file(f"species,nectar\n{name},9\n"))


def site_marks(survey):
    return {site.name: site.sensitive for site in survey.journal.latest(Site).values()}


def test_a_yes_in_a_plot_list_marks_the_site_and_a_no_clears_nothing(survey, text_file):
    rows = "Fen,1,no\nFen,2,yes\nFen,3,\nDike,1,no\nHeath,1,?\n"
    import_plots(survey, text_file(f"site,plot,sensitive\n{rows}"))
    assert site_marks(survey) == {"Fen": True, "Dike": None, "Heath": None}
    mark_site(survey, "Dike", sensitive=False)
    import_plots(survey, text_file("site,plot,Gevoelig\nFen,2,nee\nDIKE,1,ja\n"))
    assert site_marks(survey) == {"Fen": True, "Dike": True, "Heath": None}


def test_a_sensitive_feature_marks_its_site(survey, tmp_path):
    path = tmp_path / "plots.geojson"
    path.write_text('{"geometry": null, "properties": {"plot": 1, "sensitive": true}}')
    import_plots(survey, path, "Fen")
    assert site_marks(survey) == {"Fen": True}


def test_an_unclear_mark_in_a_plot_list_is_refused(survey, text_file):
    with pytest.raises(SurveyError, match="row 2: sensitive is 'orchids'"):
        import_plots(survey, text_file("site,plot,sensitive\nFen,1,orchids\n"))
    assert site_marks(survey) == {}


@pytest.mark.parametrize(
    ("headings", "cells", "unit"),
    [
        ("nectar per capitulum", "900", "capitulum"),
        ("Nectar/FCU", "900", "fcu"),
        ("mean_nectar_mg", "0.9", "mg"),
        ("nectar,nectar unit", "900,µg per capitulum", "capitulum"),
        ("nectar,Nectar units", "0.9,mg/flower/day", "mg"),
        ("nectar,unit", "0.9,mg/flower", "mg"),
    ],
)
def test_another_unit_of_nectar_is_refused_wherever_it_is_written(
    survey, text_file, headings, cells, unit
):
    with pytest.raises(SurveyError, match=f"says '{unit}'"):
        import_species(survey, text_file(f"species,{headings}\nKnapweed,{cells}\n"))


@pytest.mark.parametrize(
    ("headings", "cells", "nectar"),
    [
        ("nectar per flower per day", "9", 9),
        ("nectar,nectar unit", "9,µg/flower/day", 9),
        ("nectar,nectar unit", "9,", 9),
        ("nectar,nectar unit", ",mg", None),
        ("nectar,unit", "9,capitulum", 9),
        ("nectar per capitulum,nectar per flower", "900,9", 9),
        ("nectar source", "Baude 2016", None),
    ],
)
def test_other_columns_about_nectar_do_not_spoil_a_table(
    survey, text_file, headings, cells, nectar
):
    path = text_file(f"species,{headings}\nKnapweed,{cells}\n")
    (knapweed,) = import_species(survey, path)
    assert knapweed.nectar_ug_per_flower_day == nectar
