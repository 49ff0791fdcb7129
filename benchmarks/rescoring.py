"""Shows what each rescoring cue does on test photos: at the fitted strengths, and forced on.

    python benchmarks/rescoring.py --render lookalikes      # and then survey-train fit lookalikes
    python benchmarks/rescoring.py DATASET MODEL

The rendered set has three pairs of invented species. A third of each pair's flowers share one colouring, and
cannot be told apart. One pair is mostly divided by month, one mostly by habitat, and the third only by the
patches that every species grows in. One photo in ten has a pair's species the wrong way round.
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
COLOURINGS = [
    ((150, 4, 20), (214, 24, 48)),
    ((238, 190, 10), (254, 226, 50)),
    ((228, 230, 212), (250, 250, 252)),
]
OFF = {"neighbours": 0, "season": 0, "habitat": 0}


def render_lookalikes(folder: Path) -> None:
    looks = {
        name: replace(
            LOOKS[shape], colours=(COLOURINGS[side], COLOURINGS[side], COLOURINGS[2])
        )
        for shape, pair in PAIRS.items()
        for side, name in enumerate(pair)
    }
    for number, split in enumerate(
        np.repeat(list(PHOTOS), list(PHOTOS.values())).tolist()
    ):
        rng = np.random.default_rng(number)
        month, habitat = rng.integers(2, size=2)
        odd = rng.random(2) < 0.1
        counts = {
            PAIRS["daisy"][month ^ odd[0]]: 3,
            PAIRS["tulip"][habitat ^ odd[1]]: 3,
        }
        counts |= dict(
            zip(
                PAIRS["rose"],
                rng.permutation([rng.integers(8, 16), rng.integers(5)]).tolist(),
                strict=True,
            )
        )
        meadow = render(
            scatter(counts, number, SIZE, looks, (32, 56)), number, SIZE, looks
        )
        name = f"2026{('05', '09')[month]}{rng.integers(1, 29):02}{number:06}-{('Marsh', 'Dune')[habitat]}.jpg"
        save_meadow(meadow, folder / split / name)


def compare(dataset: Path, model: Path) -> None:
    counter, card = inference.open_model(model)
    photos, _ = inference.choose(
        read_datasets([dataset]).photos, card, "test", per_tile=False
    )
    fitted = {cue: getattr(card.rescoring, cue) for cue in OFF}
    trials = {"Off": OFF, f"As fitted: {fitted}": fitted} | {
        f"Only {cue}, at 1": OFF | {cue: 1} for cue in OFF
    }
    print("| Rescoring | AP50 | Count error |\n|---|---|---|")
    for name, strengths in trials.items():
        outcomes = inference.run_model(
            FlowerCounter(counter.detector, with_strengths(card, **strengths)), photos
        ).outcomes
        error = metrics.count_error(*metrics.count_tables(outcomes, card.thresholds))
        print(f"| {name} | {metrics.ap50(outcomes):.3f} | {error:.3f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--render", action="store_true")
    parser.add_argument("dataset", type=Path)
    parser.add_argument("model", type=Path, nargs="?")
    given = parser.parse_args()
    render_lookalikes(given.dataset) if given.render else compare(
        given.dataset, given.model
    )
