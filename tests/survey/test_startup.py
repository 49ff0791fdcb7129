"""What is quick to start stays quick, because it imports no large library."""

import subprocess
import sys

import pytest

from helpers import run

LARGE_LIBRARIES = {"numpy", "PIL", "pydantic", "rich", "onnxruntime", "pandas"}


def modules_imported_by(code):
    code += "\nimport sys; print(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True
    )
    return set(done.stderr.split())


def test_importing_the_package_imports_nothing_large():
    assert not modules_imported_by("import survey") & {"click", *LARGE_LIBRARIES}


@pytest.mark.parametrize("word", ["status", "--help"])
def test_status_and_help_import_nothing_large(word, survey, monkeypatch):
    monkeypatch.setenv("SURVEY_DATA", str(survey.folder))
    code = f"from survey.cli import main; main([{word!r}], standalone_mode=False)"
    assert not modules_imported_by(code) & LARGE_LIBRARIES


def test_help_lists_the_commands_without_loading_them():
    words = [line.split() for line in run("--help").stdout.splitlines()]
    assert ["frames", "List", "the", "logged", "frames."] in words
