"""Makes a large invented survey through the real records code, without photo files.

    python benchmarks/big_survey.py FOLDER [--frames 100000]

Twenty sites are visited in ten fortnightly rounds, with five frames a plot; more frames make more plots.
Three devices share the sites. Fifty invented species flower in turn, 30 FCUs a frame on average.
"""

import argparse
import math
import tempfile
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta, timezone
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase

import numpy as np

from survey.ground.position import Position
from survey.records.entries import Count, Entry, Frame, ModelEntry, Plot, Site, Species
from survey.records.folder import SurveyFolder, sha256

SITES, ROUNDS, FRAMES_PER_VISIT, DEVICES, FCUS_PER_FRAME = 20, 10, 5, 3, 30
SPECIES = tuple(
    f"Planta ficta{ascii_lowercase[n // 26]}{ascii_lowercase[n % 26]}"
    for n in range(50)
)
MODEL = ModelEntry(
    id=sha256(b"big survey"), name="invented-50", species=SPECIES, trial_only=False
)
FIRST_DAY = datetime(2026, 5, 4, 8, tzinfo=timezone(timedelta(hours=2)))


def build(folder: Path, frames: int, seed: int = 0) -> SurveyFolder:
    """Surveys made with different seeds share their plots and model, but no frame."""
    survey, per_site = (
        SurveyFolder(folder, create=True),
        math.ceil(frames / (SITES * ROUNDS * FRAMES_PER_VISIT)),
    )
    plots = [
        [_plot(site, number, per_site) for number in range(per_site)]
        for site in range(SITES)
    ]
    survey.add(
        MODEL,
        *(Site(name=site[0].site) for site in plots),
        *(plot for site in plots for plot in site),
    )
    survey.add(*(_species(number) for number in range(len(SPECIES))))
    logged = islice(_season(plots, seed), frames)
    while batch := [entry for pair in islice(logged, 2000) for entry in pair]:
        survey.add(*batch)
    return survey


def _plot(site: int, number: int, per_site: int) -> Plot:
    return Plot(
        site=f"Meadow {site + 1:02}",
        name=f"P{number + 1:03}",
        order=site * per_site + number + 1,
        latitude=round(
            51.35 + 0.031 * (site % 5) + 0.007 * (site % 3) + 0.0002 * (number // 10), 6
        ),
        longitude=round(
            5.35 + 0.062 * (site // 5) + 0.013 * (site % 4) + 0.0003 * (number % 10), 6
        ),
        habitat=("hay meadow", "road verge", "wet grassland")[site % 3],
    )


def _species(number: int) -> Species:
    factors = {
        "flowers_per_fcu": 1 + number % 7,
        "fcus_per_plant": 1 + number % 4,
        "nectar_ug_per_flower_day": number,
    }
    return Species.model_validate(
        {
            "name": SPECIES[number],
            "sensitive": number == 49,
            **(factors if number % 3 else {}),
        }
    )


def _season(plots: list[list[Plot]], seed: int) -> Iterator[tuple[Entry, Entry]]:
    rng = np.random.default_rng(seed)
    peaks = rng.uniform(0, ROUNDS - 1, len(SPECIES))
    abundance = rng.lognormal(0, 1.2, (SITES, len(SPECIES))) / np.arange(
        1, len(SPECIES) + 1
    )
    for turn, site in product(range(ROUNDS), range(SITES)):
        shares = abundance[site] * np.exp(-(((turn - peaks) / 2) ** 2))
        mean_fcus = FCUS_PER_FRAME * (
            1 - 0.6 * math.cos(2 * math.pi * (turn + 0.5) / ROUNDS)
        )
        for step, (plot, _) in enumerate(product(plots[site], range(FRAMES_PER_VISIT))):
            taken = FIRST_DAY + timedelta(
                days=14 * turn + site % 5, seconds=step * 50 % 43_200
            )
            frame = _frame(
                sha256(f"{seed} {turn} {site} {step}".encode()),
                plot,
                taken,
                f"rig-{site % DEVICES + 1}",
            )
            labels = rng.choice(
                len(SPECIES), rng.poisson(mean_fcus), p=shares / shares.sum()
            )
            yield frame, _count(frame.frame_id, labels.tolist(), rng)


def _frame(frame_id: str, plot: Plot, taken: datetime, device: str) -> Frame:
    return Frame(
        frame_id=frame_id,
        source=f"{frame_id[:8]}.jpg",
        suffix=".jpg",
        width=6720,
        height=4480,
        site=plot.site,
        plot=plot.name,
        taken=taken,
        time_source="gps",
        clock_trusted=True,
        device_time=taken,
        area_m2=1,
        area_basis="nominal",
        position=Position(
            latitude=plot.latitude or 0,
            longitude=plot.longitude or 0,
            accuracy_m=3,
            source="gpsd",
        ),
        device=device,
    )


def _count(frame_id: str, labels: list[int], rng: np.random.Generator) -> Count:
    corners = rng.uniform(0, (6500, 4260), (len(labels), 2))
    boxes = (
        np.hstack([corners, corners + rng.uniform(60, 220, (len(labels), 1))])
        .round(1)
        .tolist()
    )
    scores = (
        (rng.uniform(0.5, 1, (len(labels), 1)) * [1, 0.2, 0.1, 0.03, 0.01])
        .round(4)
        .tolist()
    )
    detections = tuple(
        (
            box,
            tuple(
                ((label + rank) % len(SPECIES), score)
                for rank, score in enumerate(best)
            ),
        )
        for box, label, best in zip(boxes, labels, scores, strict=True)
    )
    return Count(
        frame_id=frame_id,
        model_id=MODEL.id,
        trial_only=False,
        backend="cpu",
        species=SPECIES,
        detections=detections,
    )


def compare_sizes(
    measure: Callable[[Path, Path], dict[str, float]], description: str
) -> None:
    """A script's main part. `measure` gets a survey to copy and a scratch folder, and gives seconds by name."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--frames", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument(
        "--keep", type=Path, help="Where to keep the generated surveys between runs."
    )
    options, columns = parser.parse_args(), []
    for size in options.frames:
        with tempfile.TemporaryDirectory() as folder:
            source = (options.keep or Path(folder)) / f"survey-{size}"
            if not source.exists():
                build(source, size).db.close()
            columns.append(measure(source, Path(folder)))
    print(
        "| | "
        + " | ".join(f"{size:,} frames" for size in options.frames)
        + " |\n|---|"
        + "---|" * len(columns)
    )
    for name in columns[0]:
        print(
            f"| {name} | "
            + " | ".join(f"{column[name]:.2f} s" for column in columns)
            + " |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--frames", type=int, default=100_000)
    arguments = parser.parse_args()
    build(arguments.folder, arguments.frames)
