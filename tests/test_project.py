"""Rules about the project as a whole."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FORBIDDEN = {
    "device": r"torch|torchvision|onnx$|scipy|survey_trainer|survey_export",
    "trainer": r"survey_export",
    "device/survey/counting": r"survey\.(?!counting|errors|names)",
    "device/survey/models": r"survey\.(records|rig|sync|reports|web|cli)",
    "device/survey/records": r"survey\.(rig|sync|reports|web|cli)",
}


@pytest.mark.parametrize("folder", FORBIDDEN)
def test_imports_run_one_way(folder):
    imported = set()
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported |= (
                    {node.module}
                    if isinstance(node, ast.ImportFrom)
                    else {name.name for name in node.names}
                )
    assert imported
    assert [name for name in imported if re.match(FORBIDDEN[folder], name)] == []
