import shutil
import subprocess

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


@pytest.fixture
def small_disk(tmp_path):
    """This is a real file system of 20 MB."""
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", disk]
    if (
        not shutil.which("mount")
        or subprocess.run(mount, capture_output=True).returncode
    ):
        pytest.skip("mounting a tmpfs is not permitted here")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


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
