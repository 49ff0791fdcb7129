"""The counter's own logic, on a detector that knows the truth and distorts it as a network would."""

from dataclasses import dataclass, field
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from survey.counting.config import CountingConfig
from survey.counting.counter import FlowerCounter
from survey.counting.detections import Detections
from survey.counting.detector import Scan, padded_size
from survey.counting.suppression import find_nested_pairs, find_overlapping_pairs
from survey.counting.tiling import plan_tiles
from survey.errors import NotAssessed
from survey.geometry import (
    Rect,
    Size,
    areas,
    centres,
    iou,
    round_up,
    shared_areas,
    sides,
)
from survey.ground.footprint import Footprint, working_size
from survey.imaging.photo import Photo

CONFIG = CountingConfig(
    species=("a", "b", "c"),
    thresholds=(0.5,) * 3,
    naming_score=0.6,
    pixels_per_m2=7.5e6,
    coarsest_pixels_per_m2=1e4,
    largest_fcu_px=384,
    max_tile_px=1280,
    strides=(8, 16, 32),
    lowest_objectness=0.1,
    objectness_weight=0.5,
)


@cache
def cell_corners(size):
    levels = (
        np.mgrid[: size.height : stride, : size.width : stride].reshape(2, -1)
        for stride in CONFIG.strides
    )
    return np.hstack(list(levels))[[1, 0, 1, 0]].T


@dataclass
class Oracle:
    """Reports even slivers at a tile's edge, with jittered boxes and a random species each time."""

    truth: np.ndarray
    rects: list
    jitter: float = 0.06
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def scan(self, tile):
        rect = self.rects.pop(0)
        assert Size.of(tile) == rect.size
        noise = self.rng.uniform(-self.jitter, self.jitter, self.truth.shape) * np.tile(
            sides(self.truth), 2
        )
        boxes = rect.clip(self.truth + noise) - rect.offset
        boxes = boxes[areas(boxes) > 0]

        size = padded_size(rect.size, 32)
        corners = cell_corners(size)
        cells = self.rng.choice(len(corners), len(boxes), replace=False)
        objectness, anchor_boxes = (
            np.full((len(corners), 1), -9.0),
            np.zeros((len(corners), 4)),
        )
        objectness[cells], anchor_boxes[cells] = 3, boxes - corners[cells]

        def classify(proposals):
            scores = np.eye(3)[
                self.rng.integers(3, size=len(proposals))
            ] * self.rng.uniform(0.6, 1, (len(proposals), 1))
            return Detections.from_class_scores(proposals, scores)

        return Scan(size, objectness, anchor_boxes, classify)


def tiles_of(size):
    return plan_tiles(size, CONFIG.max_tile_px, CONFIG.largest_fcu_px, 32)


def counter_for(truth, size, **options):
    return FlowerCounter(
        Oracle(
            np.array(truth, float).reshape(-1, 4),
            [t.rect for t in tiles_of(size)],
            **options,
        ),
        CONFIG,
    )


def detect(truth, size, **options):
    return counter_for(truth, size, **options).detect(
        np.broadcast_to(np.uint8(0), (size.height, size.width, 3))
    )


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
    places = [
        line + shift for line in lines for shift in (-side / 2, -7, 0, 7, side / 2)
    ]
    for x in places:
        for y in places:
            assert (
                len(
                    detect(
                        [x - side / 2, y - side / 2, x + side / 2, y + side / 2], size
                    )
                )
                == 1
            )


@pytest.mark.parametrize(
    "second", [(120, 0, 320, 200), (55, 55, 145, 145)], ids=["touching", "inside"]
)
def test_two_flowers_on_a_seam_stay_two(second):
    size = Size(2100, 600)
    seam = tiles_of(size)[0].core[2]
    for shift in range(-400, 200, 20):
        assert (
            len(
                detect(
                    np.array([(0, 0, 200, 200), second])
                    + np.array([seam + shift, 50] * 2),
                    size,
                    jitter=0.02,
                )
            )
            == 2
        )


