"""`survey.Survey` keeps the same records as the commands do."""

import math
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path

import pytest
from PIL import Image, ImageFilter

from helpers import MODEL_ID, NOON, lines, log, write_meadow
from survey import NotAssessed, Publication, Survey, SurveyError
from survey.models.file import BUILT_IN, ModelFile, pack
from survey.records.entries import ModelEntry

MANUAL = Path(__file__).parents[2] / "docs/python.md"


@pytest.fixture
def card(tmp_path):
    for seed in range(2):
        write_meadow(tmp_path / f"card/{seed}.jpg", {"daisy": 3 + seed}, seed)
    return tmp_path / "card"


@pytest.fixture
def new_model(tmp_path):
    """The built-in model under another name, and so with another id."""
    built_in = ModelFile.load(BUILT_IN)
    card = built_in.card.model_copy(update={"name": "new", "trial_only": False})
    (tmp_path / "new.wfm").write_bytes(pack(card, built_in.members))
    return tmp_path / "new.wfm"


@pytest.fixture
def opened(survey):
    with Survey.open(survey.folder) as opened:
        yield opened


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.usefixtures("card", "new_model")
def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    pytest.importorskip("pandas")
    monkeypatch.chdir(tmp_path)
    write_meadow(Path("plot.jpg"), {"daisy": 5}, seed=9)
    Path("plots.csv").write_text("site,plot\nDommel,1\nDommel,2\n")
    field_app, _, _ = MANUAL.read_text().partition("\n## Training")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", field_app, re.DOTALL):
        exec(example, names)
    assert names["changes"].recounted == 3
    assert set(names["counts"]["plot"]) == {"1", "2"}
    assert Path("results.xlsx").exists()


def test_added_photos_are_what_the_commands_show(card, tmp_path):
    folder = tmp_path / "new/survey"
    with Survey.open(folder) as opened:
        results = opened.add_photos(card, site="Dommel", plot=1, observer="Ada")
        frames = opened.frames()
        (visit,) = opened.visits(plot=1)
    assert frames == lines("frames", "--data", folder)
    assert list(frames[0]) == frames.columns
    assert [(frame["plot"], frame["observer"]) for frame in frames] == [
        ("1", "Ada")
    ] * 2
    assert [result.counts for result in results] == [
        line["counts"] for line in lines("count", card)
    ]
    assert visit["fcus"] == sum(len(result.detections) for result in results) > 0


def test_adding_again_from_another_thread_logs_nothing_new(opened, card):
    first = opened.add_photos(card)
    with ThreadPoolExecutor() as pool:
        again = pool.submit(opened.add_photos, card).result()
    assert [result.counts for result in again] == [result.counts for result in first]
    assert opened.status().frames == 2


def test_photos_that_do_not_reach_the_totals_give_a_warning(opened, card):
    with Image.open(card / "0.jpg") as image:
        image.filter(ImageFilter.GaussianBlur(8)).save(card / "2.jpg")
    (card / "3.jpg").write_text("not a photo")
    with pytest.warns(UserWarning) as warned:
        results = opened.add_photos(card)
    blurred, unreadable = (str(warning.message) for warning in warned)
    assert "2.jpg: left out of the totals: blurred" in blurred
    assert "3.jpg: not added: not a JPEG" in unreadable
    with pytest.raises(NotAssessed):
        results[3].draw()
    assert opened.visits()[0]["frames"] == 2


def test_a_missing_file_or_an_empty_list_adds_nothing(opened, card):
    with pytest.raises(FileNotFoundError):
        opened.add_photos([card, card / "missing.jpg"])
    assert opened.add_photos([]) == []
    assert opened.status().frames == 0


def test_recount_installs_a_model_and_counts_each_photo_once(opened, card, new_model):
    opened.add_photos(card)
    assert opened.recount().recounted == 0
    assert opened.recount(new_model).recounted == 2
    assert opened.status().model == "new"
    assert opened.recount().recounted == 0


def test_counts_tell_zero_from_not_counted(survey, opened):
    species = ("daisy", "rose")
    survey.add(ModelEntry(id=MODEL_ID, name="m", species=species, trial_only=False))
    log(survey, b"a", {"daisy": 3}, area_m2=0.5)
    log(survey, b"b", None, plot="2")
    assert [
        (row["plot"], row["species"], row["fcus"], row["fcus_per_m2"])
        for row in opened.counts()
    ] == [("1", "daisy", 3, 6), ("1", "rose", 0, 0)]
    assert [visit["fcus"] for visit in opened.visits()] == [3, None]


def test_days_are_inclusive_and_may_be_text_dates_or_times(survey, opened):
    for day in range(3):
        log(survey, bytes([day]), {"daisy": 1}, taken=NOON + timedelta(days=day))
    assert len(opened.frames(since="2026-06-02")) == 2
    assert len(opened.frames(until=date(2026, 6, 2))) == 2
    assert len(opened.frames(since=NOON, until=NOON)) == 1
    with pytest.raises(ValueError, match="after"):
        opened.frames(since="2026-06-02", until="2026-06-01")


def test_an_empty_survey_gives_empty_tables_with_their_columns(opened):
    pytest.importorskip("pandas")
    for table in (opened.frames(), opened.visits(), opened.counts()):
        assert table.to_pandas()["plot"].empty


def test_a_table_in_a_notebook_shows_names_as_text(survey, opened):
    log(survey, b"a", {"daisy": 1}, site="<b>Dommel")
    assert "<td>&lt;b&gt;Dommel</td>" in opened.frames()._repr_html_()


def test_a_report_never_replaces_the_surveys_own_files(opened):
    with pytest.raises(SurveyError, match="belongs to the survey"):
        opened.report(opened.folder / "survey.db", format="csv")


def test_a_missing_survey_is_not_made_if_that_is_not_wanted(tmp_path):
    with pytest.raises(SurveyError, match="not a survey folder"):
        Survey.open(tmp_path / "typo", create=False)
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("site", "Caf\udce9"),
        ("observer", "Ren\udce9"),
        ("habitat", "pr\udce9"),
        ("notes", "\udce9"),
        ("notes", None),
        ("plot", math.nan),
    ],
)
def test_bad_text_is_refused_before_a_photo_is_stored(
    opened, tmp_path, argument, value
):
    photo = tmp_path / "plot.jpg"
    Image.new("RGB", (200, 200)).save(photo)
    with pytest.raises((ValueError, TypeError), match=f"^{argument} is "):
        opened.add_photos(photo, **{argument: value})
    assert not list(opened.folder.glob("photos/*/*"))


def test_a_plot_number_that_pandas_made_a_float_is_the_same_plot(survey, opened):
    log(survey, b"a photo", plot="1")
    assert len(opened.frames(plot=1.0)) == 1


def test_a_publication_is_refused_for_a_format_that_is_not_blurred(opened, tmp_path):
    with pytest.raises(ValueError, match="never blurred"):
        opened.report(tmp_path / "plots.geojson", publication=Publication())
    assert not (tmp_path / "plots.geojson").exists()
