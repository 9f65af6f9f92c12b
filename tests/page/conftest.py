"""The page on real servers, in the system's own Chromium and Firefox."""

import shutil
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright
from tests.page.user import User

PROGRAMS = {
    "chromium": ["chromium", "chromium-browser", "google-chrome"],
    "firefox": ["firefox-esr", "firefox"],
}
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
QUIET += ["--disable-gpu", "--disable-sync", "--no-first-run"]
LAUNCH = {"chromium": {"args": QUIET}, "firefox": {"channel": "moz-firefox"}}
PHONE = {"width": 390, "height": 800}

expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="package")
def launch(downloads):
    """Each browser starts once, in whatever order the tests ask for them."""
    with sync_playwright() as playwright:

        @cache
        def launch(name):
            program = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
            if not program:
                pytest.skip(f"{name} is not on PATH.")
            return getattr(playwright, name).launch(
                executable_path=program, downloads_path=downloads, **LAUNCH[name]
            )

        yield launch


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def browser(request, launch):
    return launch(request.param)


@pytest.fixture
def user(browser, server, downloads, tmp_path):
    """The test also fails if a script throws or the page breaks its own security policy."""
    faults = []
    with browser.new_context(viewport=PHONE, ignore_https_errors=True) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.goto(server.url)
        yield User(page, tmp_path, downloads)
    assert not faults
