from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from survey.demo.flowers import LOOKS
from survey.demo.meadow import DrawnFlower, render, scatter

SMALL = (900, 600)


def test_meadow_holds_exactly_the_counts_asked_for() -> None:
    counts = {"daisy": 7, "rose": 2, "sunflower": 1}
    assert render(scatter(counts, 1, SMALL), 1, SMALL).counts == counts


def test_meadow_may_be_empty() -> None:
    assert render(scatter({}, 1, SMALL), 1, SMALL).counts == {}


def test_crowd_of_704_lies_separate_inside_the_frame() -> None:
    counts = {"daisy": 200, "tulip": 104, "sunflower": 400}
    flowers = scatter(counts, 2)
    boxes = [flower.box for flower in flowers]
    assert Counter(flower.species for flower in flowers) == counts
    assert all(
        0 <= left < right <= 6720 and 0 <= top < bottom <= 4480
        for left, top, right, bottom in boxes
    )
    assert all(
        a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
        for a, b in combinations(boxes, 2)
    )


def test_size_range_overrides_every_species() -> None:
    counts = {"daisy": 5, "sunflower": 5}
    for flower in scatter(counts, 3, SMALL, size_range_px=(80, 90)):
        left, top, right, bottom = flower.box
        assert 80 <= max(right - left, bottom - top) <= 90


def test_seed_alone_decides_the_picture() -> None:
    def picture(seed: int) -> bytes:
        return render(scatter({"tulip": 3}, seed, SMALL), seed, SMALL).jpeg()

    assert picture(4) == picture(4) != picture(5)


@pytest.mark.parametrize("species", LOOKS)
@pytest.mark.parametrize("box", [(40, 30, 105, 90), (20, 10, 700, 590)])
def test_petals_fill_their_box(species: str, box: tuple[int, int, int, int]) -> None:
    bare = np.asarray(render([], 6, SMALL).image, dtype=int)
    drawn = np.asarray(render([DrawnFlower(species, box)], 6, SMALL).image, dtype=int)
    # Shadows only darken, so whatever got brighter is flower.
    rows, columns = np.nonzero((drawn - bare).max(axis=2) > 25)
    extent = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    assert extent == pytest.approx(box, abs=3)


def test_impossible_crowd_is_refused() -> None:
    with pytest.raises(ValueError, match=r"500 flowers .* do not fit in 900x600"):
        scatter({"daisy": 500}, 7, SMALL)
