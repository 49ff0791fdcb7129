"""No ordinary event may cost the last copy of a photo, or send it to another survey.

These tests run the real commands, over loopback and through a stick's folder.
"""

import gc
import os
import shutil
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Barrier

import httpx
import pytest

from helpers import (
    box,
    count_entry,
    lines,
    log,
    pairing_code,
    real_model,
    run,
    write_meadow,
)
from survey.errors import SurveyError
from survey.records import exchange, stock
from survey.records.corrections import Edit
from survey.records.entries import Plot
from survey.records.folder import SurveyFolder
from survey.sync import freeing
from survey.sync.client import HubClient
from survey.sync.hub import Hub
from survey.sync.pairing import Pairing
from survey.web.server import Server
from survey.workflows.syncing import free_once

PHOTO = b"a photo"
STICK_OF_FORMAT_1 = Path(__file__).parents[1] / "fixtures/stick-1.zip"
"""Commit 1fa0b2f wrote this stick, and the hub and one of the two rigs that use it.

The hub has collected that rig's frame and moved it. The other rig has since left two
frames on the stick, and voided one of them.
"""


class Copy:
    """This is a survey folder on which commands are run."""

    def __init__(self, folder):
        self.folder = folder
        SurveyFolder(folder, create=True).db.close()

    def __call__(self, *words, status=0):
        return run(*words, "--data", self.folder, status=status).output

    def json(self, *words, status=0):
        return lines(*words, "--data", self.folder, status=status)[0]

    @contextmanager
    def opened(self):
        survey = SurveyFolder(self.folder)
        try:
            yield survey
        finally:
            survey.db.close()

    def log(self, photo=PHOTO):
        with self.opened() as survey:
            return log(survey, photo, {"daisy": 1})

    def photos(self):
        return [path.read_bytes() for path in self.folder.glob("photos/*/*")]

    def spoil(self, pattern, how):
        (path,) = self.folder.glob(pattern)
        if how == "missing":
            path.unlink()
        else:
            path.write_bytes(bytes(path.stat().st_size))

    def restore(self, backup):
        shutil.rmtree(self.folder)
        shutil.copytree(backup, self.folder)

    @contextmanager
    def serving(self):
        with (
            self.opened() as survey,
            Server(survey, [], "127.0.0.1", 0).in_background() as server,
        ):
            yield server.url


class Network:
    """A rig reaches its hub through a server that runs for one command."""

    def __init__(self, rig, hub, _stick):
        self.rig = rig
        self.hub = hub
        self.paired = False

    def sync(self, *options, status=0):
        with self.hub.serving() as url:
            target = url if self.paired else pairing_code(self.hub.folder, url)
            self.paired = True
            return self.rig("sync", target, *options, status=status)

    def free(self):
        with self.hub.serving() as url:
            return self.rig("free", url)


class ByStick:
    """A rig reaches its hub by carrying a stick there and back, twice."""

    def __init__(self, rig, hub, stick):
        self.rig = rig
        self.hub = hub
        self.stick = stick
        stick.mkdir(exist_ok=True)

    def sync(self, *options, status=0):
        output = self.rig("sync", self.stick, *options, status=None)
        for _ in range(2):
            output += self.hub("sync", "--collect", self.stick, status=None)
            output += self.rig("sync", self.stick, *options, status=None)
        assert bool(status) == ("Problem" in output or "Error" in output), output
        return output

    def free(self):
        return self.rig("free", self.stick)


@pytest.fixture
def make(tmp_path):
    return lambda name: Copy(tmp_path / name)


@pytest.fixture
def rig(make):
    return make("rig")


@pytest.fixture
def hub(make):
    return make("hub")


@pytest.fixture(params=[Network, ByStick])
def connect(request, tmp_path):
    def connect(rig, hub, stick="stick"):
        return request.param(rig, hub, tmp_path / stick)

    return connect


@pytest.fixture
def way(connect, rig, hub):
    return connect(rig, hub)


def test_a_restored_hub_gets_its_photos_again(way, rig, hub, tmp_path):
    rig.log()
    way.sync("--no-photos")
    hub("backup", tmp_path / "backup")
    way.sync()
    hub.restore(tmp_path / "backup")
    way.sync()
    assert hub.photos() == [PHOTO]
    assert "Freed 1" in way.free()


