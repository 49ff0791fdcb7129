"""Kills `survey capture` at random moments while it writes frames, and checks that nothing is lost or doubled.

    python benchmarks/kills.py [--kills 200]

Each capture is a fork of this process, so that no kill has to wait for Python's imports.
"""

import io
import os
import random
import re
import signal
import tempfile
import time
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path

import click
import numpy as np
import onnxruntime  # noqa: F401
from PIL import Image

import survey.cli.capture  # noqa: F401
from survey.cli import main as survey_command
from survey.demo.meadow import render, scatter
from survey.records.checking import check_photos, database_problems
from survey.records.entries import Count, Frame
from survey.records.folder import SurveyFolder, sha256

SIZE = (320, 256)
OFFERED = 12
ACKNOWLEDGED = re.compile(
    r"^(.+\.jpg): (?:saved|retake).* \(frame \w{12}\)$", re.MULTILINE
)


def capture(
    inbox: Path, data: Path, rng: random.Random | None
) -> tuple[list[Path], int]:
    """The photos acknowledged, and the exit status. With `rng`, it is killed a few frames in."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            os.dup2(writer, 1)
            os.dup2(writer, 2)
            survey_command(
                [
                    "capture",
                    f"--source={inbox}",
                    f"--data={data}",
                    "--area-m2=0.01",
                    "--json",
                ]
            )
        except SystemExit as end:
            os._exit(int(end.code or 0))
        finally:
            os._exit(1)
    os.close(writer)
    with os.fdopen(reader) as output:
        said, times, wanted = "", list[float](), rng.randint(2, 4) if rng else 0
        while len(times) < wanted and (line := output.readline()):
            said += line
            times += [time.monotonic()] * bool(ACKNOWLEDGED.match(line))
        if (
            rng and times
        ):  # Anywhere in the next two frames, however fast this machine is.
            time.sleep(rng.uniform(0, 2) * (times[-1] - times[0]) / (wanted - 1))
            os.kill(child, signal.SIGKILL)
        said += output.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    require(status in (0, -signal.SIGKILL), f"capture failed:\n{said}")
    return [Path(name) for name in ACKNOWLEDGED.findall(said)], status


def require(condition: object, problem: str) -> None:
    if not condition:
        raise click.ClickException(problem)


def inspect(data: Path, acknowledged: set[str]) -> tuple[set[str], int]:
    """The frames logged, and how many of them wait to be counted."""
    folder = SurveyFolder(data)
    with closing(folder.db):  # A connection must not cross a fork.
        logged, counts = (
            Counter(entry.key for entry in folder.journal.of_kind(kind))
            for kind in (Frame, Count)
        )
        require(acknowledged <= logged.keys(), "an acknowledged frame was lost")
        require(
            max([*logged.values(), *counts.values()]) == 1,
            "a frame was logged or counted twice",
        )
        problems = [*database_problems(folder), *check_photos(folder).problems]
        require(not problems, "\n".join(problems))
        return set(logged), len(folder.waiting())


@click.command(help=__doc__)
@click.option("--kills", default=200, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(kills: int, seed: int) -> None:
    rng, numbers, offered, acknowledged = (
        random.Random(seed),
        count(),
        dict[Path, str](),
        set[str](),
    )
    meadow = np.asarray(
        render(scatter({"daisy": 2}, 0, SIZE, size_range_px=(60, 80)), 0, SIZE).image
    )
    with tempfile.TemporaryDirectory() as scratch:
        inbox, data = Path(scratch, "inbox"), Path(scratch, "survey")
        inbox.mkdir()
        SurveyFolder(data, create=True).db.close()
        logged, landed, left_waiting = set[str](), 0, 0
        while landed < kills:
            while len(offered) < len(logged) + OFFERED:
                number, file = next(numbers), io.BytesIO()
                Image.fromarray(np.roll(meadow, number, 0)).save(
                    file, "JPEG", quality=92, comment=str(number)
                )
                (path := inbox / f"{number:06}.jpg").write_bytes(file.getvalue())
                offered[path] = sha256(file.getvalue())
            saved, status = capture(inbox, data, rng)
            acknowledged.update(offered[path] for path in saved)
            for path in (
                saved
            ):  # Those logged but never acknowledged stay, and are offered again.
                path.unlink()
            logged, waiting = inspect(data, acknowledged)
            landed, left_waiting = landed + bool(status), left_waiting + bool(waiting)
        capture(inbox, data, None)
        logged, waiting = inspect(data, acknowledged)
        require(
            logged == set(offered.values()),
            "the photos offered and the frames logged differ",
        )
        require(not waiting, f"{waiting} frames were never counted")
    print(f"{landed} kills, of which {left_waiting} left frames waiting to be counted.")
    print(
        f"{len(acknowledged)} frames acknowledged before a kill, {len(logged)} in all."
    )
    print("None was lost, none doubled, and all were counted.")


if __name__ == "__main__":
    main()
