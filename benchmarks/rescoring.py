"""This script shows what each rescoring cue does, as fitted and when forced on.

    python benchmarks/rescoring.py --render lookalikes
    survey-train fit lookalikes
    python benchmarks/rescoring.py DATASET MODEL

The rendered set has three pairs of invented species. A third of each pair's flowers
share one colouring, and cannot be told apart. One pair is mostly divided by month, one
mostly by habitat, and the third only by the patches that every species grows in. One
photo in ten has a pair's species the wrong way round.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from survey.counting.counter import FlowerCounter
from survey.demo.flowers import LOOKS
from survey.demo.meadow import render, scatter
from survey_trainer.datasets.meadows import save_meadow
from survey_trainer.datasets.reader import read_datasets
from survey_trainer.evaluation import inference, metrics
from survey_trainer.training.calibration import with_strengths

SIZE = (640, 640)
PHOTOS = {"train": 100, "valid": 40, "test": 60}
PAIRS = {
    "daisy": ("spring", "autumn"),
    "tulip": ("marsh", "dune"),
    "rose": ("left", "right"),
}
OWN_COLOURINGS = [((150, 4, 20), (214, 24, 48)), ((238, 190, 10), (254, 226, 50))]
SHARED_COLOURING = ((228, 230, 212), (250, 250, 252))
MONTHS = (5, 9)
HABITATS = ("Marsh", "Dune")
OFF = {"neighbours": 0, "season": 0, "habitat": 0}


def render_lookalikes(folder: Path) -> None:
    looks = {}
    for shape, pair in PAIRS.items():
        for name, own in zip(pair, OWN_COLOURINGS, strict=True):
            looks[name] = replace(LOOKS[shape], colours=(own, own, SHARED_COLOURING))

    splits = [split for split, count in PHOTOS.items() for _ in range(count)]
    for number, split in enumerate(splits):
        rng = np.random.default_rng(number)
        season, habitat = rng.integers(2, size=2)
        out_of_season, out_of_habitat = rng.random(2) < 0.1
        daisy = PAIRS["daisy"][1 - season if out_of_season else season]
        tulip = PAIRS["tulip"][1 - habitat if out_of_habitat else habitat]
        counts = {daisy: 3, tulip: 3}
        # One of the two roses is common in this photo, and the other is rare.
        rose_counts = rng.permutation([rng.integers(8, 16), rng.integers(5)])
        counts.update(zip(PAIRS["rose"], rose_counts.tolist(), strict=True))

        flowers = scatter(counts, number, SIZE, looks, size_range_px=(32, 56))
        day = f"2026{MONTHS[season]:02}{rng.integers(1, 29):02}"
        name = f"{day}{number:06}-{HABITATS[habitat]}.jpg"
        save_meadow(render(flowers, number, SIZE, looks), folder / split / name)


def compare(dataset: Path, model: Path) -> None:
    counter, card = inference.open_model(model)
    photos, _ = inference.choose(
        read_datasets([dataset]).photos, card, "test", per_tile=False
    )
    fitted = {cue: getattr(card.rescoring, cue) for cue in OFF}
    trials = {"Off": OFF, f"As fitted: {fitted}": fitted}
    for cue in OFF:
        trials[f"Only {cue}, at 1"] = {**OFF, cue: 1}
    print("| Rescoring | AP50 | Count error |\n|---|---|---|")
    for name, strengths in trials.items():
        outcomes = inference.run_model(
            FlowerCounter(counter.detector, with_strengths(card, **strengths)), photos
        ).outcomes
        error = metrics.count_error(*metrics.count_tables(outcomes, card))
        print(f"| {name} | {metrics.ap50(outcomes):.3f} | {error:.3f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--render", action="store_true")
    parser.add_argument("dataset", type=Path)
    parser.add_argument("model", type=Path, nargs="?")
    arguments = parser.parse_args()
    if arguments.render:
        render_lookalikes(arguments.dataset)
    else:
        compare(arguments.dataset, arguments.model)
