"""A fit that the user has moved on from is stopped, and the page says so."""

import pytest
from benchmarks.server import wait_until
from playwright.sync_api import expect
from tests.page.user import VALUES, table
from tests.service.calls import LONG

# Every fit of curves runs for minutes, and the reply to its submission waits for `gate`.
SLOW_CURVES = """() => {
    const send = window.fetch;
    window.accepted = [];
    window.fetch = async (url, options) => {
        const request = url === "v1/jobs" && JSON.parse(options.body);
        if (!request.x) return send(url, options);
        const body = JSON.stringify({ ...request, n_components: 8, bootstrap: 1000 });
        const reply = await send(url, { ...options, body });
        accepted.push((await reply.clone().json()).id);
        await window.gate;
        return reply;
    };
}"""


@pytest.fixture
def start(user, server):
    """Starts a long fit, and returns a function that gives its status."""
    user.page.evaluate(SLOW_CURVES)
    user.open(table(x=LONG["x"], y=LONG["y"]))
    paths = []

    def start():
        user.press("Separate")
        paths.append(f"/v1/jobs/{wait_until(lambda: user.page.evaluate('accepted.pop()'))}")
        return lambda path=paths[-1]: server.http.get(path).json()["status"]

    yield start
    for path in paths:
        server.http.delete(path)


def test_cancel_a_new_fit_and_a_new_file_each_stop_the_running_job(user, start):
    user.page.evaluate("() => { window.gate = new Promise((open) => (window.openGate = open)); }")
    status = start()
    user.sees("#stage", "Starting")
    user.press("Cancel")
    user.page.evaluate("openGate()")
    user.sees("#notice", "The fit was stopped.")
    assert status() == "canceled"

    status = start()
    expect(user.page.locator("#elapsed")).to_contain_text("s")
    next_status = start()
    user.sees("#notice", "The earlier fit was stopped.")
    assert status() == "canceled"
    expect(user.page.locator("#fit-list li")).to_have_count(1)

    user.open(table(size=VALUES), "other.csv")
    user.sees("#notice", "The running fit was stopped.")
    assert next_status() == "canceled"


def test_a_reload_finds_the_running_fit_and_cancel_returns_to_the_last_result(user, start):
    user.field("Against").select_option("")
    user.fit(1, "1 group in y")
    user.field("Against").select_option("x")
    status = start()
    expect(user.page.locator("#fit-list li")).to_have_count(2)
    user.page.go_back()
    user.page.reload()
    user.page.wait_for_function("() => document.title.startsWith('1 group')")
    user.press("Cancel")
    user.sees("#notice", "The fit was stopped.")
    user.sees_report("1 group in y")
    assert status() == "canceled"
