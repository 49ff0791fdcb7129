"""The commands that need no torch do not import it. A rig does not even have it."""

import subprocess
import sys

import pytest


def modules_imported_by(package, *words):
    """Run a package's command in a new process, and return what that imported."""
    code = (
        f"import sys; from {package}.cli import main; "
        "main(sys.argv[1:], standalone_mode=False); "
        "print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, *words], check=True, capture_output=True, text=True
    )
    return set(done.stderr.split())


@pytest.mark.parametrize("package", ["survey_trainer", "survey_export"])
def test_help_imports_nothing_large(package):
    assert not modules_imported_by(package, "--help") & {"torch", "numpy"}


def test_an_audit_does_not_import_torch(dataset):
    modules = modules_imported_by("survey_trainer", "audit", dataset, "--json")
    assert "torch" not in modules


def test_the_tensorrt_command_loads_no_training_library():
    modules = modules_imported_by("survey_export", "tensorrt", "--help")
    assert "survey_export.engines" in modules
    assert not modules & {"torch", "onnx", "scipy", "faster_coco_eval"}