def fixed_detector(*tiles):
    """Finds in each tile, in turn, the given pairs of a box and its class scores."""
    remaining = list(tiles)

    def scan(tile):
        boxes, class_scores = map(np.array, zip(*remaining.pop(0), strict=True))
        size = padded_size(Size.of(tile), 32)
        corners = cell_corners(size)
        objectness = np.full((len(corners), 1), -9.0)
        objectness[: len(boxes)] = 9
        anchor_boxes = np.zeros((len(corners), 4))
        anchor_boxes[: len(boxes)] = boxes - corners[: len(boxes)]

        def classify(proposals):
            own = iou(proposals, boxes).argmax(axis=1)
            return Detections.from_class_scores(proposals, class_scores[own])

        return Scan(size, objectness, anchor_boxes, classify)

    return SimpleNamespace(scan=scan)


def counted(size, *tiles):
    config = CONFIG.model_copy(update={"objectness_weight": 0})
    pixels = np.zeros((size.height, size.width, 3), np.uint8)
    found = FlowerCounter(fixed_detector(*tiles), config).detect(pixels)
    return found.above(config.thresholds)


def test_a_sure_flower_of_unsure_species_counts_without_a_name():
    found = counted(Size(300, 300), [((10, 10, 60, 60), (0.49, 0.49, 0))])
    assert found.flower_scores == pytest.approx([0.98])
    assert found.named(CONFIG).tolist() == [False]


def test_of_two_boxes_on_a_flower_the_one_surer_of_a_flower_is_kept():
    unsure_species = ((10, 10, 60, 60), (0.49, 0.49, 0))
    unsure_flower = ((22, 10, 72, 60), (0, 0, 0.6))
    found = counted(Size(300, 300), [unsure_flower, unsure_species])
    assert found.flower_scores == pytest.approx([0.98])


@pytest.mark.parametrize("from_seam_px", [-30, 30])
@pytest.mark.parametrize("scores", [(0.9, 0.2), (0.2, 0.9)])
def test_where_two_tiles_disagree_on_a_flower_the_one_that_owns_it_decides(
    scores, from_seam_px
):
    size = Size(2100, 300)
    left, right = tiles_of(size)
    x = left.core[2] + from_seam_px
    box = np.array([x - 25, 100, x + 25, 150])
    found = counted(
        size,
        [(box, (scores[0], 0, 0))],
        [(box - right.rect.offset, (scores[1], 0, 0))],
    )
    owners_score = scores[0] if from_seam_px < 0 else scores[1]
    assert len(found) == (1 if owners_score > 0.5 else 0)


@pytest.mark.parametrize("seed", range(5))
def test_nested_pairs_are_those_that_comparing_every_pair_finds(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 300, (200, 2))
    boxes = np.hstack([corners, corners + rng.uniform(5, 90, (200, 2))])
    inside = shared_areas(boxes[:, None], boxes) >= 0.7 * areas(boxes)
    offsets = (centres(boxes) - centres(boxes)[:, None]) / sides(boxes)[:, None]
    inside &= np.hypot(offsets[..., 0], offsets[..., 1]) <= 0.5
    expected = np.argwhere(np.triu(inside | inside.T, 1)).tolist()
    assert expected
    pairs = set(zip(*find_nested_pairs(boxes, 0.7), strict=True))
    assert pairs == set(map(tuple, expected))


@pytest.mark.parametrize(("suppress_nested", "flowers"), [(True, 2), (False, 3)])
def test_a_large_flowers_disc_is_no_flower_to_a_model_that_says_so(
    suppress_nested, flowers
):
    whole = ((10, 10, 210, 210), (0.9, 0, 0))
    disc = ((90, 90, 130, 130), (0.7, 0, 0))
    neighbour = ((10, 10, 50, 50), (0.7, 0, 0))
    config = CONFIG.model_copy(update={"suppress_nested": suppress_nested})
    counter = FlowerCounter(fixed_detector([whole, disc, neighbour]), config)
    assert len(counter.detect(np.zeros((300, 300, 3), np.uint8))) == flowers


@pytest.mark.parametrize(
    ("pixels_per_m2", "enlargement"),
    [(4e6, None), (3.9e6, 1.42), (2.56e6, 1.75), (1e6, 2), (2e5, None)],
)
def test_coarser_frames_are_enlarged_more_within_limits(pixels_per_m2, enlargement):
    limits = {
        "second_look_below_pixels_per_m2": 4e6,
        "second_look_above_pixels_per_m2": 2.5e5,
        "most_enlargement": 2,
    }
    config = CONFIG.model_copy(update=limits)
    assert config.enlargement(pixels_per_m2) == pytest.approx(enlargement, abs=0.01)


