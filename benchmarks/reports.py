"""This script times every report format through the command line, at two sizes.

    python benchmarks/reports.py [--frames 10000 100000] [--formats csv html]

Each time is one run of the whole command, start-up and the synced write included.
Growth is the time per frame at the last size over that at the first, so 1 is linear.
The target is the CSV in under 10 s.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from big_survey import build

from survey.reports.formats import FORMATS

PUBLICATION = [
    "--title=Benchmark",
    "--creator=Nobody",
    "--contact=nobody@example.org",
    "--licence=CC0",
]


def time_report(folder: Path, name: str) -> tuple[float, float]:
    """Write one report, and return the seconds it took and its size in megabytes."""
    file = folder.with_name(f"report{FORMATS[name].suffix}")
    command = [sys.executable, "-m", "survey", "report"]
    command += ["--data", str(folder), "--format", name, "-o", str(file)]
    if name == "dwca":
        command += PUBLICATION
    start = time.perf_counter()
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(finished.stderr)
    return time.perf_counter() - start, file.stat().st_size / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--frames", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--formats", choices=FORMATS, nargs="+", default=list(FORMATS))
    arguments = parser.parse_args()
    sizes = arguments.frames

    results = {name: [] for name in arguments.formats}
    for frames in sizes:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary) / "survey"
            build(folder, frames).db.close()
            for name, row in results.items():
                row.append(time_report(folder, name))

    headings = [f"{frames:,} frames" for frames in sizes]
    print(f"| Format | {' | '.join(headings)} | Growth |")
    print("|---" * (len(sizes) + 2) + "|")
    for name, row in results.items():
        cells = [f"{seconds:.2f} s, {megabytes:.1f} MB" for seconds, megabytes in row]
        times = [seconds for seconds, _ in row]
        growth = (times[-1] / sizes[-1]) / (times[0] / sizes[0])
        print(f"| {name} | {' | '.join(cells)} | {growth:.2f} |")


if __name__ == "__main__":
    main()
