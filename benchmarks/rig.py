"""This script times the capture loop on 12-megapixel frames, while they are counted.

    python benchmarks/rig.py [--shots 100] [--frames 1000]

It counts with the built-in finder. It needs Linux, and a few megabytes a frame in TMPDIR,
which should be on the kind of disk that the rig uses.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Thread

import click
import numpy as np

from survey.demo.meadow import render, scatter
from survey.models.file import BUILT_IN, ModelFile
from survey.records.current import FrameState
from survey.records.folder import SurveyFolder
from survey.records.plot_list import plot_named
from survey.rig.cameras.base import encode
from survey.rig.counting_queue import CountingQueue
from survey.rig.intake import Intake, Saved
from survey.rig.loop import Rig
from survey.rig.settings import RigSettings
from survey.rig.shots import Shot

SIZE = (4056, 3040)
WARM_UP_SHOTS = 5


class ArrayCamera:
    """This camera alternates between two views, and makes every frame unique."""

    def __init__(self) -> None:
        flowers = scatter({"daisy": 30, "dandelion": 15}, 0, SIZE)
        pixels = np.asarray(render(flowers, 0, SIZE).image)
        self.views = [pixels.copy(), pixels[::-1, ::-1].copy()]
        self.number = 0

    def shoot(self) -> Shot:
        self.number += 1
        pixels = self.views[self.number % 2]
        # The frame's number is stamped in a corner, as 32 black or white squares.
        bits = (self.number >> np.arange(32)) & 1
        pixels[:8, :256] = 255 * bits.repeat(8)[:, None]
        return Shot(f"{self.number}.jpg", encode(pixels))

    def preview(self) -> None:
        return None

    def close(self) -> None:
        pass


@dataclass(slots=True)
class ProgressListener:
    """This listener counts the frames that the rig saves and counts."""

    frames_saved: int = 0
    frames_counted: int = 0
    answered: Event = field(default_factory=Event)

    def saved(self, saved: Saved) -> None:
        if saved.new:
            self.frames_saved += 1
        self.answered.set()

    def counted(self, saved: Saved, state: FrameState) -> None:
        self.frames_counted += 1

    def unreadable(self, source: str, reason: str) -> None:
        self.problem(reason)

    def on_notice(self, news: str) -> None:
        pass

    def problem(self, message: str) -> None:
        print(message, file=sys.stderr)
        self.answered.set()


def memory_mb() -> float:
    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    return resident_pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def trigger_to_saved_s(rig: Rig, progress: ProgressListener) -> float:
    progress.answered.clear()
    start = time.perf_counter()
    rig.trigger()
    progress.answered.wait()
    return time.perf_counter() - start


def report_latency(rig: Rig, progress: ProgressListener, shots: int) -> None:
    for _ in range(WARM_UP_SHOTS):
        trigger_to_saved_s(rig, progress)
    seconds = []
    busy = 0
    for _ in range(shots):
        if progress.frames_counted < progress.frames_saved:
            busy += 1
        seconds.append(trigger_to_saved_s(rig, progress))
    median, high, worst = np.percentile(seconds, [50, 99, 100])
    print(
        f"Trigger to saved: median {median:.3f} s, 99th percentile {high:.3f} s, "
        f"worst {worst:.3f} s"
    )
    print(f"  counting was busy at {busy} of {shots} triggers")


def report_endurance(rig: Rig, progress: ProgressListener, frames: int) -> None:
    saved_before = progress.frames_saved
    memory = []
    start = time.monotonic()
    for second in range(frames):
        rig.trigger()
        time.sleep(max(0, start + second + 1 - time.monotonic()))
        memory.append(memory_mb())
    done = Event()
    rig.later(done.set)
    done.wait()
    dropped = frames - (progress.frames_saved - saved_before)
    waiting = progress.frames_saved - progress.frames_counted
    print(f"A frame a second: {dropped} of {frames} dropped, {waiting} yet to count")
    tenth = max(1, frames // 10)
    first_mb = np.median(memory[:tenth])
    last_mb = np.median(memory[-tenth:])
    print(f"  memory: {first_mb:.0f} MB at the start, {last_mb:.0f} MB at the end")


def report_status(folder: Path) -> None:
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "survey", "status", "--data", folder],
            check=True,
            capture_output=True,
        )
        seconds.append(time.perf_counter() - start)
    print(
        f"survey status: median {np.median(seconds):.3f} s, worst {max(seconds):.3f} s"
    )


@click.command(help=__doc__)
@click.option(
    "--shots",
    default=100,
    show_default=True,
    help="For the time from trigger to saved.",
)
@click.option("--frames", default=1000, show_default=True, help="At one a second.")
def main(shots: int, frames: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        survey = SurveyFolder(Path(scratch), create=True)
        progress = ProgressListener()
        queue = CountingQueue(
            survey, ModelFile.load(BUILT_IN), "auto", None, progress.problem
        )
        rig = Rig(
            Intake(survey, RigSettings()),
            queue,
            progress,
            plot_named(survey, "Bench", "1"),
            ArrayCamera(),
            None,
        )
        queue.start()
        queue.ready.wait()
        if queue.failure:
            raise queue.failure
        Thread(target=rig.run, daemon=True).start()
        report_latency(rig, progress, shots)
        report_endurance(rig, progress, frames)
        rig.quit()
        queue.abandon.set()
        queue.finish()
        report_status(survey.folder)


if __name__ == "__main__":
    main()
