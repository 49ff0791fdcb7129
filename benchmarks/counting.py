"""Times counting a JPEG: for us, the paper's recipe, the paper's model through our export, and SAHI, in one run.

    python benchmarks/counting.py [--backend cuda --device cuda] [--sahi peer/bin/python]
    python benchmarks/counting.py --alone    # on a rig: no peers, and so no torch

Each contender runs alone, in a process of its own, after a warm-up. Ours is the starter model at 7.5 million
pixels per m²; the peers have untrained weights. `contenders.py` and `peer_sahi.py` describe them. Times are
medians of seven, but on a CPU the paper's model is timed once. The folder is the command `survey count` on
sixty copies, over its last forty results, when nothing that was decoded during its start is left.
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


class Timing(NamedTuple):
    decoding: float
    counting: float
    fcus: int

    @property
    def whole(self) -> float:
        return self.decoding + self.counting


def write_photo(name: str, path: Path) -> None:
    counts, size = PHOTOS[name]
    path.write_bytes(render(scatter(counts, 11, size), 11, size).jpeg())


def measure(
    contender: Callable[[str], Any], option: str, paths: list[Path], runs: int
) -> tuple[list[Timing], float]:
    """Also the peak memory, in GiB."""
    decode, count = contender(option)

    def once(path: Path) -> Timing:
        start, decoded = time.perf_counter(), decode(path)
        middle, fcus = time.perf_counter(), count(decoded)
        return Timing(middle - start, time.perf_counter() - middle, fcus)

    once(paths[-1])
    timings = [
        sorted((once(path) for _ in range(runs)), key=lambda timing: timing.whole)[
            runs // 2
        ]
        for path in paths
    ]
    return timings, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def command(paths: list[Path], backend: str) -> tuple[list[float], str]:
    """The seconds from its start to each result of `survey count`, and the back end that it used."""
    start = time.perf_counter()
    words = [
        sys.executable,
        "-m",
        "survey",
        "count",
        "--json",
        "--backend",
        backend,
        "--data",
        paths[0].parent,
        *paths,
    ]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        results = [(time.perf_counter() - start, line) for line in process.stdout]
    if process.returncode:
        sys.exit(f"survey count failed on {paths[0]}")
    return [seconds for seconds, _ in results], json.loads(results[0][1])["backend"]


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def print_table(title: str, rows: dict[str, Iterable[str]]) -> None:
    print(f"\n| {title} | {' | '.join(PHOTOS)} |\n|---|{'---|' * len(PHOTOS)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


def seconds(times: Iterable[float]) -> list[str]:
    return [f"{time:.3g} s" for time in times]


def against(theirs: Iterable[float], ours: Iterable[float]) -> list[str]:
    return [
        f"{other:.3g} s ({other / own:.1f}×)"
        for other, own in zip(theirs, ours, strict=True)
    ]


def run(options: argparse.Namespace, paths: list[Path]) -> None:
    own, peak_gib = apart(measure, contenders.ours, options.backend, paths, RUNS)
    whole, counting = [t.whole for t in own], [t.counting for t in own]
    folders = [command([path] * 60, options.backend) for path in paths]
    in_folder, backend = (
        [(times[-1] - times[-41]) / 40 for times, _ in folders],
        folders[0][1],
    )
    first = [
        median(command([path], options.backend)[0][0] for _ in range(5))
        for path in paths
    ]
    rows = {
        "FCUs counted": [str(t.fcus) for t in own],
        "Ours, file to counts": seconds(whole),
        "Ours, decoded frame": seconds(counting),
        "Ours, each file of a folder": seconds(in_folder),
        "Start of the command to its first result": seconds(first),
        "Floor: decoding": seconds(t.decoding for t in own),
    }
    print(f"Back end {backend}; peak memory {peak_gib:.2f} GiB")
    if options.sahi:
        sahi = json.loads(
            subprocess.check_output(
                [options.sahi, Path(__file__).with_name("peer_sahi.py"), *paths]
            )
        )
        rows[f"SAHI with YOLO26n ({sahi['setup']}), file to counts"] = against(
            sahi["seconds"], whole
        )
    if not options.alone:
        precision = {"cpu": "float32", "openvino": "bfloat16"}.get(backend, "float16")
        gflop, rate = (
            apart(contenders.our_gflop_per_megapixel),
            apart(contenders.machine_gflops, options.device, precision),
        )
        print(
            f"{gflop:.1f} GFLOP per working megapixel; this machine does {rate:.0f} GFLOP/s in {precision}"
        )
        sizes = (
            working_size(Size(*size), Footprint(), 7.5e6) for _, size in PHOTOS.values()
        )
        rows["Floor: arithmetic"] = seconds(
            size.pixels / 1e6 * gflop / rate for size in sizes
        )
        runs = RUNS if options.device == "cuda" else 1
        paper, _ = apart(measure, contenders.paper, options.device, paths, runs)
        exported, _ = apart(
            measure, contenders.paper_exported, options.device, paths, runs
        )
        rows |= {
            "Paper's recipe, file to counts": against((t.whole for t in paper), whole),
            "The same, against a folder": against((t.whole for t in paper), in_folder),
            "Paper's recipe, decoded frame": against(
                (t.counting for t in paper), counting
            ),
            "The same, against its own model through our export": against(
                (t.counting for t in paper), (t.counting for t in exported)
            ),
        }
    print_table("", rows)


if __name__ == "__main__":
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
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.jpg") for number in range(len(PHOTOS))]
        for photo, file in zip(PHOTOS, files, strict=True):
            apart(write_photo, photo, file)
        run(given, files)