@pytest.mark.parametrize("fault", ["restored", "missing", "damaged"])
def test_free_does_not_trust_what_the_hub_said_earlier(way, rig, hub, tmp_path, fault):
    rig.log()
    way.sync("--no-photos")
    hub("backup", tmp_path / "backup")
    way.sync()
    if fault == "restored":
        hub.restore(tmp_path / "backup")
    else:
        hub.spoil("photos/*/*", fault)
    way.free()
    way.sync()
    assert hub.photos() == [PHOTO]
    hub("check")


@pytest.mark.parametrize("fault", ["missing", "damaged"])
@pytest.mark.parametrize("side", ["rig", "hub"])
def test_sync_mends_a_photo_on_either_side(way, rig, hub, side, fault):
    rig.log()
    way.sync()
    getattr(way, side).spoil("photos/*/*", fault)
    # A stick cannot mend at once, so its first sync reports the loss.
    way.sync(status=int(isinstance(way, ByStick)))
    assert rig.photos() == hub.photos() == [PHOTO]
    assert rig.json("status")["lost_photos"] == hub.json("status")["lost_photos"] == []


def test_sync_mends_what_check_found_beyond_the_spot_check(way, rig, hub, monkeypatch):
    monkeypatch.setattr(stock, "SPOT_CHECK_PHOTOS", 0)
    frame = rig.log()
    way.sync()
    hub.spoil("photos/*/*", "damaged")
    hub("check", status=1)
    assert frame[:12] in hub("status")
    way.sync()
    assert hub.photos() == [PHOTO]


def test_a_photo_folder_that_was_away_is_not_lost_for_good(rig, hub, monkeypatch):
    monkeypatch.setattr(stock, "SPOT_CHECK_PHOTOS", 0)
    rig.log()
    way = Network(rig, hub, None)
    (rig.folder / "photos").rename(rig.folder / "away")
    way.sync(status=1)
    (rig.folder / "away").rename(rig.folder / "photos")
    way.sync()
    assert hub.photos() == [PHOTO]


def test_free_keeps_everything_while_the_hub_is_out_of_reach(rig, hub, tmp_path):
    rig.log()
    way = ByStick(rig, hub, tmp_path / "stick")
    way.sync()
    way.stick.rename(tmp_path / "pocket")
    assert "is the stick mounted" in rig("free", status=1)
    assert rig.photos() == [PHOTO]
    with hub.serving() as url:
        rig("sync", pairing_code(hub.folder, url))
        (tmp_path / "pocket").rename(way.stick)
        rig("sync", way.stick)
        # A stick that is pulled out may leave the empty folder that it was mounted on.
        shutil.rmtree(way.stick)
        way.stick.mkdir()
        assert "Freed 1" in rig("free")


def test_a_full_stick_frees_nothing(rig, hub, tmp_path, monkeypatch):
    rig.log()
    way = ByStick(rig, hub, tmp_path / "stick")
    way.sync()
    full = namedtuple("Usage", "total used free")(1 << 30, 1 << 30, 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: full)
    assert "the stick is full" in way.free()
    assert rig.photos() == [PHOTO]


