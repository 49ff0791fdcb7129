"""This script makes a large invented survey, without photo files.

    python benchmarks/big_survey.py FOLDER [--frames 100000]

Twenty sites are visited in ten fortnightly rounds, with five frames a plot; more frames
make more plots. Three devices share the sites. Fifty invented species flower in turn,
with 30 FCUs a frame on average. It is all written by the real records code.
"""

import argparse
import math
import tempfile
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta, timezone
from itertools import chain, islice, product
from pathlib import Path
from string import ascii_lowercase

import numpy as np

from survey.durable import write_durably
from survey.ground.position import Position
from survey.models.file import BUILT_IN, ModelFile, pack
from survey.records.entries import Count, Entry, Frame, ModelEntry, Plot, Site, Species
from survey.records.folder import SurveyFolder, sha256

SITES = 20
ROUNDS = 10
FRAMES_PER_VISIT = 5
DEVICES = 3
FCUS_PER_FRAME = 30
FRAMES_PER_TRANSACTION = 2000
SPECIES = tuple(
    f"Planta ficta{ascii_lowercase[n // 26]}{ascii_lowercase[n % 26]}"
    for n in range(50)
)
_BUILT_IN = ModelFile.load(BUILT_IN)
MODEL_BYTES = pack(
    _BUILT_IN.card.model_copy(update={"name": "invented-50", "trial_only": False}),
    _BUILT_IN.members,
)
"""The invented model needs a file that opens. It never counts anything."""
MODEL = ModelEntry(
    id=sha256(MODEL_BYTES), name="invented-50", species=SPECIES, trial_only=False
)
FIRST_DAY = datetime(2026, 5, 4, 8, tzinfo=timezone(timedelta(hours=2)))


def build(folder: Path, frames: int, seed: int = 0) -> SurveyFolder:
    """Make a survey. Those of different seeds share plots and a model, but no frame."""
    survey = SurveyFolder(folder, create=True)
    per_site = math.ceil(frames / (SITES * ROUNDS * FRAMES_PER_VISIT))
    plots_by_site = [
        [_plot(site, number, per_site) for number in range(per_site)]
        for site in range(SITES)
    ]
    sites = [Site(name=plots[0].site) for plots in plots_by_site]
    write_durably(survey.model_path(MODEL.id), MODEL_BYTES)
    survey.add(MODEL, *sites, *chain.from_iterable(plots_by_site))
    survey.add(*(_species(number) for number in range(len(SPECIES))))
    counted_frames = islice(_season(plots_by_site, seed), frames)
    while batch := list(islice(counted_frames, FRAMES_PER_TRANSACTION)):
        survey.add(*chain.from_iterable(batch))
    return survey


