"""These tests use the pages over loopback, in headless Chromium if it is installed."""

import csv
import io
import re
import shutil
import subprocess
import sys
from threading import Thread

import httpx
import pytest
from PIL import Image

from helpers import (
    STARTER,
    exchange,
    fix_flower,
    lines,
    pairing_code,
    run,
    write_meadow,
)
from survey.records.browsing import review_queue
from survey.records.entries import FlowerFix, plot_id, site_id
from survey.records.folder import SurveyFolder
from survey.records.queries import frame_starting
from survey.records.status import read_status
from survey.web.pages import office_routers
from survey.web.server import Server

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
expect.set_options(timeout=60_000)
HOSTILE = "<script>window.hacked=1</script>"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not installed")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    errors = []
    context = browser.new_context(ignore_https_errors=True)
    page = context.new_page()
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    context.close()
    assert errors == []


@pytest.fixture
def frame(survey, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8825).update(
        {1: "N", 2: (51.0, 26.0, 0.0), 3: "E", 4: (5.0, 28.0, 0.0)}
    )
    photo = write_meadow(tmp_path / "a.jpg", {"daisy": 4, "rose": 1}, exif=exif)
    (line,) = lines(
        "capture",
        "--model",
        STARTER,
        "--source",
        photo,
        "--site",
        HOSTILE,
        "--plot",
        "1",
        "--data",
        survey.folder,
    )
    return line["frame_id"]


def served(survey, secure=False):
    routers = office_routers(survey)
    return Server(survey, routers, "127.0.0.1", 0, secure).in_background()


@pytest.fixture
def server(survey):
    with served(survey) as server:
        yield server


@pytest.fixture
def url(server, page):
    """This is the address of a server to which the page has logged in."""
    page.goto(server.own_link)
    page.wait_for_url(f"{server.url}/")
    return server.url


@pytest.fixture
def http(server):
    headers = {"X-Survey": "page", "Authorization": f"Bearer {server.own_token}"}
    with httpx.Client(base_url=server.url, headers=headers) as client:
        yield client


def reported(page, url):
    totals = {}
    download = page.request.get(f"{url}/download/csv").body()
    for row in csv.DictReader(io.StringIO(download.decode("utf-8-sig"))):
        totals[row["species"]] = totals.get(row["species"], 0) + int(row["count"])
    return totals


def edits(page, number):
    expect(page.locator("#history li")).to_have_count(number)


