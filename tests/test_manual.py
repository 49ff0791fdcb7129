"""Runs every command in the manual's shell blocks, in order, among files with the names that it uses."""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import click
import openpyxl
import pytest
from PIL import Image

from helpers import lines, run, write_meadow
from survey.cli import main as survey
from survey.records.corrections import Edit
from survey.records.folder import SurveyFolder
from survey_export.cli import main as export
from survey_trainer.cli import main as train

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PROGRAMS = {"survey": survey, "survey-train": train, "survey-export": export}
IN_PLACE_OF = {"/media/STICK": "stick", "0.0.0.0": "127.0.0.1", "cuda": "cpu"}
ADDED = {
    r"fit .*paper": "--weights none --quotas 5 5 5 --epochs 1",
    r"fit (?!.*paper)": "--from {trained} --crop-px 128 --crops 16",
    r"survey serve": "--secure --port 0",
    r"survey serve|hub pair|--collect": "--data hub",
    r"capture .*--serve": "--source demo --data demo --port 0",
    r"doctor": "--source demo --wait 0",
}
"""To be quick, and to need no camera or network."""
LEFT_OUT = r"survey-export tensorrt|survey-train render|runs/starter"
"""The first needs a GPU; the others rebuild the starter model, from data that is not in the repository."""
NEVER_ENDS = r"serve\b(?! true)|--every"


def documented(page):
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
        yield from re.findall(
            r"(?:^|&& )(survey\S* .*)", block.replace("\\\n", ""), re.MULTILINE
        )


def commands(name, command):
    if isinstance(command, click.Group):
        context = click.Context(command)
        for child in command.list_commands(context):
            yield from commands(f"{name} {child}", command.get_command(context, child))
    else:
        yield name, command


COMMANDS = {
    name: command
    for program in PROGRAMS.items()
    for name, command in commands(*program)
}


def test_every_command_has_help_and_is_in_the_manual():
    manual = " ".join(" ".join(page.read_text().split()) for page in PAGES)
    assert [
        name
        for name, command in COMMANDS.items()
        if not command.help or name not in manual
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_names_only_commands_options_and_files_that_exist(page):
    for line in documented(page):
        words = shlex.split(line, comments=True)
        command = COMMANDS.get(" ".join(words[:3])) or COMMANDS[" ".join(words[:2])]
        known = {
            option
            for parameter in command.params
            for option in parameter.opts + parameter.secondary_opts
        }
        assert {
            word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)
        } <= known, line
    for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text()):
        assert (page.parent / target).exists()


@pytest.fixture
def desk(tmp_path, monkeypatch, dataset, exported):
    """A user's folder, and a survey with one reviewed frame."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["a.jpg", "photos/a.jpg", "folder/a.jpg"]):
        write_meadow(Path(name), {"daisy": 3}, seed)
    Image.new("RGB", (4056, 3040)).save("photo.jpg")
    for name in ("labelled-photos", "FOLDER", "ewd"):
        Path(name).symlink_to(dataset)
    Path("stick").mkdir()
    shutil.copy(exported, "new.wfm")
    Path("plots.csv").write_text("site;plot;lat;lon\nDommel;1;51,4;5,4\n")
    workbook = openpyxl.Workbook()
    for row in (["species", "sensitive"], ["daisy", "no"]):
        workbook.active.append(row)
    workbook.save("species.xlsx")
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2026:06:10 12:00:00"
    photo = write_meadow(Path("june.jpg"), {"daisy": 9}, 9, exif=exif)
    (line,) = lines("capture", "--source", photo, "--site", "Dommel", "--plot", "1")
    logged = SurveyFolder(Path.home() / "survey-data")
    Edit(logged, "test").review(logged.existing(line["frame_id"]))


def started(stack, words):
    """Until the page is done. It must come as far as saying where it serves, or that it synced."""
    process = stack.enter_context(
        subprocess.Popen(
            [sys.executable, "-um", *words],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    )
    stack.callback(process.terminate)
    assert any(
        re.search(r"Let a rig in|field screen is at|records sent", line)
        for line in process.stdout
    ), words


@pytest.mark.usefixtures("desk")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(documented(page))],
    ids=lambda page: page.name,
)
def test_the_documented_commands_run(page, trained):
    script, printed = list(documented(page)), ""
    if page.name == "export.md":
        shutil.copytree(trained, "runs/meadow")
    if page.name == "field-guide.md":  # It starts from a paired rig.
        script = [*documented(ROOT / "docs/sync.md")][:3] + script
    with ExitStack() as stack:
        for line in (line for line in script if not re.search(LEFT_OUT, line)):
            words = [
                IN_PLACE_OF.get(word, word) for word in shlex.split(line, comments=True)
            ]
            words = [
                printed if word == "CODE" else word.replace("~", str(Path.home()))
                for word in words
            ]
            line = " ".join(words)
            for pattern, added in ADDED.items():
                words += (
                    added.format(trained=trained).split()
                    if re.search(pattern, line)
                    else []
                )
            if "--every" in words:  # It speaks only when there is something to send.
                run("capture", "--source", "a.jpg")
            if re.search(NEVER_ENDS, line):
                started(stack, words)
            else:
                printed = run(*words[1:], command=PROGRAMS[words[0]]).stdout.strip()
