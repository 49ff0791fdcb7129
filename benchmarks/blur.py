"""This script calibrates the blur verdict on real photos with known blur added.

    python benchmarks/blur.py DATASET...

It also checks the other verdicts for false alarms. Each DATASET has `train` and `valid`
folders. The limit is chosen on the first, and errors are given for the second. A photo
as it comes counts as sharp, though some are not, so false alarms are an upper bound.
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

# A blur is a kind and a size in pixels: a Gaussian's sigma, or a streak's length.
SHARP = ("none", 0)
BLURRED = [("Gaussian", 2), ("Gaussian", 4), ("motion", 9), ("motion", 17)]
SLIGHT = [("Gaussian", 1), ("motion", 5)]
"""For these slight blurs, neither verdict is wrong."""
MAX_NOISE_LEVELS = 4


def blurred(
    pixels: Pixels, kind: str, size_px: int, rng: np.random.Generator
) -> Floats:
    """Apply a Gaussian blur, or a motion blur in a random direction."""
    values = pixels.astype(np.float32)
    if kind != "motion":
        return ndimage.gaussian_filter(values, (size_px, size_px, 0))
    streak = np.zeros((size_px, size_px), np.float32)
    streak[size_px // 2] = 1
    streak = ndimage.rotate(streak, rng.uniform(0, 180), reshape=False, order=1)
    padded = np.pad(values, [(size_px // 2,), (size_px // 2,), (0,)], "reflect")
    kernel = streak[..., None] / streak.sum()
    return signal.fftconvolve(padded, kernel, "valid", axes=(0, 1))


def photographed(values: Floats, rng: np.random.Generator) -> Pixels:
    """Add sensor noise and JPEG artefacts, which follow blur and look like detail."""
    noise_levels = rng.uniform(1, MAX_NOISE_LEVELS)
    noisy = values + noise_levels * rng.standard_normal(values.shape, np.float32)
    image = Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))
    file = io.BytesIO()
    image.save(file, "JPEG", quality=int(rng.integers(85, 96)))
    return quality.ground_pixels(Photo.open(file.getvalue()), Footprint())


def sample(folder: Path, photos: int) -> dict[str, Pixels]:
    """Decode a random sample of a folder's photos, by file name."""
    paths = find_photos(folder)
    return {
        path.name: Photo.open(path).decode()
        for path in random.Random(0).sample(paths, min(photos, len(paths)))
    }


def measure(photos: dict[str, Pixels], blurs: list[tuple[str, int]]) -> Floats:
    """Return the sharpness of each photo under each blur: shape (blurs, photos)."""
    rng = np.random.default_rng(0)
    sharpness = np.zeros((len(blurs), len(photos)))
    for row, (kind, size_px) in enumerate(blurs):
        for column, pixels in enumerate(photos.values()):
            picture = photographed(blurred(pixels, kind, size_px, rng), rng)
            sharpness[row, column] = quality.frame_sharpness(picture)
    return sharpness


def print_share(label: str, flags: object) -> None:
    hits = np.asarray(flags)
    print(f"  {label:46}{hits.mean():6.1%}  ({hits.sum()} of {hits.size})")


def report_best_limit(datasets: tuple[Path, ...], photos: int) -> None:
    tables = [
        measure(sample(dataset / "train", photos), [SHARP, *BLURRED])
        for dataset in datasets
    ]
    sharpness = np.hstack(tables)

    def error_rate(limit: float) -> float:
        false_alarms = (sharpness[0] < limit).mean()
        misses = (sharpness[1:] >= limit).mean()
        return false_alarms + misses

    best = min(np.arange(0.1, 1, 0.01), key=error_rate)
    print(
        f"The limit with the fewest errors on {sharpness.shape[1]} training photos is "
        f"{best:.2f}; {quality.BLURRED_BELOW} is in use."
    )


def report_blur_errors(photos: dict[str, Pixels]) -> None:
    limit = quality.BLURRED_BELOW
    print_share("sharp, but called blurred", measure(photos, [SHARP]) < limit)
    missed = measure(photos, BLURRED) >= limit
    print_share("blurred, but called sharp", missed)
    for (kind, size_px), row in zip(BLURRED, missed, strict=True):
        print_share(f"  {kind}, {size_px} px", row)
    for (kind, size_px), row in zip(SLIGHT, measure(photos, SLIGHT), strict=True):
        print_share(f"slight blur ({kind}, {size_px} px) called blurred", row < limit)


def report_exposure_errors(photos: dict[str, Pixels]) -> None:
    doubts = [quality.picture_doubts(pixels) for pixels in photos.values()]
    badly_exposed = [found not in ([], ["blurred"]) for found in doubts]
    print_share("called too dark or bright", badly_exposed)


def report_repeat_errors(photos: dict[str, Pixels], max_pairs: int) -> None:
    patterns = {
        name: ground_pattern(np.asarray(Image.fromarray(pixels).resize((512, 384))))
        for name, pixels in photos.items()
    }
    pairs = list(combinations(patterns, 2))
    pairs = random.Random(0).sample(pairs, min(max_pairs, len(pairs)))
    alike = [same_ground(patterns[first], patterns[second]) for first, second in pairs]
    print_share("different photos called the same ground", alike)
    # The pairs are listed, because frames of one video may truly overlap.
    for first, second in compress(pairs, alike):
        print(f"    {first} and {second}")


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
    report_best_limit(datasets, photos)
    for dataset in datasets:
        valid = sample(dataset / "valid", photos)
        print(f"{dataset.name}/valid")
        report_blur_errors(valid)
        report_exposure_errors(valid)
        report_repeat_errors(valid, max_pairs=2 * photos)


if __name__ == "__main__":
    main()
