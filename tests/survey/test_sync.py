"""Sync must survive links that cut, repeat and reorder, and damaged sticks."""

import random
import shutil
from contextlib import suppress

import pytest

from helpers import (
    box,
    count_entry,
    fix_flower,
    lines,
    log,
    real_model,
    run,
    write_meadow,
)
from survey.errors import SurveyError
from survey.records import exchange
from survey.records.backup import back_up
from survey.records.entries import FlowerFix, Plot, Species
from survey.records.folder import SurveyFolder, sha256
from survey.records.status import read_status
from survey.sync import protocol
from survey.sync.collecting import collect
from survey.sync.freeing import free_photos
from survey.sync.hub import Hub
from survey.sync.protocol import Parcel, Unreachable
from survey.sync.stick import Stick
from survey.sync.syncing import sync


class Link:
    """This peer calls a hub directly.

    With `rng`, a call may be cut before or after it acts, repeated, or delivered late.
    """

    def __init__(self, survey, rng=None, late=None):
        self.hub = Hub(survey)
        self.rng = rng
        self.late = late
        self.calls = []

    def call(self, name, action):
        self.calls.append(name)
        fate = "fine"
        if self.rng:
            fate = self.rng.choice(
                ["fine"] * 12 + ["lost", "unanswered", "twice", "late"]
            )
        if fate == "late":
            self.late.append(action)
        for _ in range({"lost": 0, "late": 0, "twice": 2}.get(fate, 1)):
            result = action()
        if fate not in ("fine", "twice"):
            raise Unreachable(fate)
        return result

    name = "the hub"

    def greet(self, ours):
        return self.call("greet", lambda: self.hub.greet(ours))

    def join(self, survey_ids):
        self.hub.join(survey_ids)

    def wanted_photos(self, ours):
        return self.call("wanted", lambda: self.hub.wanted_photos(ours)).wanted

    def report_lacking(self, frame_ids):
        return self.hub.note_lacking(frame_ids).lost

    def fetch_photo(self, frame_row):
        return self.hub.photo_for_rig(frame_row)

    def prove_photos(self, paths):
        return self.hub.prove_photos([path.stem for path in paths])

    def push(self, rows):
        self.call("push", lambda: self.hub.take_rows(Parcel(rows=rows)))

    def pull(self, ours):
        for rows in protocol.batches(
            list(exchange.rows_for_rig(self.hub.survey, ours))
        ):
            yield self.call("pull", lambda rows=rows: Parcel(rows=rows))

    def model(self, model_id):
        return self.hub.survey.model_path(model_id).read_bytes()

    def ask_photos(self, frame_ids):
        return self.call("ask", lambda: self.hub.ask_photos(frame_ids))

    def send_photo(self, path, offset):
        data = path.read_bytes()

        def upload():
            with self.hub.incoming(path.stem, 0, len(data)) as file:
                file.write(data)
            self.hub.accept_photo(path.stem)

        self.call("photo", upload)
        return True


@pytest.fixture
def make(tmp_path):
    (tmp_path / "stick").mkdir()
    return lambda name: SurveyFolder(tmp_path / name, create=True)


def cloned(survey, folder):
    survey.db.close()
    return SurveyFolder(shutil.copytree(survey.folder, folder))


def report(survey):
    path = survey.folder.with_suffix(".csv")
    run("report", "--format", "csv", "--data", survey.folder, "-o", path)
    return path.read_text("utf-8-sig")


