"""Shared by the tests: running commands, and making photos and records."""

import json
import math
from datetime import datetime, timedelta, timezone
from pathlib import Path

from click.testing import CliRunner

from survey.cli import main
from survey.demo.meadow import render, scatter
from survey.models.file import ModelFile, pack
from survey.records.corrections import Edit
from survey.records.entries import Count, Frame
from survey.records.folder import sha256
from survey.records.journal import JournalRow

NOON = datetime(2026, 6, 1, 12, tzinfo=timezone(timedelta(hours=2)))
STARTER = Path(__file__).parent / "fixtures/starter.wfm"
"""The first release's built-in model, of format 2. It knows the demo's species."""
MODEL_ID = "a" * 64


def run(*arguments, command=main, status=0, **options):
    result = CliRunner().invoke(
        command, [str(a) for a in arguments], catch_exceptions=False, **options
    )
    assert status in (None, result.exit_code), result.output
    return result


def lines(*arguments, **options):
    return [
        json.loads(line)
        for line in run(*arguments, "--json", **options).stdout.splitlines()
    ]


def pairing_code(hub_folder, url):
    return run("hub", "pair", "rig", "--url", url, "--data", hub_folder).stdout.strip()


def meadow(counts, seed=0, size=(960, 640)):
    """A rendered meadow, small enough to be counted as it is."""
    return render(scatter(counts, seed, size, size_range_px=(60, 130)), seed, size)


def write_meadow(path, counts, seed=0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    meadow(counts, seed).image.save(path, quality=92, **options)
    return path


def real_model(path, **members):
    starter = ModelFile.load(STARTER)
    path.write_bytes(
        pack(
            starter.card.model_copy(update={"trial_only": False, "name": path.stem}),
            starter.members | members,
        )
    )
    return ModelFile.load(path)


def frame_entry(photo, **fields):
    defaults = {
        "source": "a.jpg",
        "suffix": ".jpg",
        "width": 6720,
        "height": 4480,
        "site": "Dommel",
        "plot": "1",
        "taken": NOON,
        "time_source": "gps",
        "clock_trusted": True,
        "device_time": NOON,
        "area_m2": 1,
        "area_basis": "quadrat",
        "device": "rig",
    }
    return Frame(frame_id=sha256(photo), **defaults | fields)


def box(number, shift=0):
    return (
        100.0 * (number % 60) + shift,
        100.0 * (number // 60),
        100.0 * (number % 60) + 80 + shift,
        100.0 * (number // 60) + 80,
    )


def count_entry(frame_id, counts, shift=0, **fields):
    """Flower number n is at `box(n)`."""
    labels = [label for label, fcus in enumerate(counts.values()) for _ in range(fcus)]
    detections = [
        (box(number, shift), [(label, 0.9)]) for number, label in enumerate(labels)
    ]
    defaults = {"model_id": MODEL_ID, "trial_only": False, "backend": "cpu"}
    return Count(
        frame_id=frame_id,
        species=tuple(counts),
        detections=detections,
        **defaults | fields,
    )


def log(survey, photo, counts=None, **fields):
    frame = frame_entry(photo, **fields)
    survey.store_photo(frame.frame_id, frame.suffix, photo)
    survey.log_frame(
        frame, *([] if counts is None else [count_entry(frame.frame_id, counts)])
    )
    return frame.frame_id


def fix_flower(survey, frame_id, at, new_box, species, author="ana"):
    """Fix the flower that is nearest to the box `at`, or with None, add one."""
    state = survey.existing(frame_id)
    flower_id = None
    if at:
        flower_id = min(state.flowers, key=lambda flower: math.dist(flower.box, at)).id
    edit = Edit(survey, author)
    edit.fix_flower(state, flower_id, new_box, species)
    return edit


def exchange(*copies):
    """Give each of these copies of a survey every row that any of them has."""
    sql = "SELECT writer, seq, clock, kind, key, body FROM journal"
    rows = [JournalRow(*row) for copy in copies for row in copy.db.execute(sql)]
    for copy in copies:
        copy.receive(rows)


TINY = [
    "--backbone",
    "test_resnet",
    "--weights",
    "none",
    "--crop-px",
    128,
    "--batch-size",
    16,
]
"""A network small enough to learn rendered flowers within a test."""


def write_dataset(
    folder, photos, species=("daisy", "dandelion", "rose"), first_seed=100
):
    from survey_trainer.datasets.meadows import save_meadow

    for seed in range(first_seed, first_seed + photos):
        counts = dict.fromkeys(species, 5) if seed % 6 else {}
        flowers = scatter(counts, seed, (384, 320), size_range_px=(28, 56))
        save_meadow(
            render(flowers, seed, (384, 320)),
            folder / f"202106{seed % 9 + 10}1200{seed % 60:02}-Marsh.jpg",
        )
    return folder