def test_capture_from_the_demo_camera_correct_a_count_and_see_the_report_change(
    page, tmp_path
):
    command = [
        sys.executable,
        "-m",
        "survey",
        "capture",
        "--model",
        STARTER,
        "--source",
        "demo",
        "--serve",
        "--port",
        "0",
        "--plot",
        "1",
    ]
    with subprocess.Popen(
        [*command, "--data", tmp_path / "rig"],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as rig:
        try:
            matches = (
                re.search(r"(http://\S+)/login#\S+", line) for line in rig.stderr
            )
            link, url = next(match.group(0, 1) for match in matches if match)
            page.set_viewport_size({"width": 360, "height": 640})
            page.goto(link)
            expect(page.locator("#live")).to_have_attribute("src", re.compile("^blob:"))
            expect(page.locator("#shoot")).to_be_in_viewport(ratio=1)

            def lose_the_answer(route):
                route.fetch()
                route.abort()

            page.route("**/api/field/shoot*", lose_the_answer, times=1)
            page.dblclick("#shoot")
            expect(page.locator("#verdict")).to_have_text("Saved")
            expect(page.locator("#counts")).to_contain_text("daisy")
            page.click("[data-order=next]")
            expect(page.locator("#plot")).to_have_text("Plot 2")
            survey = SurveyFolder(tmp_path / "rig")
            assert read_status(survey.db).frames == 1

            before = reported(page, url)
            page.goto(f"{url}/frames/{frame_starting(survey, 'last')}")
            page.keyboard.type("nu")
            edits(page, 1)
            after = reported(page, url)
            assert (after["unknown flower"], sum(after.values())) == (
                1,
                sum(before.values()),
            )
            page.click("h1 a")
            expect(page.locator("main")).to_contain_text("unknown flower")
        finally:
            rig.terminate()


def test_every_correction_can_be_made_by_keyboard_and_a_hostile_name_stays_text(
    page, url, survey, frame
):
    page.goto(f"{url}/frames/{frame}")
    page.keyboard.type(f"ns{HOSTILE}\n")
    edits(page, 1)
    page.keyboard.type("n2")
    edits(page, 2)
    second_guess = survey.frame(frame).rows(FlowerFix)[-1].entry
    page.keyboard.press("Shift+ArrowRight")
    edits(page, 3)
    assert survey.frame(frame).rows(FlowerFix)[-1].entry.box[2] > second_guess.box[2]
    page.keyboard.press("n")
    page.keyboard.press("Delete")
    edits(page, 4)
    assert len(survey.frame(frame).flowers) == 4
    page.keyboard.type("zar")
    expect(page.locator("#standing")).to_contain_text("Reviewed by")
    state = survey.frame(frame)
    assert (len(state.flowers), state.counts[HOSTILE], review_queue(survey, 9)) == (
        6,
        1,
        [],
    )
    for path in (
        "/",
        f"/sites/{site_id(HOSTILE)}",
        f"/plots/{plot_id(HOSTILE, '1')}",
        "/species",
        f"/frames/{frame}",
    ):
        page.goto(url + path)
        expect(page.locator("main")).to_contain_text(HOSTILE)
        assert page.evaluate("window.hacked") is None


def test_a_box_is_drawn_with_the_mouse_where_the_photo_shows_it(
    page, url, survey, frame
):
    page.goto(f"{url}/frames/{frame}")
    expect(page.locator("#stage img")).to_have_attribute("style", re.compile("scale"))
    shown = page.locator("#stage img").bounding_box()
    page.keyboard.down("Shift")
    page.mouse.move(shown["x"] + shown["width"] / 4, shown["y"] + shown["height"] / 4)
    page.mouse.down()
    page.mouse.move(
        shown["x"] + shown["width"] / 2, shown["y"] + shown["height"] / 2, steps=3
    )
    page.mouse.up()
    edits(page, 1)
    assert survey.frame(frame).flowers[-1].box == pytest.approx(
        (240, 160, 480, 320), abs=2
    )


def test_a_click_selects_a_flower_and_dragging_its_corner_resizes_it(
    page, url, survey, frame
):
    flower = survey.frame(frame).flowers[0]
    left, top, right, bottom = flower.box
    page.goto(f"{url}/frames/{frame}")
    expect(page.locator("#stage img")).to_have_attribute("style", re.compile("scale"))
    shown = page.locator("#stage img").bounding_box()
    scale = shown["width"] / survey.frame(frame).frame.width

    def on_screen(x, y):
        return shown["x"] + x * scale, shown["y"] + y * scale

    page.mouse.click(*on_screen((left + right) / 2, (top + bottom) / 2))
    expect(page.locator("#chosen h2")).to_have_text(flower.species)
    page.mouse.move(*on_screen(right - 2, bottom - 2))
    page.mouse.down()
    page.mouse.move(*on_screen(right - 20, bottom - 25), steps=3)
    page.mouse.up()
    edits(page, 1)
    fix = survey.frame(frame).rows(FlowerFix)[-1].entry
    assert fix.flower_id == flower.id
    assert fix.box == pytest.approx((left, top, right - 20, bottom - 25), abs=2)


def test_a_conflict_is_shown_until_one_of_two_users_settles_it(
    page, url, survey, frame, tmp_path
):
    rig = SurveyFolder(tmp_path / "rig", create=True)
    exchange(survey, rig)
    first = survey.existing(frame).flowers[0].box
    fix_flower(survey, frame, first, first, "tulip", "Ana")
    fix_flower(rig, frame, first, first, "poppy", HOSTILE)
    exchange(survey, rig)
    other = page.context.new_page()
    other.goto(f"{url}/conflicts")

    page.goto(f"{url}/frames/{frame}")
    expect(page.locator(".badge")).to_have_text("1")
    page.click("#conflicts a")
    page.locator(".conflict li", has_text="poppy").get_by_role("button").click()
    expect(page.locator(".empty")).to_be_visible()

    other.locator(".conflict li", has_text="tulip").get_by_role("button").click()
    expect(other.locator("#toast")).to_contain_text("no conflict")
    expect(other.locator(".badge")).to_have_count(0)
    assert "poppy" in survey.existing(frame).counts


def test_the_grid_corrects_many_at_once_and_undoes_it(page, url, frame):
    page.goto(f"{url}/species?name=daisy")
    scores = [float(text) for text in page.locator(".crops a").all_inner_texts()]
    assert len(scores) == 4 and scores == sorted(scores)
    page.click("#all")
    page.fill("#actions input", " TULIP")
    page.keyboard.press("Enter")
    expect(page.locator(".empty")).to_be_visible()
    assert reported(page, url) == {"tulip": 4, "rose": 1}
    page.click("#undo")
    expect(page.locator(".crops li")).to_have_count(4)


def test_a_change_sent_twice_is_made_once_and_a_stale_review_is_refused(
    http, survey, frame
):
    added = {
        "batch": "a" * 8,
        "changes": [
            {
                "frame": frame,
                "action": "flower",
                "box": [0, 0, 50, 50],
                "species": "rose",
            }
        ],
    }
    versions = {
        http.post("/api/changes", json=added).json()["version"] for _ in range(2)
    }
    assert len(versions) == len(survey.frame(frame).rows(FlowerFix)) == 1
    stale = {
        "batch": "b" * 8,
        "changes": [{"frame": frame, "action": "review", "seen": "an earlier version"}],
    }
    assert http.post("/api/changes", json=stale).status_code == 409


def test_served_photos_carry_no_position(http, survey, frame):
    assert Image.open(survey.photo_of(survey.frame(frame))).getexif().get_ifd(0x8825)
    assert not Image.open(
        io.BytesIO(http.get(f"/photos/{frame}?px=8192").content)
    ).getexif()


@pytest.mark.parametrize("secure", [False, True])
def test_every_page_photo_and_action_needs_a_login(page, survey, frame, secure):
    routes = [
        route
        for router in office_routers(survey)
        for route in router.routes
        if route.path != "/login"
    ]
    with served(survey, secure) as server:
        url = server.url
        for route in routes:
            for method in route.methods:
                path = re.sub(r"{\w+}", frame, route.path)
                assert (
                    httpx.request(
                        method, url + path, headers={"X-Survey": "1"}, verify=False
                    ).status_code
                    == 401
                )
        page.goto(f"{url}/frames/{frame}")
        expect(page).to_have_url(f"{url}/login")
        page.goto("about:blank")
        page.goto(
            run(
                "hub", "login", "Ana", "--url", url, "--data", survey.folder
            ).stdout.strip()
        )
        expect(page.locator("h1")).to_have_text("Sites")
        page.goto(f"{url}/frames/{frame}")
        page.keyboard.type("nu")
        expect(page.locator("#history")).to_contain_text("Ana set a flower")
        run("hub", "revoke", "Ana", "--data", survey.folder)
        page.reload()
        expect(page).to_have_url(f"{url}/login")
    assert len(routes) > 10


def test_a_browser_stays_logged_in_after_a_restart_but_the_link_dies(page, survey):
    with served(survey) as first:
        page.goto(first.url)
        expect(page).to_have_url(f"{first.url}/login")
        page.goto(first.own_link)
        expect(page).to_have_url(f"{first.url}/")
    port = int(first.url.rpartition(":")[2])
    with Server(survey, office_routers(survey), "127.0.0.1", port).in_background():
        assert page.request.get(f"{first.url}/review").ok
        old_token = {"Authorization": f"Bearer {first.own_token}"}
        assert httpx.get(first.url, headers=old_token).status_code == 401


def test_no_other_page_in_the_browser_can_read_or_change_anything(
    page, url, survey, frame, tmp_path
):
    from functools import partial
    from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

    script = """async ([url, frame]) => {
      const changes = [{ frame, action: "voided" }];
      const body = JSON.stringify({ batch: "cccccccc", changes });
      const headers = { "Content-Type": "application/json", "X-Survey": "page" };
      const post = (options) =>
        fetch(`${url}/api/changes`, { method: "POST", body, ...options });
      await post({ mode: "no-cors" }).catch(() => {});
      await post({ headers }).catch(() => {});
      const image = Object.assign(new Image(), { src: `${url}/photos/${frame}` });
      const reads = [fetch(`${url}/download/csv`), image.decode()];
      return (await Promise.allSettled(reads)).map((result) => result.status);
    }"""
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as other:
        Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        assert page.evaluate(script, [url, frame]) == ["rejected", "rejected"]
        other.shutdown()
    assert survey.frame(frame).left_out is None
    assert httpx.get(url, headers={"Host": "rebound.example"}).status_code == 403
    page.goto(url)
    assert page.evaluate(script, [url, frame]) == ["fulfilled", "fulfilled"]
    assert survey.frame(frame).left_out == "voided"


def test_review_trains_the_next_model_and_sync_brings_it_to_the_rig(
    page, url, survey, dataset, trained, exported, tmp_path
):
    from survey_export.cli import main as export
    from survey_trainer.cli import main as train

    rig = ["--data", tmp_path / "rig"]
    run("capture", "--source", dataset, "--frames", 9, "--model", exported, *rig)
    run("sync", pairing_code(survey.folder, url), *rig)
    for _ in range(6):
        page.goto(f"{url}/review/next")
        page.keyboard.type("nsBellis perennis\nr")
        expect(page.locator("#standing")).to_contain_text("Reviewed")
    assert lines("audit", survey.folder, command=train)[0]["photos"] == 6
    out = tmp_path / "second"
    run(
        "fit",
        survey.folder,
        dataset,
        "--from",
        trained,
        "--crop-px",
        128,
        "--crops",
        240,
        "--min-boxes",
        3,
        "-o",
        out,
        command=train,
    )
    run("onnx", out, command=export)
    run("model", "install", out / "model.wfm", "--data", survey.folder)
    assert lines("sync", url, *rig)[0]["new_model"] == "second"
    (model,) = lines("model", "show", *rig)
    (line,) = lines("capture", "--source", sorted(dataset.glob("*.jpg"))[-1], *rig)
    assert "Bellis perennis" in model["species"]
    assert (line["model"], line["status"]) == (model["id"], "counted")
