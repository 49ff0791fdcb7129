"""A photo on its way in, and the sources that need no camera."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from survey.counting.photo import read_photo
from survey.errors import NotAssessed

DEMO_MEANS = {"daisy": 32, "dandelion": 15, "tulip": 7, "rose": 4, "sunflower": 2}


@dataclass(frozen=True, slots=True)
class Shot:
    source: str
    photo: bytes
    unreadable: str | None = None
    """Why there is no photo."""
    truth: dict[str, int] | None = None
    """Known only to the demo camera."""


def file_shots(paths: Sequence[Path]) -> Iterator[Shot]:
    for path in paths:
        try:
            yield Shot(str(path), read_photo(path))
        except NotAssessed as error:
            yield Shot(str(path), b"", str(error))


def demo_shot(seed: int) -> Shot:
    """A rendered square metre of meadow, at 30 megapixels."""
    import numpy as np

    from survey.demo.meadow import render, scatter

    rng = np.random.default_rng(seed)
    meadow = render(scatter({name: int(rng.poisson(mean)) for name, mean in DEMO_MEANS.items()}, seed), seed)
    return Shot(f"demo-{seed}.jpg", meadow.jpeg(), truth=meadow.counts)


def demo_shots(first_seed: int) -> Iterator[Shot]:
    return map(demo_shot, count(first_seed))