def test_free_makes_room_on_a_full_disk(hub, small_disk):
    rig = Copy(small_disk / "rig")
    rig.log(os.urandom(1 << 20))
    way = Network(rig, hub, None)
    way.sync()
    gc.collect()
    with suppress(OSError), (small_disk / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    assert "Freed 1" in way.free()
    assert rig.json("check")["freed"] == 1


def test_both_sides_name_a_frame_whose_photo_is_nowhere(way, rig, hub, tmp_path):
    photo = write_meadow(tmp_path / "a.jpg", {"daisy": 1})
    frame = rig.log(photo.read_bytes())
    way.sync("--no-photos")
    assert hub.json("status")["awaited_photos"] == 1
    assert frame[:12] in hub("check")
    hub("backup", tmp_path / "backup")
    way.sync()
    way.free()
    way.sync()
    hub.restore(tmp_path / "backup")
    assert frame[:12] in way.sync(status=1)
    for copy in (rig, hub):
        assert frame[:12] in copy("check", status=1)
        assert frame[:12] in copy("status")
        assert copy.json("status")["awaited_photos"] == 0

    rig("capture", "--source", photo)
    way.sync()
    assert hub.json("check")["verified"] == rig.json("check")["verified"] == 1


@pytest.mark.parametrize("second_stick", ["stick", "another stick"])
def test_a_relay_passes_photos_on(connect, rig, make, second_stick):
    laptop = make("laptop")
    office = make("office")
    # The office has a survey of its own before it first hears of the laptop.
    connect(make("other rig"), office, "other stick").sync()
    to_laptop = connect(rig, laptop)
    to_office = connect(laptop, office, second_stick)
    for photo in (b"first day", b"second day"):
        rig.log(photo)
        to_laptop.sync()
        assert "Freed 1" in to_laptop.free()
        to_laptop.sync()
        # The laptop met its rig before the office, so it began a survey of its own.
        must_join = isinstance(to_office, Network) and photo == b"first day"
        to_office.sync("--no-photos", *(["--join"] if must_join else []))
        assert laptop.json("status")["unsynced"] == 1
        to_office.sync()
        assert laptop.json("status")["unsynced"] == 0
        assert "Freed 1" in to_office.free()
        to_office.sync()
    assert sorted(office.photos()) == [b"first day", b"second day"]
    assert rig.photos() == laptop.photos() == []


def test_a_rig_that_collects_its_own_stick_strands_nothing(way, rig, hub, tmp_path):
    rig.log()
    stick = tmp_path / "stick"
    stick.mkdir(exist_ok=True)
    rig("sync", stick)
    rig("sync", "--collect", stick)
    rig("sync", stick)
    assert "Freed 0" in rig("free")
    way.sync()
    assert hub.photos() == [PHOTO]


def test_two_copies_do_not_free_in_turn_on_each_others_strength(connect, rig, hub):
    rig.log()
    there = connect(rig, hub)
    back = connect(hub, rig, "second stick")
    there.sync()
    back.sync()
    there.free()
    back.free()
    there.sync()
    back.sync()
    assert PHOTO in rig.photos() + hub.photos()


def test_two_copies_do_not_free_at_once_on_each_others_strength(rig, hub, monkeypatch):
    rig.log()
    both_asking = Barrier(2, timeout=10)
    prove = Hub.prove_photos

    def prove_together(self, frame_ids):
        both_asking.wait()
        try:
            return prove(self, frame_ids)
        finally:
            both_asking.wait()

    def free(copy):
        with copy.opened() as survey, pytest.raises(SurveyError, match="busy"):
            free_once(survey, None, lambda *_: None)

    monkeypatch.setattr(Hub, "prove_photos", prove_together)
    monkeypatch.setattr(freeing, "LOCK_WAIT_S", 0)
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        for copy, other in ((rig, hub), (hub, rig)):
            url = stack.enter_context(other.serving())
            copy("sync", pairing_code(other.folder, url))
        list(pool.map(free, (rig, hub)))
    assert rig.photos() == hub.photos() == [PHOTO]


def test_a_rig_gets_back_only_photos_that_it_logged(rig, hub):
    frame = hub.log()
    rig.log()
    with hub.serving() as url, rig.opened() as survey:
        code = pairing_code(hub.folder, url)
        rig("sync", code)
        client = HubClient(url, Pairing.from_code(code))
        assert client.fetch_photo(exchange.first_frame_row(survey, frame)) == b""
        client.close()


@pytest.mark.parametrize("fault", ["missing", "damaged"])
@pytest.mark.parametrize("side", ["rig", "hub"])
def test_check_fails_on_a_lost_model_and_sync_mends_it(way, hub, tmp_path, side, fault):
    with hub.opened() as survey:
        survey.install_model(real_model(tmp_path / "meadow.wfm"))
    way.sync()
    copy = getattr(way, side)
    copy.spoil("models/*", fault)
    assert "meadow" in copy("check", status=1)
    way.sync()
    copy("check")


def test_a_hub_gets_its_model_back_from_a_rig_through_a_new_stick(rig, hub, tmp_path):
    with hub.opened() as survey:
        survey.install_model(real_model(tmp_path / "meadow.wfm"))
    Network(rig, hub, None).sync()
    hub.spoil("models/*", "missing")
    ByStick(rig, hub, tmp_path / "stick").sync(status=1)
    hub("check")


def test_no_other_model_stands_in_for_a_lost_one_but_photos_are_saved(rig, tmp_path):
    with rig.opened() as survey:
        survey.install_model(real_model(tmp_path / "older.wfm"))
        newer = real_model(tmp_path / "newer.wfm")
        survey.install_model(newer)
        survey.model_path(newer.id).unlink()
    photo = write_meadow(tmp_path / "a.jpg", {"daisy": 1})
    assert "newer" in rig("count", photo, status=1)
    assert "photos are saved" in rig("capture", "--source", photo, status=1)
    assert rig.photos() == [photo.read_bytes()]
    assert rig.json("status")["waiting"] == 1
    rig("capture", "--source", photo, "--model", newer.path)
    assert rig.json("status")["counted"] == 1
    rig("check")


@pytest.fixture
def lent(way, rig, hub):
    """This rig has synced with its hub, and has the position of a plot from it."""
    with hub.opened() as survey:
        survey.add(Plot(site="Fen", name="1", order=1, latitude=51.4, longitude=5.5))
    rig.log()
    way.sync()
    return rig


def forget_survey_ids(*copies):
    """Make these copies as they were before surveys had ids."""
    for copy in copies:
        with copy.opened() as survey:
            survey.local.survey_ids = survey.local.has_hub = None
        pairing = Pairing.load(copy.folder)
        if pairing:
            pairing.model_copy(update={"survey_ids": []}).save(copy.folder)


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("route", [Network, ByStick])
def test_a_lent_rig_gives_a_second_hub_nothing(
    lent, way, make, tmp_path, route, has_ids
):
    if not has_ids:
        forget_survey_ids(lent, way.hub)
    second = make("second")
    pairing = Pairing.load(lent.folder)
    assert "--join" in route(lent, second, tmp_path / "new stick").sync(status=1)
    assert second.json("status")["frames"] == 0
    assert "Fen" not in second("plots", "list")
    assert Pairing.load(lent.folder) == pairing
    lent.log(os.urandom(9))
    way.sync()
    assert len(way.hub.photos()) == 2


def test_a_lent_rig_writes_nothing_to_another_surveys_stick(lent, make, tmp_path):
    theirs = ByStick(make("their rig"), make("second"), tmp_path / "their stick")
    theirs.sync()
    before = sorted(theirs.stick.rglob("*"))
    for command in ("sync", "free"):
        assert "another survey" in lent(command, theirs.stick, status=1)
    assert sorted(theirs.stick.rglob("*")) == before


def test_two_surveys_are_joined_on_request(lent, connect, make):
    second = make("second")
    connect(make("their rig"), second, "their stick").sync()
    connect(lent, second, "their stick").sync("--join")
    connect(lent, second, "a new stick").sync()
    assert second.photos() == [PHOTO]


def test_loopback_needs_a_pairing_and_never_gets_a_token_meant_for_tls(rig, hub):
    with hub.serving() as url:
        greeting = httpx.post(f"{url}/sync/greet", headers={"X-Survey": "sync"})
        assert greeting.status_code == 401
        assert f"--url {url}" in rig("sync", url, status=1)
        for_tls = pairing_code(hub.folder, url.replace("http", "https"))
        Pairing.from_code(for_tls).save(rig.folder)
        assert "not paired" in rig("sync", url, status=1)


def test_a_stick_of_format_1_opens_whole_for_its_own_hub_and_rig(make, tmp_path):
    shutil.unpack_archive(STICK_OF_FORMAT_1, tmp_path)
    rig, hub, stick = make("rig"), make("hub"), tmp_path / "stick"
    assert "another survey" in make("second")("sync", "--collect", stick, status=1)

    rig("sync", stick)
    assert rig.json("frames")["plot"] == "2"
    assert "Freed 1" in rig("free")
    hub("sync", "--collect", stick)
    assert sorted(hub.photos()) == [b"first photo", b"second photo", b"third photo"]
    status = hub.json("status")
    assert (status["counted"], status["left_out"]) == (3, 1)
    hub("check")

    rig.log()
    ByStick(rig, hub, stick).sync()
    assert PHOTO in hub.photos()


def test_a_hub_that_forgets_collect_gives_another_survey_nothing(
    rig, hub, make, tmp_path
):
    rig.log()
    ByStick(rig, hub, tmp_path / "stick").sync()
    second = make("second")
    theirs = ByStick(make("their rig"), second, tmp_path / "their stick")
    theirs.sync()
    assert "another survey" in hub("sync", theirs.stick, status=1)
    theirs.sync()
    assert second.json("status")["frames"] == 0


def test_a_restored_hub_says_that_last_copies_stay_on_the_stick(rig, hub, tmp_path):
    way = ByStick(rig, hub, tmp_path / "stick")
    way.sync()
    hub("backup", tmp_path / "backup")
    rig.log()
    way.sync()
    assert "Freed 1" in way.free()
    hub.restore(tmp_path / "backup")
    assert "1 photo(s) stay" in hub("sync", "--collect", way.stick, status=1)
    way.sync()
    assert hub.photos() == [PHOTO]


@pytest.mark.parametrize("options", [[], ["--no-photos"]])
def test_a_hub_given_another_surveys_code_hands_over_nothing(
    way, rig, hub, make, options
):
    rig.log()
    way.sync(*options)
    second = make("second")
    assert "--join" in Network(hub, second, None).sync(status=1)
    assert second.json("status")["frames"] == 0
    assert Pairing.load(hub.folder) is None


def test_a_hub_that_has_only_paired_a_rig_keeps_its_plots_from_another_survey(
    rig, hub, make
):
    with hub.opened() as survey:
        survey.add(Plot(site="Fen", name="1", order=1, latitude=51.4, longitude=5.5))
    Network(rig, hub, None).sync()
    second = make("second")
    assert "--join" in Network(hub, second, None).sync(status=1)
    assert "Fen" not in second("plots", "list")


def test_a_relay_that_met_the_office_first_needs_no_join(rig, hub, make):
    laptop = make("laptop")
    Network(laptop, hub, None).sync()
    rig.log()
    Network(rig, laptop, None).sync()
    Network(laptop, hub, None).sync()
    assert hub.photos() == [PHOTO]


def recount_and_delete_a_duplicate(copy, frame, **fields):
    """Recount a frame's one daisy as two boxes, and delete the second."""
    detections = tuple((box(0, shift), ((0, 0.9),)) for shift in (2, 10))
    recount = count_entry(frame, {"daisy": 1}, model_id="b" * 64, **fields)
    with copy.opened() as survey:
        survey.add(recount.model_copy(update={"detections": detections}))
        state = survey.existing(frame)
        duplicate = state.flowers[1]
        Edit(survey, "ana").fix_flower(state, duplicate.id, duplicate.box, None)


def flowers_shown(copy, frame):
    with copy.opened() as survey:
        return survey.existing(frame).flowers


def test_a_duplicate_deleted_on_the_hubs_recount_spares_the_flower_on_a_rig(
    way, rig, hub
):
    frame = rig.log()
    unfixed = rig.log(b"recounted, but not fixed")
    foreign = hub.log(b"not the rig's")
    way.sync()
    with hub.opened() as survey:
        survey.add(count_entry(unfixed, {"daisy": 3}))
    for each in (frame, foreign):
        recount_and_delete_a_duplicate(hub, each)
    way.sync()
    assert len(flowers_shown(rig, frame)) == 1
    assert flowers_shown(rig, frame) == flowers_shown(hub, frame)
    assert len(flowers_shown(rig, unfixed)) == 1
    with rig.opened() as survey:
        assert survey.journal.about(foreign) == []

    rig.log(b"a later photo")
    way.sync()
    assert hub.json("status")["frames"] == 4
    with hub.serving() as url:
        outcome = rig.json("sync", pairing_code(hub.folder, url))
    assert (outcome["rows_sent"], outcome["rows_received"]) == (0, 0)
    rig("check")


def test_a_recount_reaches_a_rig_through_a_relay(connect, rig, hub, make):
    laptop = make("laptop")
    to_office = connect(laptop, hub, "office stick")
    to_laptop = connect(rig, laptop)
    frame = rig.log()
    for leg in (to_office, to_laptop, to_office):
        leg.sync()
    recount_and_delete_a_duplicate(hub, frame)
    to_office.sync()
    to_laptop.sync()
    assert flowers_shown(rig, frame) == flowers_shown(hub, frame)


def test_a_rig_never_shows_a_recount_that_was_made_on_another_footprint(way, rig, hub):
    with hub.opened() as survey:
        frame = log(survey, PHOTO, {"daisy": 1}, area_m2=4)
    recount_and_delete_a_duplicate(hub, frame, area_m2=4)
    rig.log()
    way.sync()
    assert [flower.box for flower in flowers_shown(rig, frame)] == [box(0)]
