"""What a release stored must open, whole, in every later one. Never remake a fixture: add one per format."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from helpers import lines, run
from survey.models.card import FORMAT_VERSION
from survey.models.file import ModelFile, pack
from survey.records.database import SCHEMA_VERSION, Database
from survey.records.entries import KINDS
from survey.sync.protocol import Parcel
from survey_trainer.cli import main as train

STORED = sorted(Path(__file__).parents[1].glob("fixtures/stored-*.zip"))


@pytest.fixture(params=STORED, ids=lambda path: path.name)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "stored")
    return tmp_path / "stored"


def model_in(stored):
    (model,) = stored.glob("data/models/*.wfm")
    return model


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_latest_fixture_is_of_todays_formats_and_holds_every_kind_of_record(
    tmp_path,
):
    shutil.unpack_archive(STORED[-1], latest := tmp_path / "latest")
    with closing(sqlite3.connect(latest / "data/survey.db")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (SCHEMA_VERSION,)
        assert {kind for (kind,) in db.execute("SELECT kind FROM journal")} == set(
            KINDS
        )
    assert ModelFile.load(model_in(latest)).card.format_version == FORMAT_VERSION


def test_a_stored_survey_gives_the_same_report_also_when_derived_afresh(stored):
    data, expected = (
        ("--data", stored / "data"),
        (stored / "report.csv").read_text("utf-8-sig").splitlines(),
    )
    assert (
        run("report", "--format", "csv", *data).stdout.lstrip("\ufeff").splitlines()
        == expected
    )
    assert lines("check", "--rebuild", *data)[0]["verified"] == len(
        list(stored.glob("data/photos/*/*"))
    )
    assert (
        run("report", "--format", "csv", *data).stdout.lstrip("\ufeff").splitlines()
        == expected
    )
    assert "fixture-rig" in run("rig", "show", *data).stdout


def test_an_upgrade_that_is_cut_short_is_taken_up_again(tmp_path, monkeypatch):
    shutil.unpack_archive(STORED[0], tmp_path)
    path = tmp_path / "data/survey.db"

    def read(sql):
        with closing(sqlite3.connect(path)) as db:
            return db.execute(sql).fetchall()

    def power_cut(db):
        raise KeyboardInterrupt

    journal = read("SELECT * FROM journal")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("survey.records.derived.upgrade", power_cut)
        Database(path)
    assert read("PRAGMA user_version") == [(1,)]

    assert lines("status", "--data", path.parent)[0]["frames"] == 3
    assert read("PRAGMA user_version") == [(SCHEMA_VERSION,)]
    assert read("SELECT * FROM journal") == journal


def test_rows_that_the_first_release_left_on_a_stick_are_read():
    assert Parcel.unpack(Parcel(version=1).packed()).version == 1
    assert Parcel().version > 1


def test_a_stored_model_counts_as_it_did(stored):
    results = lines("count", stored / "data/photos", "--model", model_in(stored))
    assert [line["counts"] for line in results] == [
        {"daisy": 3, "dandelion": 2, "rose": 1}
    ] * 3


def test_a_stored_checkpoint_still_finds_its_flowers(stored, dataset):
    (scores,) = lines(
        "evaluate", dataset, "--model", stored / "checkpoint.safetensors", command=train
    )
    assert scores["ap50"] > 0.95


@pytest.mark.parametrize(
    "command",
    [
        ["status"],
        ["check", "--rebuild"],
        ["report"],
        ["capture", "--source", "demo"],
        ["sync", "."],
        ["rig", "set", "name", "x"],
    ],
    ids=lambda command: command[0],
)
def test_a_folder_from_a_newer_release_is_refused_untouched(
    stored, command, monkeypatch
):
    monkeypatch.chdir(stored)
    with closing(sqlite3.connect("data/survey.db")) as db:
        db.execute(f"PRAGMA user_version = {SCHEMA_VERSION + 1}")
    before = contents(stored)
    assert "newer release" in run(*command, "--data", "data", status=1).stderr
    assert contents(stored) == before


def test_a_model_from_a_newer_release_is_not_installed(stored):
    model = ModelFile.load(model_in(stored))
    (stored / "new.wfm").write_bytes(
        pack(model.card.model_copy(update={"format_version": 99}), model.members)
    )
    before = contents(stored)
    refusal = run(
        "model", "install", stored / "new.wfm", "--data", stored / "data", status=1
    ).stderr
    assert "new.wfm was made by a newer release" in refusal
    assert contents(stored) == before
