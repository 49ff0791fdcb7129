import pytest

from survey.records.folder import Survey


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test touches the user's survey folder or engine cache."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("SURVEY_DATA", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def survey(tmp_path):
    return Survey(tmp_path / "survey", create=True)