def test_five_thousand_small_flowers_in_one_tile_are_all_counted():
    corners = np.mgrid[:1260:18, :1260:17].reshape(2, -1).T
    assert (
        len(detect(np.hstack([corners, corners + 15]), Size(1280, 1280)))
        == len(corners)
        > 5000
    )


def test_a_heap_that_would_exhaust_the_memory_is_not_assessed():
    with pytest.raises(NotAssessed, match="too crowded"):
        detect([(100, 100, 110, 110)] * 7000, Size(800, 800), jitter=0)


@pytest.mark.parametrize("min_iou", [0.45, 0.7])
@pytest.mark.parametrize("seed", range(5))
def test_suppression_keeps_what_the_plain_greedy_rule_keeps(seed, min_iou):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 60, (400, 2))
    boxes, kept = np.hstack([corners, corners + rng.uniform(10, 70, (400, 2))]), []
    for row, overlap in enumerate(iou(boxes, boxes)):
        if not (overlap[kept] >= min_iou).any():
            kept.append(row)
    assert (
        np.flatnonzero(find_overlapping_pairs(boxes, min_iou).survivors(400)).tolist()
        == kept
    )


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(1, 20000))
def test_tiles_cover_the_frame_overlap_enough_and_share_one_padded_size(width):
    rects = [tile.rect for tile in tiles_of(Size(width, 100))]
    assert (rects[0].left, rects[-1].right) == (0, width)
    assert all(
        rect.left % 32 == 0 and rect.size.width <= CONFIG.max_tile_px for rect in rects
    )
    assert all(
        a.right - b.left >= CONFIG.largest_fcu_px
        for a, b in zip(rects, rects[1:], strict=False)  # noqa: RUF007
    )
    assert len({round_up(rect.size.width, 32) for rect in rects}) == 1


@pytest.mark.parametrize(
    ("frame", "area_m2", "expected"),
    [
        ((6720, 4480), 1, (3360, 2240)),
        ((6720, 4480), 0.25, (1680, 1120)),
        ((6720, 4480), 9, (6720, 4480)),
        ((500, 333), 1, (500, 333)),
    ],
)
def test_frames_are_reduced_by_ground_resolution(frame, area_m2, expected):
    assert working_size(Size(*frame), Footprint(area_m2), 7.5e6) == expected


@pytest.fixture
def photo(tmp_path):
    Image.new("RGB", (1000, 800)).save(tmp_path / "a.jpg")
    return Photo.open(tmp_path / "a.jpg")


@pytest.mark.parametrize(("area_m2", "flowers"), [(1, 3), (0.2, 2)])
def test_a_second_look_at_a_coarse_frame_adds_what_was_missed_and_doubles_nothing(
    area_m2, flowers, tmp_path
):
    Image.new("RGB", (500, 400)).save(tmp_path / "a.jpg")
    truth = np.array(
        [(100, 100, 400, 390), (10, 10, 60, 60), (450, 20, 460, 30)], float
    )
    looks = [
        Oracle(truth[:2], [Rect(0, 0, 500, 400)]),
        Oracle(1.4 * truth[1:], [Rect(0, 0, 700, 560)]),
    ]
    config = CONFIG.model_copy(update={"second_look_below_pixels_per_m2": 5e5})
    counter = FlowerCounter(
        SimpleNamespace(scan=lambda tile: looks.pop(0).scan(tile)), config
    )
    found = counter.count(
        counter.view(Photo.open(tmp_path / "a.jpg"), Footprint(area_m2))
    )
    assert len(found) == flowers
    assert (iou(found.boxes, truth).max(axis=1) > 0.7).all()


def test_a_quadrat_sets_the_scale_and_only_flowers_centred_inside_it_count(photo):
    diamond = Footprint(0.1 / 7.5, "quadrat", ((0.5, 0), (1, 0.5), (0.5, 1), (0, 0.5)))
    truth = [(230, 180, 270, 220), (10, 10, 50, 50)]
    counter = counter_for(truth, Size(500, 400), jitter=0)
    found = counter.count(counter.view(photo, diamond))
    assert found.boxes == pytest.approx(np.array([[460, 360, 540, 440]]))


def test_a_frame_coarser_than_the_model_knows_is_not_assessed(photo):
    with pytest.raises(NotAssessed, match="too coarse: 8,000 pixels per m²"):
        counter_for([], photo.size).view(photo, Footprint(100))
