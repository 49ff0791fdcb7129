"""This script kills `survey capture` at random, and checks that no frame is harmed.

    python benchmarks/kills.py [--kills 200]

The kills land while frames are being written, and none may be lost or doubled. Each
capture is a fork of this process, so that no kill has to wait for Python's imports.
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
from pathlib import Path
from typing import NoReturn, TextIO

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
"""Each capture finds at least this many new photos in its inbox."""
ACKNOWLEDGED = re.compile(
    r"^(.+\.jpg): (?:saved|retake).* \(frame \w{12}\)$", re.MULTILINE
)


def capture(
    inbox: Path, data: Path, rng: random.Random | None
) -> tuple[list[Path], bool]:
    """Run a capture, and return the photos it acknowledged and whether it was killed.

    With `rng`, it is killed a few frames in. Without, it runs to its end.
    """
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        capture_in_child(inbox, data, writer)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        output = kill_after_a_few_frames(child, pipe, rng) if rng else ""
        output += pipe.read()
    _, wait_status = os.waitpid(child, 0)
    status = os.waitstatus_to_exitcode(wait_status)
    require(status in (0, -signal.SIGKILL), f"capture failed:\n{output}")
    return [Path(name) for name in ACKNOWLEDGED.findall(output)], status != 0


def capture_in_child(inbox: Path, data: Path, output_fd: int) -> NoReturn:
    try:
        os.dup2(output_fd, 1)
        os.dup2(output_fd, 2)
        options = [f"--source={inbox}", f"--data={data}", "--area-m2=0.01", "--json"]
        survey_command(["capture", *options])
    except SystemExit as end:
        os._exit(int(end.code or 0))
    finally:
        os._exit(1)


def kill_after_a_few_frames(child: int, pipe: TextIO, rng: random.Random) -> str:
    """Wait for a few acknowledgements, kill the child, and return its output so far."""
    wanted = rng.randint(2, 4)
    output = ""
    times: list[float] = []
    while len(times) < wanted:
        line = pipe.readline()
        if not line:
            break
        output += line
        if ACKNOWLEDGED.match(line):
            times.append(time.monotonic())
    if times:
        # The kill lands anywhere in the next two frames, however fast this machine is.
        seconds_per_frame = (times[-1] - times[0]) / (wanted - 1)
        time.sleep(rng.uniform(0, 2) * seconds_per_frame)
        os.kill(child, signal.SIGKILL)
    return output


def unique_photo(meadow: np.ndarray, number: int) -> bytes:
    """Encode the meadow, shifted so that each number gives another photo."""
    file = io.BytesIO()
    image = Image.fromarray(np.roll(meadow, number, 0))
    image.save(file, "JPEG", quality=92, comment=str(number))
    return file.getvalue()


def require(condition: object, problem: str) -> None:
    if not condition:
        raise click.ClickException(problem)


def inspect(data: Path, acknowledged: set[str]) -> tuple[set[str], int]:
    """Check the survey, and return its frames and how many wait to be counted."""
    folder = SurveyFolder(data)
    # A database connection must not be open across a fork.
    with closing(folder.db):
        logged = Counter(entry.key for entry in folder.journal.of_kind(Frame))
        counts = Counter(entry.key for entry in folder.journal.of_kind(Count))
        require(acknowledged <= logged.keys(), "an acknowledged frame was lost")
        require(
            max([*logged.values(), *counts.values()]) == 1,
            "a frame was logged or counted twice",
        )
        problems = [*database_problems(folder.db), *check_photos(folder).problems]
        require(not problems, "\n".join(problems))
        return set(logged), len(folder.waiting())


@click.command(help=__doc__)
@click.option("--kills", default=200, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(kills: int, seed: int) -> None:
    rng = random.Random(seed)
    flowers = scatter({"daisy": 2}, 0, SIZE, size_range_px=(60, 80))
    meadow = np.asarray(render(flowers, 0, SIZE).image)
    offered: dict[Path, str] = {}
    acknowledged: set[str] = set()
    logged: set[str] = set()
    landed = 0
    left_waiting = 0
    with tempfile.TemporaryDirectory() as scratch:
        inbox = Path(scratch, "inbox")
        data = Path(scratch, "survey")
        inbox.mkdir()
        SurveyFolder(data, create=True).db.close()
        while landed < kills:
            while len(offered) < len(logged) + OFFERED:
                photo = unique_photo(meadow, len(offered))
                path = inbox / f"{len(offered):06}.jpg"
                path.write_bytes(photo)
                offered[path] = sha256(photo)
            saved, was_killed = capture(inbox, data, rng)
            # A photo that was logged but never acknowledged is offered again.
            for path in saved:
                acknowledged.add(offered[path])
                path.unlink()
            logged, waiting = inspect(data, acknowledged)
            if was_killed:
                landed += 1
            if waiting:
                left_waiting += 1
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
