"""Rules about the project as a whole."""

import ast
import re
import shlex
from pathlib import Path

import click
import pytest

from survey.cli import main as survey
from survey_export.cli import main as export
from survey_trainer.cli import main as train

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PROGRAMS = {"survey": survey, "survey-train": train, "survey-export": export}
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
                imported |= {node.module} if isinstance(node, ast.ImportFrom) else {name.name for name in node.names}
    assert imported
    assert [name for name in imported if re.match(FORBIDDEN[folder], name)] == []


def commands(name, command):
    if isinstance(command, click.Group):
        for child, subcommand in command.commands.items():
            yield from commands(f"{name} {child}", subcommand)
    else:
        yield name, command


COMMANDS = {name: command for program in PROGRAMS.items() for name, command in commands(*program)}


def test_every_command_has_help_and_is_in_the_manual():
    manual = " ".join(" ".join(page.read_text().split()) for page in PAGES)
    assert [name for name, command in COMMANDS.items() if not command.help or name not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_names_only_commands_options_and_files_that_exist(page):
    text = page.read_text()
    for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
        for line in re.findall(r"(?:^|&& )(survey\S* .*)", block.replace("\\\n", ""), re.MULTILINE):
            words = shlex.split(line, comments=True)
            command = COMMANDS.get(" ".join(words[:3])) or COMMANDS[" ".join(words[:2])]
            known = {option for parameter in command.params for option in parameter.opts + parameter.secondary_opts}
            assert {word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)} <= known, line
    for target in re.findall(r"\]\(([\w./-]+)[#)]", text):
        assert (page.parent / target).exists()
