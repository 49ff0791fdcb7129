"""Times every report format through the command line, at two sizes.

    python benchmarks/reports.py [--frames 10000 100000] [--formats csv html]

Each time is one run of the whole command, start-up and the synced write included. Growth is the time per
frame at the last size over that at the first, so 1 is linear. The target is the CSV in under 10 s.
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
    "--title",
    "Benchmark",
    "--creator",
    "Nobody",
    "--contact",
    "nobody@example.org",
    "--licence",
    "CC0",
]


def time_report(folder: Path, name: str) -> tuple[float, float]:
    """Seconds and megabytes."""
    file = folder.with_name(f"report{FORMATS[name].suffix}")
    command = [
        sys.executable,
        "-m",
        "survey",
        "report",
        "--data",
        str(folder),
        "--format",
        name,
        "-o",
        str(file),
    ]
    start = time.perf_counter()
    finished = subprocess.run(
        command + PUBLICATION * (name == "dwca"), capture_output=True, text=True
    )
    if finished.returncode:
        sys.exit(finished.stderr)
    return time.perf_counter() - start, file.stat().st_size / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--frames", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--formats", choices=FORMATS, nargs="+", default=list(FORMATS))
    arguments, measured = (
        parser.parse_args(),
        dict[tuple[str, int], tuple[float, float]](),
    )
    for frames in arguments.frames:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary) / "survey"
            build(folder, frames).db.close()
            measured |= {
                (name, frames): time_report(folder, name) for name in arguments.formats
            }
    first, last = arguments.frames[0], arguments.frames[-1]
    print(
        "| Format | "
        + " | ".join(f"{frames:,} frames" for frames in arguments.frames)
        + " | Growth |"
    )
    print("|---" * (len(arguments.frames) + 2) + "|")
    for name in arguments.formats:
        cells = [
            "{:.2f} s, {:.1f} MB".format(*measured[name, frames])
            for frames in arguments.frames
        ]
        growth = measured[name, last][0] / last / (measured[name, first][0] / first)
        print(f"| {name} | {' | '.join(cells)} | {growth:.2f} |")


if __name__ == "__main__":
    main()
