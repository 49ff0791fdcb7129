"""Measures a finder on real photos, and on frames with a known number of flowers.

    python benchmarks/finder.py DATA [--model FILE] [--draw FOLDER]

DATA holds the folders `meadow`, `flight`, `quadrats` and `flowers5`, which
docs/finder.md describes. Every count is made by `survey.Model`, at the model's own
threshold. Each line is printed as soon as it is known.
"""

import argparse
import io
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment

import survey
from survey.demo.flowers import LOOKS
from survey.demo.meadow import FRAME_PX, render, scatter
from survey.geometry import Floats, centres, sides
from survey_trainer.datasets.reader import read_datasets
from survey_trainer.finder.cutouts import cut_out_flower, is_clean, stands_alone

TILE_M2 = 0.1
QUADRAT_M2 = 0.25
FRAMES = {28: (600, 700), 150: (70, 700), 704: (70, 160)}
"""For each number of flowers in a 30-megapixel frame, their range of widths."""


def found_labels(result: survey.Result, labels: Floats) -> int:
    """How many labelled boxes hold the centre of a detection, one to one."""
    boxes = np.array([flower.box for flower in result.detections]).reshape(-1, 4)
    points = centres(boxes)[:, None]
    inside = ((labels[:, :2] <= points) & (points <= labels[:, 2:])).all(axis=2)
    return int(inside[linear_sum_assignment(inside, maximize=True)].sum())


def meadow(model: survey.Model, folder: Path) -> None:
    totals = {}
    for site in sorted(folder.iterdir()):
        totals[site.name] = np.zeros(3, int)
        for photo in read_datasets([site]).photos:
            result = model.count(photo.path, area_m2=TILE_M2)
            found = found_labels(result, photo.boxes)
            totals[site.name] += (len(photo.boxes), found, len(result.detections))
    totals["all sites"] = sum(totals.values())
    for name, (labels, found, detections) in totals.items():
        print(
            f"meadow, {name}: {found} of {labels} labels found ({found / labels:.1%}), "
            f"{detections / labels:.2f} detections per label"
        )


def flight(model: survey.Model, folder: Path) -> None:
    """The area comes from the drone's height, as it does for a user."""
    detections = 0
    megapixels = 0.0
    for result in model.count_all(folder):
        detections += len(result.detections)
        with Image.open(result.photo) as image:
            megapixels += image.width * image.height / 1e6
    print(
        f"flight: {detections} detections, {detections / megapixels:.2f} per megapixel"
    )


def jpeg(image: Image.Image, quality: int) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return file.getvalue()


def variants(image: Image.Image) -> Iterator[tuple[str, Image.Image | bytes]]:
    yield "as it is", image
    for turn in Image.Transpose:
        yield turn.name.lower(), image.transpose(turn)
    for quality in (60, 70, 80, 90, 95):
        yield f"quality {quality}", jpeg(image, quality)
    half = (image.width // 2, image.height // 2)
    yield "half size", image.resize(half, Image.Resampling.LANCZOS)


def quadrats(model: survey.Model, folder: Path, draw: Path | None) -> None:
    for path in sorted(folder.iterdir()):
        result = model.count(path, area_m2=QUADRAT_M2)
        print(f"{path.name}: {len(result.detections)} detections")
        if draw:
            result.draw().save(draw / path.name)
        with Image.open(path) as image:
            counts = {
                name: len(model.count(variant, area_m2=QUADRAT_M2).detections)
                for name, variant in variants(image)
            }
        middle = median(counts.values())
        furthest = max(abs(count - middle) for count in counts.values())
        print(
            f"  median {middle}, at most {furthest / max(1, middle):.1%} off: {counts}"
        )


def real_daisies(folder: Path) -> list[Image.Image]:
    """Whole daisies, seen from above, cut out of photos that no finder trains on."""
    daisies = []
    for photo in read_datasets([folder]).photos:
        for index, box in enumerate(photo.boxes):
            width, height = sides(photo.boxes)[index]
            from_above = 0.85 < width / height < 1 / 0.85
            if photo.names[index] != "daisy" or not from_above or width < 120:
                continue
            if stands_alone(photo.boxes, index, photo.size):
                cutout = cut_out_flower(photo.decode(), box)
                if is_clean(cutout, box):
                    daisies.append(Image.fromarray(cutout))
    return daisies


def known_frames(model: survey.Model, daisies: list[Image.Image]) -> None:
    names = list(LOOKS)
    for total, widths in FRAMES.items():
        counts = {
            name: len(range(n, total, len(names))) for n, name in enumerate(names)
        }
        flowers = scatter(counts, seed=total, size_range_px=widths)
        drawn = model.count(render(flowers, total).jpeg(), area_m2=1)

        frame = render([], total, FRAME_PX).image
        for number, flower in enumerate(flowers):
            left, top, right, bottom = map(round, flower.box)
            daisy = daisies[number % len(daisies)].resize((right - left, bottom - top))
            frame.paste(daisy, (left, top), daisy)
        real = model.count(jpeg(frame, 94), area_m2=1)
        print(
            f"{total} flowers of {widths[0]} to {widths[1]} px: "
            f"{len(drawn.detections)} if drawn, "
            f"{len(real.detections)} if copies of {len(daisies)} real daisies"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", help="A model file, in place of the built-in one.")
    parser.add_argument("--draw", type=Path, help="A folder for the quadrats' boxes.")
    given = parser.parse_args()
    loaded = survey.Model.load(given.model)
    meadow(loaded, given.data / "meadow")
    flight(loaded, given.data / "flight")
    quadrats(loaded, given.data / "quadrats", given.draw)
    known_frames(loaded, real_daisies(given.data / "flowers5/valid"))
