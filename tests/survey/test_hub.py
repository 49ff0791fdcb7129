"""The hub over real sockets, all on loopback."""

import gzip
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import httpx
import pytest

from helpers import lines, log, pairing_code, run
from survey.records.entries import ModelEntry
from survey.records.folder import SurveyFolder, sha256
from survey.records.status import read_status
from survey.sync.client import HubClient
from survey.sync.pairing import Pairing
from survey.sync.protocol import Parcel
from survey.web.pages import office_routers
from survey.web.server import Server

SURVEY = [sys.executable, "-m", "survey"]


@pytest.fixture
def hub(tmp_path):
    return SurveyFolder(tmp_path / "hub", create=True)


@pytest.fixture
def secure(hub):
    with Server(
        hub, office_routers(hub), "127.0.0.1", 0, secure=True
    ).in_background() as server:
        yield server


def code_for(hub, server, name="rig-1"):
    return run(
        "hub", "pair", name, "--url", server.url, "--data", hub.folder
    ).stdout.strip()


@contextmanager
def serving(hub):
    with subprocess.Popen(
        [*SURVEY, "serve", "--port", "0", "--data", hub.folder],
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            url = re.search(r"http://127.0.0.1:\d+", process.stderr.readline())[0]
            yield process, pairing_code(hub.folder, url)
        finally:
            process.kill()


def test_killing_either_side_mid_transfer_loses_and_doubles_nothing(hub, survey):
    frames = {log(survey, os.urandom(2_000_000), {"daisy": 3}) for _ in range(40)}
    for victim in ("rig", "hub"):
        had = len(list(hub.folder.glob("photos/*/*")))
        with (
            serving(hub) as (server, code),
            subprocess.Popen(
                [*SURVEY, "sync", code, "--data", survey.folder]
            ) as client,
        ):
            while len(list(hub.folder.glob("photos/*/*"))) < had + 2:
                assert client.poll() is None
                time.sleep(0.002)
            (client if victim == "rig" else server).kill()
            assert client.wait() != 0
    with serving(hub) as (_, code):
        assert 0 < lines("sync", code, "--data", survey.folder)[0]["photos_sent"] <= 37
    assert {
        sha256(path.read_bytes()) for path in hub.folder.glob("photos/*/*")
    } == frames
    assert (
        read_status(hub.db).frames,
        hub.db.value("SELECT sum(fcus) FROM frame_counts"),
    ) == (40, 120)
    assert read_status(survey.db).unsynced == 0


@pytest.mark.parametrize("arrived", [b"first half, ", b"wrong bytes "])
def test_a_photo_resumes_where_it_was_cut(hub, survey, secure, arrived, monkeypatch):
    frame, sent, request = (
        log(survey, b"first half, second half", {}),
        [],
        HubClient._request,
    )
    run("sync", code_for(hub, secure), "--no-photos", "--data", survey.folder)
    (hub.folder / "incoming").mkdir()
    (hub.folder / "incoming" / frame).write_bytes(arrived)
    monkeypatch.setattr(
        HubClient,
        "_request",
        lambda *a, **k: sent.append(k["content"]) or request(*a, **k),
    )
    run("sync", "--data", survey.folder)
    assert b"second half" in sent
    assert hub.photo_path(frame, ".jpg").read_bytes() == b"first half, second half"


def test_one_pasted_code_pairs_a_rig_until_it_is_revoked(hub, survey, secure):
    log(survey, b"1", {"daisy": 1})
    assert (
        "not paired"
        in run("sync", secure.url, "--data", survey.folder, status=1).stderr
    )
    code = code_for(hub, secure)
    assert lines("sync", code, "--data", survey.folder)[0]["photos_sent"] == 1
    stored = b"".join(
        path.read_bytes() for path in hub.folder.iterdir() if path.is_file()
    )
    assert Pairing.from_code(code).token.encode() not in stored
    assert {
        path.stat().st_mode & 0o77
        for path in (survey.folder / "pairing.json", hub.folder / "server.pem")
    } == {0}
    run("hub", "revoke", "rig-1", "--data", hub.folder)
    assert "revoked" in run("sync", "--data", survey.folder, status=1).stderr


def test_a_rig_sends_nothing_to_another_certificate_or_over_plain_http(
    hub, survey, secure, monkeypatch
):
    log(survey, b"1", {})
    code = (
        Pairing.from_code(code_for(hub, secure))
        .model_copy(update={"fingerprint": "0" * 64})
        .as_code()
    )
    assert "not the hub" in run("sync", code, "--data", survey.folder, status=1).stderr
    monkeypatch.setattr("survey.sync.client.is_loopback", lambda host: False)
    assert (
        "not encrypted"
        in run(
            "sync",
            secure.url.replace("https", "http"),
            "--data",
            survey.folder,
            status=1,
        ).stderr
    )
    assert read_status(hub.db).frames == 0


def test_an_address_of_the_wrong_kind_is_not_reported_as_out_of_reach(survey, secure):
    address = secure.url.replace("https", "ftp")
    assert (
        f"{address} is not a hub's address"
        in run("sync", address, "--data", survey.folder, status=1).stderr
    )


def test_beyond_loopback_the_server_is_always_secure(hub, monkeypatch):
    monkeypatch.setattr("survey.web.server.is_loopback", lambda host: False)
    with Server(hub, [], "127.0.0.1", 0).in_background() as server:
        assert server.url.startswith("https://")
        assert (
            httpx.post(
                f"{server.url}/sync/greet", headers={"X-Survey": "1"}, verify=False
            ).status_code
            == 401
        )


def test_a_rigs_token_cannot_read_photos_publish_a_model_or_send_junk(
    hub, survey, secure
):
    frame = log(hub, b"another rig's photo", {})
    http = HubClient(secure.url, Pairing.from_code(code_for(hub, secure))).http
    assert {
        http.get(path).status_code
        for path in (f"/photos/{frame}", "/", "/download/csv")
    } == {403}
    assert http.get(f"/sync/photos/{frame}").status_code in (404, 405)
    with survey.db.transaction():
        (row,) = survey.journal.append(
            [ModelEntry(id="a" * 64, name="x", species=("a",), trial_only=False)]
        )
    for bad in (row, row._replace(key="model " + "a" * 64), row._replace(kind="frame")):
        assert (
            http.post("/sync/push", content=Parcel(rows=[bad]).packed()).status_code
            == 400
        )
    assert hub.current_model() is None
    assert (
        "over the limit"
        in http.post("/sync/push", content=gzip.compress(b" " * (65 << 20), 1)).text
    )
    assert (
        "at most" in http.put(f"/sync/photos/{frame}?offset={2**31}", content=b"x").text
    )
    assert http.put(f"/sync/photos/{frame}", content=b"a forgery").status_code == 422
    assert hub.photo_path(frame, ".jpg").read_bytes() == b"another rig's photo"


def test_a_backup_taken_while_frames_come_in_is_whole(survey, tmp_path):
    stop = Event()

    def keep_logging():
        while not stop.is_set():
            log(survey, os.urandom(1000), {"daisy": 2})

    with ThreadPoolExecutor() as pool:
        logging = pool.submit(keep_logging)
        try:
            while read_status(survey.db).frames < 5:
                time.sleep(0.01)
            for _ in range(3):
                run("backup", tmp_path / "copy", "--data", survey.folder)
        finally:
            stop.set()
        logging.result()
    (checked,) = lines("check", "--data", tmp_path / "copy")
    assert (
        checked["verified"]
        == lines("status", "--data", tmp_path / "copy")[0]["counted"]
        >= 5
    )
