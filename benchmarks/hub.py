"""Times sync and the pages against a real `survey serve` on loopback, at two sizes of survey.

    python benchmarks/hub.py [--frames 10000 100000] [--keep FOLDER]

Syncs are timed as whole commands. The rig with nothing new holds all of the hub's rows, which is the worst
case. Pages are the slowest of three requests, the first included; every frame is marked as having a photo.
"""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import httpx
from big_survey import build, compare_sizes

from survey.records.entries import plot_id, site_id
from survey.records.folder import SurveyFolder
from survey.records.queries import frame_starting
from survey.records.status import read_status

SURVEY = [sys.executable, "-m", "survey"]


def timed(*commands: list[object]) -> float:
    """Runs them all at once."""
    start = time.perf_counter()
    running = [
        subprocess.Popen([*SURVEY, *map(str, command)], stdout=subprocess.DEVNULL)
        for command in commands
    ]
    if any([process.wait() for process in running]):  # noqa: C419
        raise SystemExit(f"{commands[0]} failed")
    return time.perf_counter() - start


def measure(source: Path, scratch: Path) -> dict[str, float]:
    hub = SurveyFolder(shutil.copytree(source, scratch / "hub"))
    hub.db.execute("INSERT INTO photos SELECT id, 'collected' FROM frames")
    rig, frames = shutil.copytree(source, scratch / "rig"), read_status(hub.db).frames
    SurveyFolder(rig).local.hub_model = getattr(hub.current_model(), "id", None)
    rigs = [
        build(scratch / f"rig{seed}", 1000 if seed == 1 else 100, seed)
        for seed in range(1, 22)
    ]
    for other in rigs:  # The invented model has no file to fetch.
        other.local.hub_model = getattr(hub.current_model(), "id", None)
    pages = {
        "sites": "/",
        "a site": f"/sites/{site_id('Meadow 01')}",
        "a plot": f"/plots/{plot_id('Meadow 01', 'P001')}",
        "a frame": f"/frames/{frame_starting(hub, 'last')}",
        "review queue": "/review",
        "crop grid": "/species",
    }
    seconds = {
        "`survey status`": min(timed(["status", "--data", rig]) for _ in range(3))
    }
    with subprocess.Popen(
        [*SURVEY, "serve", "--port", "0", "--data", hub.folder],
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            url = re.findall(r"http://127.0.0.1:\d+", server.stderr.readline())[0]
            with httpx.Client(base_url=url) as http:
                http.get("/static/app.css")
                for name, path in pages.items():
                    seconds[f"Page: {name}"] = max(
                        http.get(path).raise_for_status().elapsed.total_seconds()
                        for _ in range(3)
                    )
            seconds["Sync, nothing new"] = timed(["sync", url, "--data", rig])
            seconds["Sync, 1,000 frames' counts"] = timed(
                ["sync", url, "--data", rigs[0].folder]
            )
            seconds["Sync, 20 rigs of 100 frames at once"] = timed(
                *(["sync", url, "--data", r.folder] for r in rigs[1:])
            )
        finally:
            server.terminate()
    if read_status(hub.db).frames != frames + 3000:
        raise SystemExit("frames were lost or doubled")
    return seconds


if __name__ == "__main__":
    compare_sizes(measure, __doc__)
