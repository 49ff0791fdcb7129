"""Plot lists and species tables from several copies add up, detail by detail."""

import json

import pytest

from helpers import exchange
from survey.importing.plots import import_plots
from survey.importing.species import Catalogue, import_species
from survey.records.entries import Species
from survey.records.folder import SurveyFolder
from survey.records.journal import JournalRow
from survey.records.plot_list import in_order


@pytest.fixture
def rig(tmp_path):
    return SurveyFolder(tmp_path / "rig", create=True)


def give(survey, text):
    path = survey.folder.parent / "list.csv"
    path.write_text(text)
    (import_plots if text.startswith("plot") else import_species)(survey, path)


def released_row(clock, **fields):
    body = json.dumps({"name": "Orchid", **fields})
    return JournalRow(f"{clock:016x}", 1, clock, "species", "species orchid", body)


def test_a_common_name_from_a_rig_keeps_the_hubs_sensitive_mark(survey, rig):
    give(rig, "species,common name\nA,a\nB,b\nOrchid,marsh orchid\n")
    give(survey, "species,sensitive\nOrchid,yes\n")
    exchange(survey, rig)
    for copy in (survey, rig):
        assert Catalogue(copy)["Orchid"] == Species(
            name="Orchid", common_name="marsh orchid", sensitive=True
        )


@pytest.mark.parametrize("later", ["yes", "no"])
def test_where_copies_disagree_sensitive_wins_until_one_has_seen_both(
    survey, rig, later
):
    earlier = "no" if later == "yes" else "yes"
    give(survey, f"species,sensitive\nOrchid,{earlier}\n")
    give(rig, f"species,sensitive\nA,no\nOrchid,{later}\n")
    exchange(survey, rig)
    assert Catalogue(rig)["Orchid"].sensitive
    give(survey, "species,sensitive\nOrchid,no\n")
    exchange(survey, rig)
    assert Catalogue(rig)["Orchid"].sensitive is False


def test_a_repeated_sensitive_mark_outweighs_one_lifted_elsewhere(survey, rig):
    give(survey, "species,sensitive\nOrchid,yes\n")
    exchange(survey, rig)
    give(rig, "species,sensitive\nOrchid,no\n")
    give(survey, "species,sensitive\nOrchid,yes\n")
    exchange(survey, rig)
    assert Catalogue(rig)["Orchid"].sensitive


def test_an_unchanged_cell_does_not_revert_another_copys_change(survey, rig):
    give(survey, "plot,lat,lon,habitat\n1,51,5,fen\n")
    exchange(survey, rig)
    give(survey, "plot,lat,lon\n1,52,6\n")
    give(rig, "species,family\nA,a\nB,b\n")
    give(rig, "plot,lat,lon,habitat\n1,51,5,verge\n")
    exchange(survey, rig)
    (plot,) = in_order(survey)
    assert (plot.latitude, plot.longitude, plot.habitat) == (52, 6, "verge")
    assert in_order(rig) == [plot]


def test_blank_cells_erase_nothing(survey):
    give(survey, "plot,lat,lon,habitat\n1,0,5,fen\n")
    give(survey, "plot,lat,lon,habitat,notes\n1,,,,wet\n")
    (plot,) = in_order(survey)
    assert (plot.latitude, plot.habitat, plot.notes) == (0, "fen", "wet")
    give(survey, "species,nectar,sensitive\nOrchid,0,yes\n")
    give(survey, "species,nectar,sensitive\nOrchid,NA,\n")
    orchid = Catalogue(survey)["Orchid"]
    assert (orchid.nectar_ug_per_flower_day, orchid.sensitive) == (0, True)


def test_rows_of_format_1_merge_too_and_never_lift_a_sensitive_mark(survey):
    survey.receive(
        [
            released_row(1, sensitive=True, family="a"),
            released_row(2, common_name="orchid", family="b"),
            released_row(3, sensitive=False),
        ]
    )
    assert Catalogue(survey)["Orchid"] == Species(
        name="Orchid", common_name="orchid", family="b", sensitive=True
    )
    give(survey, "species,sensitive\nOrchid,no\n")
    assert Catalogue(survey)["Orchid"].sensitive is False
