"""The counter's own logic, on a detector that knows the truth and distorts it as a network would."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from survey.counting.counter import Counter
from survey.counting.detections import Detections
from survey.counting.detector import Proposals, window_masks
from survey.counting.footprint import Footprint, working_size
from survey.counting.geometry import Rect, Size, areas, centres, iou, round_up, sides
from survey.counting.photo import Photo
from survey.counting.rules import Rules
from survey.counting.tiling import plan_tiles, quarters
from survey.errors import NotAssessed

RULES = Rules(
    species=("a", "b", "c"),
    thresholds=(0.5,) * 3,
    pixels_per_m2=7.5e6,
    coarsest_pixels_per_m2=1e4,
    largest_fcu_px=384,
    max_tile_px=1280,
    strides=(8, 16, 32),
)


@dataclass
class Oracle:
    """Reports even slivers at a tile's edge, with jittered boxes and a random species each time."""

    truth: np.ndarray
    rects: list
    jitter: float = 0.06
    budget: int = 40
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def scan(self, tile):
        rect = self.rects.pop(0)
        assert Size.of(tile) == rect.size
        noise = self.rng.uniform(-self.jitter, self.jitter, self.truth.shape) * np.tile(sides(self.truth), 2)
        boxes = rect.clip(self.truth + noise) - rect.offset
        boxes = boxes[areas(boxes) > 0]

        def search(window):
            inside = boxes[((centres(boxes) >= window[:2]) & (centres(boxes) < window[2:])).all(axis=1)]
            kept = inside[: self.budget]
            scores = np.eye(3)[self.rng.integers(3, size=len(kept))] * self.rng.uniform(0.6, 1, (len(kept), 1))
            return Proposals(Detections(kept, scores), len(inside) > self.budget)

        return search


def tiles_of(size):
    return plan_tiles(size, RULES.max_tile_px, RULES.largest_fcu_px, 32)


def counter_for(truth, size, **options):
    return Counter(Oracle(np.array(truth, float).reshape(-1, 4), [t.rect for t in tiles_of(size)], **options), RULES)


def detect(truth, size, **options):
    return counter_for(truth, size, **options).detect(np.broadcast_to(np.uint8(0), (size.height, size.width, 3)))


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.integers(40, 5000), st.integers(40, 4000), st.integers(0, 10**6))
def test_tiling_changes_no_total_for_any_frame_size(width, height, seed):
    rng, size = np.random.default_rng(seed), Size(width, height)
    truth = np.zeros((0, 4))
    for _ in range(rng.integers(250)):
        extent = np.minimum(32 * 11.7 ** rng.random() * rng.uniform(0.7, 1, 2), size)
        corner = rng.random(2) * (size - extent)
        box = np.array([[*corner, *(corner + extent)]])
        if not (iou(box, truth) > 0.15).any():
            truth = np.vstack([truth, box])
    found = detect(truth, size, rng=rng)
    assert len(found) == len(truth)
    assert (iou(truth, found.boxes).max(axis=1, initial=0) > 0.7).all()


@pytest.mark.parametrize("side", [32, 77, 200, 375])
def test_flower_on_a_four_tile_corner_or_any_tile_edge_counts_once(side):
    size = Size(2100, 2100)
    first, *_, last = tiles_of(size)
    lines = [first.core[2], first.rect.right, last.rect.left]
    places = [line + shift for line in lines for shift in (-side / 2, -7, 0, 7, side / 2)]
    for x in places:
        for y in places:
            assert len(detect([x - side / 2, y - side / 2, x + side / 2, y + side / 2], size)) == 1


@pytest.mark.parametrize("second", [(120, 0, 320, 200), (55, 55, 145, 145)], ids=["touching", "inside"])
def test_two_flowers_on_a_seam_stay_two(second):
    size = Size(2100, 600)
    seam = tiles_of(size)[0].core[2]
    for shift in range(-400, 200, 20):
        assert (
            len(detect(np.array([(0, 0, 200, 200), second]) + np.array([seam + shift, 50] * 2), size, jitter=0.02)) == 2
        )


def test_a_heap_beyond_any_budget_is_not_assessed_rather_than_undercounted():
    with pytest.raises(NotAssessed, match="too crowded"):
        detect([(100, 100, 110, 110)] * 50, Size(300, 300), jitter=0)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(1, 20000))
def test_tiles_cover_the_frame_overlap_enough_and_share_one_padded_size(width):
    rects = [tile.rect for tile in tiles_of(Size(width, 100))]
    assert (rects[0].left, rects[-1].right) == (0, width)
    assert all(rect.left % 32 == 0 and rect.size.width <= RULES.max_tile_px for rect in rects)
    assert all(a.right - b.left >= RULES.largest_fcu_px for a, b in zip(rects, rects[1:], strict=False))  # noqa: RUF007
    assert len({round_up(rect.size.width, 32) for rect in rects}) == 1


def test_the_quarters_of_a_window_share_out_its_cells():
    window, size = Rect(3, 10, 301, 255), Size(320, 256)
    parts = [window_masks(quarter, size, (8, 32)) for quarter in quarters(window)]
    for level, whole in enumerate(window_masks(window, size, (8, 32))):
        assert whole.any()
        assert np.array_equal(sum(part[level] for part in parts), whole)


@pytest.mark.parametrize(
    ("frame", "area_m2", "expected"),
    [
        ((6720, 4480), 1, (3360, 2240)),
        ((6720, 4480), 0.25, (1680, 1120)),
        ((6720, 4480), 9, (6720, 4480)),
        ((500, 333), 1, (500, 333)),
    ],
)
def test_frames_are_reduced_by_ground_resolution_and_never_enlarged(frame, area_m2, expected):
    assert working_size(Size(*frame), Footprint(area_m2), 7.5e6) == expected


@pytest.fixture
def photo(tmp_path):
    Image.new("RGB", (1000, 800)).save(tmp_path / "a.jpg")
    return Photo.open(tmp_path / "a.jpg")


def test_a_quadrat_sets_the_scale_and_only_flowers_centred_inside_it_count(photo):
    diamond = Footprint(0.1 / 7.5, "quadrat", ((0.5, 0), (1, 0.5), (0.5, 1), (0, 0.5)))
    truth = [(230, 180, 270, 220), (10, 10, 50, 50)]
    found = counter_for(truth, Size(500, 400), jitter=0).count(photo, diamond)
    assert found.boxes == pytest.approx(np.array([[460, 360, 540, 440]]))


def test_a_frame_coarser_than_the_model_knows_is_not_assessed(photo):
    with pytest.raises(NotAssessed, match="too coarse: 8,000 pixels per m²"):
        counter_for([], photo.size).count(photo, Footprint(100))