def _plot(site: int, number: int, per_site: int) -> Plot:
    latitude = 51.35 + 0.031 * (site % 5) + 0.007 * (site % 3) + 0.0002 * (number // 10)
    longitude = 5.35 + 0.062 * (site // 5) + 0.013 * (site % 4) + 0.0003 * (number % 10)
    return Plot(
        site=f"Meadow {site + 1:02}",
        name=f"P{number + 1:03}",
        order=site * per_site + number + 1,
        latitude=round(latitude, 6),
        longitude=round(longitude, 6),
        habitat=("hay meadow", "road verge", "wet grassland")[site % 3],
    )


def _species(number: int) -> Species:
    """Invent a species. Two in three have conversion factors; the last is sensitive."""
    fields = {"name": SPECIES[number], "sensitive": number == len(SPECIES) - 1}
    if number % 3:
        fields["flowers_per_fcu"] = 1 + number % 7
        fields["fcus_per_plant"] = 1 + number % 4
        fields["nectar_ug_per_flower_day"] = number
    return Species.model_validate(fields)


def _photo(seed: int, round_number: int, site: int, shot: int) -> bytes:
    """Return the few bytes that stand for a frame's photo."""
    return f"{seed} {round_number} {site} {shot}".encode()


def write_files(survey: SurveyFolder, state: str) -> None:
    """Give a survey of seed 0 a tiny file for each photo, and record their state."""
    frame_ids = {row[0] for row in survey.db.execute("SELECT id FROM frames")}
    shots = math.ceil(len(frame_ids) / (SITES * ROUNDS)) + FRAMES_PER_VISIT
    for place in product(range(ROUNDS), range(SITES), range(shots)):
        photo = _photo(0, *place)
        if sha256(photo) in frame_ids:
            path = survey.photo_path(sha256(photo), ".jpg")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(photo)
    survey.db.execute("INSERT INTO photos SELECT id, ? FROM frames", [state])


def _season(
    plots_by_site: list[list[Plot]], seed: int
) -> Iterator[tuple[Entry, Entry]]:
    """Yield every frame of the season with its count, round by round."""
    rng = np.random.default_rng(seed)
    peak_rounds = rng.uniform(0, ROUNDS - 1, len(SPECIES))
    ranks = np.arange(1, len(SPECIES) + 1)
    abundance = rng.lognormal(0, 1.2, (SITES, len(SPECIES))) / ranks
    for round_number, site in product(range(ROUNDS), range(SITES)):
        in_flower = np.exp(-(((round_number - peak_rounds) / 2) ** 2))
        weights = abundance[site] * in_flower
        shares = weights / weights.sum()
        # Flowering peaks in the middle of the season.
        phase = 2 * math.pi * (round_number + 0.5) / ROUNDS
        mean_fcus = FCUS_PER_FRAME * (1 - 0.6 * math.cos(phase))
        day = FIRST_DAY + timedelta(days=14 * round_number + site % 5)
        device = f"rig-{site % DEVICES + 1}"
        shots = product(plots_by_site[site], range(FRAMES_PER_VISIT))
        for shot, (plot, _) in enumerate(shots):
            taken = day + timedelta(seconds=shot * 50 % (12 * 3600))
            frame_id = sha256(_photo(seed, round_number, site, shot))
            labels = rng.choice(len(SPECIES), rng.poisson(mean_fcus), p=shares)
            frame = _frame(frame_id, plot, taken, device)
            yield frame, _count(frame_id, labels.tolist(), rng)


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
    """Invent a box for each label, with scores for it and for four runners-up."""
    corners = rng.uniform(0, (6500, 4260), (len(labels), 2))
    sides = rng.uniform(60, 220, (len(labels), 1))
    boxes = np.hstack([corners, corners + sides]).round(1).tolist()
    top_scores = rng.uniform(0.5, 1, (len(labels), 1))
    all_scores = (top_scores * [1, 0.2, 0.1, 0.03, 0.01]).round(4).tolist()
    detections = []
    for box, label, scores in zip(boxes, labels, all_scores, strict=True):
        candidates = [(label + rank) % len(SPECIES) for rank in range(len(scores))]
        detections.append((box, tuple(zip(candidates, scores, strict=True))))
    return Count(
        frame_id=frame_id,
        model_id=MODEL.id,
        trial_only=False,
        backend="cpu",
        species=SPECIES,
        detections=tuple(detections),
    )


def compare_sizes(
    measure: Callable[[Path, Path], dict[str, float]], description: str
) -> None:
    """Run a benchmark script on surveys of several sizes, and print a table.

    `measure` gets a survey to copy and a scratch folder, and returns seconds by name.
    """
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--frames", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument(
        "--keep", type=Path, help="Where to keep the generated surveys between runs."
    )
    options = parser.parse_args()
    columns = []
    for size in options.frames:
        with tempfile.TemporaryDirectory() as folder:
            source = (options.keep or Path(folder)) / f"survey-{size}"
            if not source.exists():
                build(source, size).db.close()
            columns.append(measure(source, Path(folder)))
    headings = [f"{size:,} frames" for size in options.frames]
    print(f"| | {' | '.join(headings)} |")
    print("|---|" + "---|" * len(columns))
    for name in columns[0]:
        cells = [f"{column[name]:.2f} s" for column in columns]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--frames", type=int, default=100_000)
    arguments = parser.parse_args()
    build(arguments.folder, arguments.frames)
