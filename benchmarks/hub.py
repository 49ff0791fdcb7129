"""This script times sync and the pages against a real `survey serve` on loopback.

    python benchmarks/hub.py [--frames 10000 100000] [--keep FOLDER]

Syncs are timed as whole commands. The rig with nothing new holds all of the hub's rows
and photos, which is the worst case. A page's time is the slowest of three requests, the
first included. Each photo is a file of a few bytes.
"""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import httpx
from big_survey import build, compare_sizes, write_files

from survey.records.entries import plot_id, site_id
from survey.records.folder import SurveyFolder
from survey.records.queries import frame_starting
from survey.records.status import read_status
from survey.records.tokens import Holder, issue_token
from survey.sync.pairing import Pairing

SURVEY = [sys.executable, "-m", "survey"]


def timed(*commands: list[object]) -> float:
    """Run `survey` commands all at once, and return the seconds until all are done."""
    start = time.perf_counter()
    running = [
        subprocess.Popen([*SURVEY, *map(str, command)], stdout=subprocess.DEVNULL)
        for command in commands
    ]
    statuses = [process.wait() for process in running]
    if any(statuses):
        raise SystemExit(f"{commands[0]} failed")
    return time.perf_counter() - start


def time_pages(url: str, hub: SurveyFolder) -> dict[str, float]:
    pages = {
        "sites": "/",
        "a site": f"/sites/{site_id('Meadow 01')}",
        "a plot": f"/plots/{plot_id('Meadow 01', 'P001')}",
        "a frame": f"/frames/{frame_starting(hub, 'last')}",
        "review queue": "/review",
        "crop grid": "/species",
    }
    seconds = {}
    login = {"Authorization": f"Bearer {issue_token(hub, Holder('timer', 'person'))}"}
    with httpx.Client(base_url=url, headers=login) as http:
        # This request opens the connection, so that the first page need not.
        http.get("/static/app.css")
        for name, path in pages.items():
            responses = [http.get(path).raise_for_status() for _ in range(3)]
            slowest = max(response.elapsed for response in responses)
            seconds[f"Page: {name}"] = slowest.total_seconds()
    return seconds


def time_syncs(url: str, *rigs: SurveyFolder) -> float:
    return timed(*(["sync", url, "--data", rig.folder] for rig in rigs))


def measure(source: Path, scratch: Path) -> dict[str, float]:
    hub = SurveyFolder(shutil.copytree(source, scratch / "hub"))
    write_files(hub, "collected")
    frames_before = read_status(hub.db).frames
    synced_rig = SurveyFolder(shutil.copytree(source, scratch / "rig"))
    write_files(synced_rig, "confirmed")
    large_rig = build(scratch / "rig1", 1000, seed=1)
    small_rigs = [build(scratch / f"rig{seed}", 100, seed) for seed in range(2, 22)]
    # The rigs have the hub's model already, and need not test it.
    for rig in (synced_rig, large_rig, *small_rigs):
        rig.local.hub_model = getattr(hub.current_model(), "id", None)

    status = ["status", "--data", synced_rig.folder]
    seconds = {"`survey status`": min(timed(status) for _ in range(3))}
    serve = [*SURVEY, "serve", "--port", "0", "--data", hub.folder]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.findall(r"http://127.0.0.1:\d+", server.stderr.readline())[0]
            token = issue_token(hub, Holder("rigs", "rig"))
            for rig in (synced_rig, large_rig, *small_rigs):
                Pairing(url=url, fingerprint="", token=token).save(rig.folder)
            seconds.update(time_pages(url, hub))
            seconds["Sync, nothing new"] = time_syncs(url, synced_rig)
            seconds["Sync, 1,000 frames' counts"] = time_syncs(url, large_rig)
            seconds["Sync, 20 rigs of 100 frames at once"] = time_syncs(
                url, *small_rigs
            )
        finally:
            server.terminate()
    if read_status(hub.db).frames != frames_before + 1000 + 20 * 100:
        raise SystemExit("frames were lost or doubled")
    return seconds


if __name__ == "__main__":
    compare_sizes(measure, __doc__)
