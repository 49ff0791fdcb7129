"""Time the counting of a JPEG by us, by the paper's recipe and by SAHI, in one run.

    python benchmarks/counting.py [--backend cuda --device cuda] [--sahi PEER_PYTHON]
    python benchmarks/counting.py --alone    # on a rig: no peers, and so no torch

Each contender runs alone, in a process of its own, after a warm-up. Ours is the
built-in model at 7.5 million pixels per m². The peers have untrained weights, and
include the paper's model through our export. `contenders.py` and `peer_sahi.py`
describe them. Times are medians of seven, but on a CPU the paper's model is timed once.

A folder is timed by running `survey count` on sixty copies of a photo. Only the last
forty results are timed, because the first photos are decoded while the model loads.
"""

import argparse
import json
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import contenders

from survey.demo.meadow import render, scatter
from survey.geometry import Size
from survey.ground.footprint import Footprint, working_size

SPARSE = {"daisy": 18, "dandelion": 9, "tulip": 3, "rose": 2, "sunflower": 1}
CROWDED = {"daisy": 400, "dandelion": 200, "tulip": 50, "rose": 44, "sunflower": 10}
PHOTOS = {
    "30 MP, 33 flowers": (SPARSE, (6720, 4480)),
    "30 MP, 704 flowers": (CROWDED, (6720, 4480)),
    "12 MP, 33 flowers": (SPARSE, (4056, 3040)),
    "12 MP, 704 flowers": (CROWDED, (4056, 3040)),
    "500 px, 3 flowers": ({"daisy": 3}, (500, 375)),
}
RUNS = 7
COLD_STARTS = 5
FOLDER_COPIES = 60
TIMED_COPIES = 40
OUR_PIXELS_PER_M2 = 7.5e6

Rows = dict[str, list[str]]
"""These are rows of the table by their titles, each with a cell for every photo."""


class Timing(NamedTuple):
    """This is how long one count of one photo took, and what it found."""

    decoding_s: float
    counting_s: float
    fcus: int

    @property
    def total_s(self) -> float:
        return self.decoding_s + self.counting_s


class CommandRun(NamedTuple):
    """This is one run of `survey count`."""

    result_times_s: list[float]
    """These are the seconds from the command's start to each of its results."""
    backend: str


def write_photo(name: str, path: Path) -> None:
    counts, size = PHOTOS[name]
    flowers = scatter(counts, 11, size)
    path.write_bytes(render(flowers, 11, size).jpeg())


def time_once(contender: contenders.Contender, path: Path) -> Timing:
    start = time.perf_counter()
    decoded = contender.decode(path)
    decoded_at = time.perf_counter()
    fcus = contender.count(decoded)
    return Timing(decoded_at - start, time.perf_counter() - decoded_at, fcus)


