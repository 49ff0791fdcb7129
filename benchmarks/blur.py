"""Calibrates the blur verdict on real photos with known blur added, and checks the other verdicts for false alarms.

    python benchmarks/blur.py DATASET...

Each DATASET has `train` and `valid` folders. The limit is chosen on the first, and errors are given for the second.
A photo as it comes counts as sharp, though some are not, so the false alarms are an upper bound.
"""

import io
import random
from itertools import combinations, compress
from pathlib import Path

import click
import numpy as np
from PIL import Image
from scipy import ndimage, signal

from survey.geometry import Floats, Pixels
from survey.ground.footprint import Footprint
from survey.imaging import quality
from survey.imaging.photo import Photo, find_photos
from survey.imaging.repeats import ground_pattern, same_ground

SHARP = ("none", 0)
BLURRED = [("Gaussian", 2), ("Gaussian", 4), ("motion", 9), ("motion", 17)]
SLIGHT = [("Gaussian", 1), ("motion", 5)]
"""Neither verdict is wrong for these. Sizes are in pixels: a Gaussian's sigma, or a streak's length."""
MAX_NOISE_LEVELS = 4


def blurred(
    pixels: Pixels, kind: str, size_px: int, rng: np.random.Generator
) -> Floats:
    values = pixels.astype(np.float32)
    if kind != "motion":
        return ndimage.gaussian_filter(values, (size_px, size_px, 0))
    streak = np.zeros((size_px, size_px), np.float32)
    streak[size_px // 2] = 1
    streak = ndimage.rotate(streak, rng.uniform(0, 180), reshape=False, order=1)
    padded = np.pad(values, [(size_px // 2,), (size_px // 2,), (0,)], "reflect")
    return signal.fftconvolve(
        padded, streak[..., None] / streak.sum(), "valid", axes=(0, 1)
    )


def photographed(values: Floats, rng: np.random.Generator) -> Pixels:
    """Sensor noise and JPEG come after the blur, and both look like detail."""
    noisy = values + rng.uniform(1, MAX_NOISE_LEVELS) * rng.standard_normal(
        values.shape, np.float32
    )
    file = io.BytesIO()
    Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8)).save(
        file, "JPEG", quality=int(rng.integers(85, 96))
    )
    return quality.ground_pixels(Photo.open(file.getvalue()), Footprint())


def sample(folder: Path, photos: int) -> dict[str, Pixels]:
    paths = find_photos(folder)
    return {
        path.name: Photo.open(path).decode()
        for path in random.Random(0).sample(paths, min(photos, len(paths)))
    }


def measure(photos: dict[str, Pixels], blurs: list[tuple[str, int]]) -> Floats:
    """A row of sharpnesses for each blur."""
    rng = np.random.default_rng(0)
    return np.array(
        [
            [
                quality.frame_sharpness(photographed(blurred(p, *blur, rng), rng))
                for p in photos.values()
            ]
            for blur in blurs
        ]
    )


def share(label: str, flags: object) -> None:
    hits = np.asarray(flags)
    print(f"  {label:46}{hits.mean():6.1%}  ({hits.sum()} of {hits.size})")


@click.command(help=__doc__)
@click.argument(
    "datasets",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)
@click.option(
    "--photos", default=150, show_default=True, help="At most so many of each split."
)
def main(datasets: tuple[Path, ...], photos: int) -> None:
    train = np.hstack(
        [
            measure(sample(dataset / "train", photos), [SHARP, *BLURRED])
            for dataset in datasets
        ]
    )
    best = min(
        np.arange(0.1, 1, 0.01),
        key=lambda limit: (train[0] < limit).mean() + (train[1:] >= limit).mean(),
    )
    limit = quality.BLURRED_BELOW
    print(
        f"The limit with the fewest errors on {train.shape[1]} training photos is {best:.2f}; {limit} is in use."
    )
    for dataset in datasets:
        valid = sample(dataset / "valid", photos)
        print(f"{dataset.name}/valid")
        share("sharp, but called blurred", measure(valid, [SHARP]) < limit)
        missed = measure(valid, BLURRED) >= limit
        share("blurred, but called sharp", missed)
        for (kind, size_px), row in zip(BLURRED, missed, strict=True):
            share(f"  {kind}, {size_px} px", row)
        for (kind, size_px), row in zip(SLIGHT, measure(valid, SLIGHT), strict=True):
            share(f"slight blur ({kind}, {size_px} px) called blurred", row < limit)
        share(
            "called too dark or bright",
            [
                quality.picture_doubts(p) not in ([], ["blurred"])
                for p in valid.values()
            ],
        )
        patterns = {
            name: ground_pattern(np.asarray(Image.fromarray(p).resize((512, 384))))
            for name, p in valid.items()
        }
        pairs = list(combinations(patterns, 2))
        pairs = random.Random(0).sample(pairs, min(2 * photos, len(pairs)))
        alike = [
            same_ground(patterns[first], patterns[second]) for first, second in pairs
        ]
        share("different photos called the same ground", alike)
        for first, second in compress(
            pairs, alike
        ):  # Frames of one video may truly overlap.
            print(f"    {first} and {second}")


if __name__ == "__main__":
    main()
