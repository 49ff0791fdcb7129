import pytest

from helpers import TINY, run, write_dataset
from survey.records.folder import SurveyFolder


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test touches the user's survey folder or engine cache."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("SURVEY_DATA", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def survey(tmp_path):
    return SurveyFolder(tmp_path / "survey", create=True)


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("dataset"), 30)


@pytest.fixture(scope="session")
def trained(dataset, tmp_path_factory):
    """A run's folder."""
    from survey_trainer.cli import main

    out = tmp_path_factory.mktemp("runs") / "tiny"
    run(
        "fit",
        dataset,
        "-o",
        out,
        *TINY,
        "--crops",
        3200,
        "--credit",
        "Rendered",
        command=main,
    )
    return out


@pytest.fixture(scope="session")
def exported(trained):
    """A model file that is not for trial only."""
    from survey_export.cli import main

    run("onnx", trained, command=main)
    return trained / "model.wfm"