def damage_something(stick, rng):
    files = [path for path in sorted(stick.rglob("*")) if path.is_file()]
    if files:
        path = rng.choice(files)
        data = path.read_bytes()
        path.write_bytes(
            rng.choice(
                [data[: len(data) // 2], data[:-3] + b"\0\1\2", bytes(len(data))]
            )
        )


@pytest.mark.parametrize("seed", range(8))
def test_three_rigs_always_leave_the_hub_with_the_same_report(
    make, tmp_path, monkeypatch, seed
):
    monkeypatch.setattr(protocol, "BATCH_BYTES", 900)
    rng = random.Random(seed)
    late = []
    stick = tmp_path / "stick"
    hub = make("hub")
    first = make("first")
    photos = {log(first, b"on the card that was cloned", {"daisy": 3})}
    rigs = [first, cloned(first, tmp_path / "second"), make("third")]
    for step in range(70):
        rig = rng.choice(rigs)
        action = rng.choice(
            [
                "shoot",
                "shoot",
                "correct",
                "net",
                "net",
                "stick",
                "collect",
                "damage",
                "free",
            ]
        )
        if action == "shoot":
            photos.add(
                log(
                    rig,
                    b"photo %d" % step,
                    {"daisy": rng.randrange(1, 5)},
                    plot=str(rng.randrange(3)),
                )
            )
        elif action == "correct":
            where = rng.choice([rig, hub])
            for frame in rng.sample(sorted(photos), 1):
                state = where.frame(frame)
                if state and state.flowers:
                    fix_flower(
                        where,
                        frame,
                        box(0),
                        box(0),
                        rng.choice(["rose", "tulip", None]),
                    )
        elif action == "net":
            with suppress(Unreachable):
                sync(rig, Link(hub, rng, late))
            if late and rng.random() < 0.5:
                late.pop(rng.randrange(len(late)))()
        elif action == "stick":
            sync(rig, Stick(stick))
        elif action == "collect":
            collect(hub, Stick(stick))
        elif action == "damage":
            damage_something(stick, rng)
        else:
            free_photos(rig, Link(hub))
    for rig in rigs * 2:
        sync(rig, Link(hub))
    before = report(hub)
    for action in late:
        action()
    assert report(hub) == before
    assert read_status(hub.db).frames == len(photos)
    assert {
        sha256(path.read_bytes()) for path in hub.folder.glob("photos/*/*")
    } == photos
    calm = make("calm")
    for copy in [*reversed(rigs), hub]:
        sync(copy, Link(calm), photos=False, join=True)
    assert report(calm) == before
    for rig in rigs:
        assert all(
            state.counts == hub.frame(state.id).counts
            for state in filter(None, map(rig.frame, photos))
        )


def test_counts_go_before_photos_and_a_second_sync_sends_nothing(make):
    rig = make("rig")
    hub = make("hub")
    log(rig, b"1", {"daisy": 2})
    link = Link(hub)
    sync(rig, link)
    assert link.calls == ["greet", "push", "wanted", "ask", "photo"]
    link = Link(hub)
    sync(rig, link)
    assert link.calls == ["greet", "wanted"]
    assert read_status(rig.db).unsynced == read_status(hub.db).unsynced == 0


@pytest.mark.parametrize("by_stick", [False, True])
def test_rigs_get_plots_species_and_corrections_to_their_own_frames_only(
    make, tmp_path, by_stick
):
    rig = make("rig")
    other = make("other")
    hub = make("hub")

    def exchange_all():
        for copy in (rig, other) * 2:
            sync(copy, Stick(tmp_path / "stick") if by_stick else Link(hub))
            collect(hub, Stick(tmp_path / "stick"))

    hub.add(
        Plot(site="Dommel", name="1", order=1, latitude=51.4, longitude=5.5),
        Species(name="daisy", sensitive=False),
    )
    log(rig, b"moves the rig's logical clock past the hub's", {}, plot="9")
    own = log(rig, b"1", {"daisy": 2})
    foreign = log(other, b"x", {"daisy": 1}, plot="2")
    exchange_all()
    for frame in (own, foreign):
        fix_flower(hub, frame, box(0), box(0), "rose", "ana")
    exchange_all()
    assert rig.frame(own).counts == {"daisy": 1, "rose": 1}
    assert rig.journal.about(foreign) == []
    assert rig.journal.latest(Species)
    # The plot that the rig typed in does not hide the imported one.
    for copy in (rig, hub):
        assert (
            copy.journal.latest(Plot)[Plot(site="Dommel", name="1").key].latitude
            == 51.4
        )


def test_concurrent_corrections_resolve_alike_and_both_stay_on_record(make):
    rig = make("rig")
    hub = make("hub")
    frame = log(rig, b"1", {"daisy": 1})
    sync(rig, Link(hub))
    fix_flower(rig, frame, box(0), box(0), "rose", "ana")
    fix_flower(hub, frame, box(0), box(0), "tulip", "ben")
    sync(rig, Link(hub))
    assert rig.frame(frame).counts == hub.frame(frame).counts
    assert len(hub.frame(frame).flowers) == 1
    assert {row.entry.author for row in rig.frame(frame).rows(FlowerFix)} == {
        "ana",
        "ben",
    }


def test_a_rig_or_a_hub_restored_from_an_old_backup_hides_nothing(make, tmp_path):
    rig = make("rig")
    hub = make("hub")
    log(rig, b"1", {})
    sync(rig, Link(hub))
    assert (
        back_up(rig, tmp_path / "old-rig") == back_up(hub, tmp_path / "old-hub") == []
    )
    log(rig, b"2", {})
    sync(rig, Link(hub))
    restored = SurveyFolder(tmp_path / "old-rig")
    log(restored, b"3", {})
    sync(restored, Link(hub))
    assert read_status(hub.db).frames == 3
    assert sync(rig, Link(SurveyFolder(tmp_path / "old-hub"))).photos_sent == 1


def test_only_confirmed_photos_are_freed_and_they_do_not_come_back(make, tmp_path):
    rig = make("rig")
    hub = make("hub")
    stick = tmp_path / "stick"
    photo = write_meadow(tmp_path / "a.jpg", {"daisy": 1})
    run("capture", "--source", photo, "--data", rig.folder)
    run("sync", stick, "--data", rig.folder)
    output = run("free", "--data", rig.folder).output
    assert "Freed 0" in output and "1 more are not confirmed" in output
    run("sync", "--collect", stick, "--data", hub.folder)
    log(rig, b"not yet at the hub", {})
    run("sync", stick, "--data", rig.folder)
    assert "Freed 1" in run("free", "--data", rig.folder).stdout
    assert "Freed 0" in run("free", "--data", hub.folder).stdout
    sync(rig, Link(hub))
    assert len(list(rig.folder.glob("photos/*/*"))) == 1
    assert lines("check", "--data", rig.folder)[0] == {
        "verified": 1,
        "freed": 1,
        "recovered": [],
        "problems": [],
        "awaited_photos": [],
        "lost_photos": [],
    }


def test_a_folder_that_syncs_with_itself_frees_nothing(make):
    rig = make("rig")
    log(rig, b"1", {})
    sync(rig, Link(rig))
    with pytest.raises(SurveyError, match="busy freeing"):
        free_photos(rig, Link(rig))
    assert len(list(rig.folder.glob("photos/*/*"))) == 1


def test_a_damaged_photo_is_reported_and_never_confirmed(make):
    rig = make("rig")
    hub = make("hub")
    bad = log(rig, b"1", {})
    good = log(rig, b"2", {})
    rig.photo_path(bad, ".jpg").write_bytes(b"rot")
    assert bad[:12] in sync(rig, Link(hub)).problems[0]
    assert rig.photo_state(bad) == "held"
    assert rig.photo_state(good) == "confirmed"
    assert hub.photo_state(bad) is None


def test_a_new_model_is_switched_in_only_after_its_self_test_passes(make, tmp_path):
    rig = make("rig")
    hub = make("hub")
    good = real_model(tmp_path / "good.wfm")
    hub.install_model(good)
    assert sync(rig, Link(hub)).new_model == "good"
    hub.install_model(
        real_model(
            tmp_path / "bad.wfm",
            **{"reference/crowded.jpg": good.member("reference/large.jpg")},
        )
    )
    assert "self-test" in sync(rig, Link(hub)).problems[0]
    assert rig.model_file().id == rig.current_model().id == good.id


def test_a_rigs_own_model_never_becomes_the_hubs(make, tmp_path):
    rig = make("rig")
    hub = make("hub")
    own = real_model(tmp_path / "own.wfm")
    rig.install_model(own)
    frame = log(rig, b"1")
    rig.add(count_entry(frame, {"daisy": 1}, model_id=own.id))
    sync(rig, Link(hub))
    assert hub.current_model() is None
    assert hub.frame(frame).counts == {"daisy": 1}


def test_a_backup_never_replaces_records_that_only_it_has(make):
    rig = make("rig")
    other = make("other")
    log(other, b"1", {})
    other.db.close()
    assert (
        "holds records"
        in run("backup", other.folder, "--data", rig.folder, status=1).stderr
    )
    assert (
        "is the stick mounted"
        in run("sync", rig.folder / "nowhere", "--data", rig.folder, status=1).stderr
    )


def test_records_that_the_hub_refuses_stay_on_the_stick_and_hold_up_no_others(
    make, tmp_path
):
    rig = make("rig")
    demo = make("demo")
    hub = make("hub")
    stick = tmp_path / "stick"
    log(hub, b"0", {})
    frame = log(rig, b"1", {"daisy": 1})
    log(demo, b"2", {}, demo=True)
    for copy in (rig, demo):
        sync(copy, Stick(stick))
    assert (
        "holds real frames"
        in run("sync", "--collect", stick, "--data", hub.folder, status=1).stderr
    )
    assert read_status(hub.db).frames == 2
    assert hub.photo_state(frame) == "collected"
    assert len(Stick(stick).to_hub.contents()) == len(Stick(stick).photo_files()) == 1
