import configparser
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import run
from survey.rig.settings import RigSettings

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
SCRIPTS = [*sorted(DEPLOY.rglob("*.sh")), ROOT / ".ci/run"]
UNITS = sorted(
    path
    for kind in ("service", "timer", "socket", "path")
    for path in DEPLOY.rglob(f"*.{kind}")
)


def needs(tool):
    return pytest.mark.skipif(not shutil.which(tool), reason=f"{tool} is not installed")


@needs("shellcheck")
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_script_is_executable_and_passes_shellcheck(script):
    done = subprocess.run(["shellcheck", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert os.access(script, os.X_OK)


@needs("systemd-analyze")
@pytest.mark.parametrize("unit", UNITS, ids=lambda path: path.name)
def test_systemd_finds_no_fault_in_unit(unit, tmp_path):
    for each in UNITS:  # It checks that the program exists.
        (tmp_path / each.name).write_text(
            each.read_text().replace("/opt/wildflower-survey", sys.prefix)
        )
    done = subprocess.run(
        ["systemd-analyze", "verify", tmp_path / unit.name],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert unit.name not in done.stderr  # A misspelt key is only a warning.


def test_capture_starts_at_boot_unprivileged_and_always_restarts():
    unit = configparser.ConfigParser()
    unit.read(DEPLOY / "survey-capture.service")
    assert (unit["Service"]["User"], unit["Service"]["Restart"]) == ("survey", "always")
    assert unit["Unit"]["StartLimitIntervalSec"] == "0"
    assert unit["Install"]["WantedBy"] == "multi-user.target"
    assert (
        re.search(r"SURVEY_DATA=\S+", unit["Service"]["Environment"])[0]
        in (DEPLOY / "survey.sh").read_text()
    )


@pytest.mark.parametrize(
    ("name", "value", "is_trigger"),
    [
        ("height_m", 2, False),
        ("button_pin", 7, True),
        ("interval_s", 0.5, True),
        ("mavlink", "/dev/ttyTHS1", True),
    ],
)
def test_installer_tells_whether_the_rig_has_a_trigger(
    tmp_path, name, value, is_trigger
):
    pattern = re.search(
        r"grep -Eq '(.*)' <<<", (DEPLOY / "install-common.sh").read_text()
    )[1]
    run("rig", "set", name, value, "--data", tmp_path / "rig")
    assert (
        bool(re.search(pattern, run("rig", "show", "--data", tmp_path / "rig").stdout))
        == is_trigger
    )


@pytest.mark.parametrize(
    ("major", "revision", "installers"),
    [
        (35, "3.1", []),
        (36, "3.0", []),
        (36, "4.3", ["6"]),
        (36, "5.0", ["6"]),
        (38, "4.0", ["7"]),
        (39, "2.0", ["7"]),
    ],
)
def test_a_jetson_release_has_an_installer_only_with_tensorrt_10_3_or_later(
    major, revision, installers
):
    def accepts(jetpack):
        pattern = re.search(
            r"grep -qs '(.*)' /etc",
            (DEPLOY / f"install-jetpack{jetpack}.sh").read_text(),
        )[1]
        release = f"# R{major} (release), REVISION: {revision}, GCID: 38968081, BOARD: generic, EABI: aarch64\n"
        return (
            subprocess.run(["grep", "-q", pattern], input=release, text=True).returncode
            == 0
        )

    assert list(filter(accepts, "67")) == installers


def test_every_setting_is_documented():
    page = (ROOT / "docs/rigs.md").read_text()
    assert [
        name for name in RigSettings.model_fields if f"| `{name}` |" not in page
    ] == []
