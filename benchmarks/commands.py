"""This script times the commands that the other scripts leave out, at two sizes.

    python benchmarks/commands.py [--frames 10000 100000] [--keep FOLDER]

Each time is one run of the whole command. The surveys are `big_survey.py`'s, which have
no photo files. The imported lists have a row for every ten frames.
"""

import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from big_survey import compare_sizes

from survey.records.folder import SurveyFolder
from survey.records.status import read_status

COMMANDS = [
    "frames",
    "frames --json",
    "report",
    "model show",
    "doctor --source demo --wait 0",
    "edit move --site 'Meadow 01' --to-plot 7",
    "edit log",
    "edit undo",
    "check",
    "check --rebuild",
    "backup copy",
    "free",
    "sync stick",
    "sync --collect stick",
    "plots import plots.csv",
    "plots list",
    "species import species.csv",
    "species list",
]


def measure(source: Path, scratch: Path) -> dict[str, float]:
    shutil.copytree(source, scratch / "rig")
    (scratch / "stick").mkdir()
    rows = range(read_status(SurveyFolder(source).db).frames // 10)
    (scratch / "plots.csv").write_text(
        "site,plot,lat,lon\n" + "".join(f"S{n // 50},{n},51.4,5.4\n" for n in rows)
    )
    (scratch / "species.csv").write_text(
        "species,nectar\n" + "".join(f"Planta {n},{n}\n" for n in rows)
    )
    seconds = {}
    for command in COMMANDS:
        words = shlex.split(command)
        words += ["--data", "hub" if "--collect" in words else "rig"]
        start = time.perf_counter()
        finished = subprocess.run(
            [sys.executable, "-m", "survey", *words],
            cwd=scratch,
            capture_output=True,
            text=True,
        )
        seconds[f"`{command}`"] = time.perf_counter() - start
        # `doctor` rightly fails on a machine that is not a rig.
        if finished.returncode and "doctor" not in words:
            sys.exit(f"survey {command}: {finished.stderr}")
    return seconds


if __name__ == "__main__":
    compare_sizes(measure, __doc__)
