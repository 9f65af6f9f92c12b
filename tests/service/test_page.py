"""The page, in headless Chromium, on real servers."""

import csv
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

NAMES = ["chromium", "chromium-browser", "google-chrome"]
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
QUIET += ["--disable-gpu", "--disable-sync", "--no-first-run"]
EXAMPLE = Path(__file__).parents[2] / "examples" / "crossing.csv"
FOUND = "2 curves of temperature against hour, from 1,200 rows"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH.")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def page(browser, server):
    """The test also fails if a script throws or the page breaks its own security policy."""
    faults = []
    with browser.new_context(viewport={"width": 390, "height": 800}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.goto(server.url)
        yield page
    assert not faults


def press(page, name):
    page.get_by_role("button", name=name).click()


def choose(page, text, name="data.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    page.get_by_label("Data file").set_input_files(file)


def headline(page):
    return page.frame_locator("#report").locator("h1")


def downloaded_rows(page):
    with page.expect_download() as download:
        press(page, "Download rows")
    with Path(download.value.path()).open(encoding="utf-8-sig") as file:
        return download.value.suggested_filename, list(csv.DictReader(file))


def test_from_the_example_to_a_report_and_rows_and_back_after_a_reload(page, server):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    press(page, "Try the example")
    press(page, "Separate")
    expect(headline(page)).to_have_text(FOUND)
    name, rows = downloaded_rows(page)
    assert (name, len(rows)) == ("crossing-rows.csv", 1200)
    assert {"0", "1"} <= {row["component"] for row in rows}
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.reload()
    expect(headline(page)).to_have_text(FOUND)
    assert all(address.startswith((server.url, "data:", "blob:")) for address in addresses)


def test_a_dropped_file_keeps_its_names_as_text(page):
    name = "<img src=x onerror=alert(1)>"
    text = "\n".join([name, *(str(row % 2 * 20 + row % 7 + row / 200) for row in range(200))])
    script = """([text, name]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], name));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(script, [text, name])
    page.get_by_label("How many").fill("2")
    press(page, "Separate")
    expect(headline(page)).to_have_text(f"2 groups in {name}, from 200 rows")
    expect(page.locator("#preview th")).to_contain_text(name)
    assert page.locator("main img").count() == 0


def test_an_ambiguous_file_is_settled_on_the_page(page):
    choose(page, "day,sales\n" + "".join(f"{n % 12 + 1:02}/02/2024,{n}\n" for n in range(40)))
    expect(page.locator("#notes")).to_contain_text("ambiguous")
    page.get_by_label("Order of dates").select_option("dmy")
    expect(page.locator("#preview td").first).to_have_text("2024-02-01")
    expect(page.locator("#notes")).not_to_contain_text("ambiguous")
    expect(page.get_by_label("Against")).to_have_value("day")


def test_a_refusal_is_shown_with_its_cause(page):
    choose(page, "a,flat\n" + "".join(f"{n},5\n" for n in range(40)))
    press(page, "Separate")
    expect(page.get_by_role("alert")).to_contain_text("'flat'")


def test_cancel_stops_the_job(page, server):
    press(page, "Try the example")
    with page.expect_request("**/v1/jobs/*") as poll:
        # Make the fit long enough to be caught.
        page.route("**/v1/jobs", lambda route: route.continue_(post_data=slowed(route.request)))
        press(page, "Separate")
    press(page, "Cancel")
    job = server.http.get(poll.value.url, headers={"Prefer": "wait=60"}).json()
    assert job["status"] == "canceled"


def slowed(request):
    return request.post_data_json | {"bootstrap": 1000, "n_components": 6}


def test_the_wait_outlasts_a_lost_connection(page):
    page.route("**/v1/jobs/*", lambda route: route.abort(), times=1)
    press(page, "Try the example")
    press(page, "Separate")
    expect(headline(page)).to_have_text(FOUND)


def test_a_key_is_asked_for_until_it_is_right(page, keyed_server):
    page.goto(keyed_server.url)
    page.get_by_label("Data file").set_input_files(EXAMPLE)
    page.get_by_label("API key").fill("wrong")
    press(page, "Continue")
    expect(page.get_by_text("That key was not accepted.")).to_be_visible()
    page.get_by_label("API key").fill(keyed_server.keys[0])
    press(page, "Continue")
    press(page, "Separate")
    expect(headline(page)).to_have_text(FOUND)
    assert len(downloaded_rows(page)[1]) == 1200