def measure(
    make_contender: Callable[[str], contenders.Contender],
    backend_or_device: str,
    paths: list[Path],
    runs: int,
) -> tuple[list[Timing], float]:
    """Return each photo's median timing, and the process's peak memory in GiB."""
    contender = make_contender(backend_or_device)
    time_once(contender, paths[-1])  # This warms it up.
    medians = []
    for path in paths:
        timings = [time_once(contender, path) for _ in range(runs)]
        timings.sort(key=lambda timing: timing.total_s)
        medians.append(timings[runs // 2])
    peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return medians, peak_kib / 2**20


def run_count_command(paths: list[Path], backend: str) -> CommandRun:
    program = [sys.executable, "-m", "survey", "count"]
    options = ["--json", "--backend", backend, "--data", paths[0].parent]
    lines = []
    times_s = []
    start = time.perf_counter()
    with subprocess.Popen(
        [*program, *options, *paths], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        for line in process.stdout:
            times_s.append(time.perf_counter() - start)
            lines.append(line)
    if process.returncode:
        sys.exit(f"survey count failed on {paths[0]}")
    return CommandRun(times_s, json.loads(lines[0])["backend"])


def seconds_per_file(folder_run: CommandRun) -> float:
    times_s = folder_run.result_times_s
    return (times_s[-1] - times_s[-1 - TIMED_COPIES]) / TIMED_COPIES


def seconds_to_first_result(path: Path, backend: str) -> float:
    runs = [run_count_command([path], backend) for _ in range(COLD_STARTS)]
    return median(run.result_times_s[0] for run in runs)


def in_own_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a new process, whose threads and memory end with it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def time_cells(times_s: Iterable[float]) -> list[str]:
    return [f"{seconds:.3g} s" for seconds in times_s]


def comparison_cells(theirs_s: Iterable[float], ours_s: Iterable[float]) -> list[str]:
    """Format a peer's times, each with how many times longer it is than ours."""
    return [
        f"{theirs:.3g} s ({theirs / ours:.1f}×)"
        for theirs, ours in zip(theirs_s, ours_s, strict=True)
    ]


def sahi_rows(python: str, paths: list[Path], ours: list[Timing]) -> Rows:
    script = Path(__file__).with_name("peer_sahi.py")
    sahi = json.loads(subprocess.check_output([python, script, *paths]))
    title = f"SAHI with YOLO26n ({sahi['setup']}), file to counts"
    our_total_s = [timing.total_s for timing in ours]
    return {title: comparison_cells(sahi["seconds"], our_total_s)}


def arithmetic_floor_rows(backend: str, device: str) -> Rows:
    """Work out how long our first stage would take at the machine's peak rate."""
    precision = {"cpu": "float32", "openvino": "bfloat16"}.get(backend, "float16")
    gflop_per_megapixel = in_own_process(contenders.our_gflop_per_megapixel)
    gflop_per_s = in_own_process(contenders.machine_gflops, device, precision)
    print(
        f"{gflop_per_megapixel:.1f} GFLOP per working megapixel; "
        f"this machine does {gflop_per_s:.0f} GFLOP/s in {precision}"
    )
    floors_s = []
    for _, size in PHOTOS.values():
        working = working_size(Size(*size), Footprint(), OUR_PIXELS_PER_M2)
        floors_s.append(working.pixels / 1e6 * gflop_per_megapixel / gflop_per_s)
    return {"Floor: arithmetic": time_cells(floors_s)}


def paper_rows(
    device: str, paths: list[Path], ours: list[Timing], in_folder_s: list[float]
) -> Rows:
    runs = RUNS if device == "cuda" else 1
    paper, _ = in_own_process(measure, contenders.paper, device, paths, runs)
    exported, _ = in_own_process(
        measure, contenders.paper_exported, device, paths, runs
    )
    total_s = [timing.total_s for timing in paper]
    counting_s = [timing.counting_s for timing in paper]
    return {
        "Paper's recipe, file to counts": comparison_cells(
            total_s, (timing.total_s for timing in ours)
        ),
        "The same, against a folder": comparison_cells(total_s, in_folder_s),
        "Paper's recipe, decoded frame": comparison_cells(
            counting_s, (timing.counting_s for timing in ours)
        ),
        "The same, against its own model through our export": comparison_cells(
            counting_s, (timing.counting_s for timing in exported)
        ),
    }


def print_table(rows: Rows) -> None:
    print(f"\n|  | {' | '.join(PHOTOS)} |")
    print("|---|" + "---|" * len(PHOTOS))
    for title, cells in rows.items():
        print(f"| {title} | {' | '.join(cells)} |")


def benchmark(options: argparse.Namespace, paths: list[Path]) -> None:
    ours, peak_gib = in_own_process(
        measure, contenders.ours, options.backend, paths, RUNS
    )
    folder_runs = [
        run_count_command([path] * FOLDER_COPIES, options.backend) for path in paths
    ]
    in_folder_s = [seconds_per_file(run) for run in folder_runs]
    first_result_s = [seconds_to_first_result(path, options.backend) for path in paths]
    rows = {
        "FCUs counted": [str(timing.fcus) for timing in ours],
        "Ours, file to counts": time_cells(timing.total_s for timing in ours),
        "Ours, decoded frame": time_cells(timing.counting_s for timing in ours),
        "Ours, each file of a folder": time_cells(in_folder_s),
        "Start of the command to its first result": time_cells(first_result_s),
        "Floor: decoding": time_cells(timing.decoding_s for timing in ours),
    }
    backend = folder_runs[0].backend
    print(f"Back end {backend}; peak memory {peak_gib:.2f} GiB")
    if options.sahi:
        rows |= sahi_rows(options.sahi, paths, ours)
    if not options.alone:
        rows |= arithmetic_floor_rows(backend, options.device)
        rows |= paper_rows(options.device, paths, ours, in_folder_s)
    print_table(rows)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--backend", default="auto")
    parser.add_argument(
        "--device",
        choices=["cpu", "cuda"],
        default="cpu",
        help="For the paper's model.",
    )
    parser.add_argument("--sahi", help="The Python of an environment with SAHI.")
    parser.add_argument(
        "--alone", action="store_true", help="Leave out the paper's model."
    )
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.jpg") for number in range(len(PHOTOS))]
        for name, path in zip(PHOTOS, paths, strict=True):
            in_own_process(write_photo, name, path)
        benchmark(options, paths)


if __name__ == "__main__":
    main()
