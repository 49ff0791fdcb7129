"""These tests run the commands in the manual's shell blocks, page by page and in order.

They run in a folder that has files with the names that the manual uses.
"""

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
from PIL import ExifTags, Image

from helpers import lines, run, write_meadow
from survey.cli import main as survey
from survey.records.corrections import Edit
from survey.records.folder import SurveyFolder
from survey_export.cli import main as export
from survey_trainer.cli import main as train

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PROGRAMS = {"survey": survey, "survey-train": train, "survey-export": export}
REPLACED_WORDS = {"/media/STICK": "stick", "0.0.0.0": "127.0.0.1", "cuda": "cpu"}
ADDED_OPTIONS = {
    r"fit .*paper": "--weights none --quotas 5 5 5 --epochs 1",
    r"fit (?!.*paper)": "--from {trained} --crop-px 128 --crops 16",
    r"survey serve": "--secure --port 0",
    r"survey serve|hub pair|--collect": "--data hub",
    r"capture .*--serve": "--source demo --data demo --port 0",
    r"doctor": "--source demo --wait 0",
}
"""A line that matches a pattern gets its options, to be quick and need no hardware."""
SKIPPED_LINES = r"survey-export tensorrt|survey-train render|runs/finder"
"""The first needs a GPU. The others rebuild the built-in model, from data that is not
in the repository."""
ENDLESS_LINES = r"serve\b(?! true)|--every"


def documented_lines(page):
    """Return the lines in a page's shell blocks that run one of our programs."""
    found = []
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
        unwrapped = block.replace("\\\n", "")
        found += re.findall(r"(?:^|&& )(survey\S* .*)", unwrapped, re.MULTILINE)
    return found


def commands_by_name(members, prefix=""):
    """Return the commands in and under `members`, by the words that run them."""
    found = {}
    for name, command in members.items():
        if isinstance(command, click.Group):
            context = click.Context(command)
            children = {
                child: command.get_command(context, child)
                for child in command.list_commands(context)
            }
            found |= commands_by_name(children, f"{prefix}{name} ")
        else:
            found[prefix + name] = command
    return found


COMMANDS = commands_by_name(PROGRAMS)


def test_every_command_has_help_and_is_in_the_manual():
    text = " ".join(page.read_text() for page in PAGES)
    unwrapped = " ".join(text.split())
    without_help = [name for name, command in COMMANDS.items() if not command.help]
    undocumented = [name for name in COMMANDS if name not in unwrapped]
    assert without_help == []
    assert undocumented == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_names_only_commands_options_and_files_that_exist(page):
    for line in documented_lines(page):
        words = shlex.split(line, comments=True)
        command = COMMANDS.get(" ".join(words[:3])) or COMMANDS[" ".join(words[:2])]
        known = set()
        for parameter in command.params:
            known.update(parameter.opts, parameter.secondary_opts)
        used = {word.partition("=")[0] for word in words if re.match("--?[a-z]", word)}
        assert used <= known, line
    for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text()):
        assert (page.parent / target).exists()


@pytest.fixture
def users_folder(tmp_path, monkeypatch, dataset, exported):
    """Make the files that the manual names, and a survey with one reviewed frame."""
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
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = (
        "2026:06:10 12:00:00"
    )
    photo = write_meadow(Path("june.jpg"), {"daisy": 9}, 9, exif=exif)
    (line,) = lines("capture", "--source", photo, "--site", "Dommel", "--plot", "1")
    logged = SurveyFolder(Path.home() / "survey-data")
    Edit(logged, "test").review(logged.existing(line["frame_id"]))


def start_in_background(stack, words):
    """Start a command that never ends, and keep it running until `stack` closes.

    It must get as far as saying where it serves, or that it has synced.
    """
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


def words_to_run(line, last_output, trained):
    """Adapt a documented line to this machine, and split it into words."""
    words = []
    for word in shlex.split(line, comments=True):
        if word == "CODE":  # The reader pastes what the previous command printed.
            words.append(last_output)
        else:
            words.append(REPLACED_WORDS.get(word, word).replace("~", str(Path.home())))
    adapted = " ".join(words)
    for pattern, options in ADDED_OPTIONS.items():
        if re.search(pattern, adapted):
            words += options.format(trained=trained).split()
    return words


@pytest.mark.usefixtures("users_folder")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if documented_lines(page)],
    ids=lambda page: page.name,
)
def test_the_documented_commands_run(page, trained):
    script = documented_lines(page)
    if page.name == "export.md":
        shutil.copytree(trained, "runs/meadow")
    if page.name == "field-guide.md":  # It starts from a paired rig.
        pairing = documented_lines(ROOT / "docs/sync.md")[:3]
        script = pairing + script
    last_output = ""
    with ExitStack() as stack:
        for line in script:
            if re.search(SKIPPED_LINES, line):
                continue
            words = words_to_run(line, last_output, trained)
            if "--every" in words:  # It prints only when there is something to send.
                run("capture", "--source", "a.jpg")
            if re.search(ENDLESS_LINES, " ".join(shlex.split(line, comments=True))):
                start_in_background(stack, words)
            else:
                program, *arguments = words
                result = run(*arguments, command=PROGRAMS[program])
                last_output = result.stdout.strip()
