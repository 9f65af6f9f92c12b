"""A server with keys, behind a TLS proxy and under a path prefix."""

import pytest
from playwright.sync_api import expect
from tests.page.user import VALUES, table
from tests.proxy import NGINX, tls_proxy


@pytest.mark.skipif(not NGINX, reason="nginx is not on PATH.")
def test_a_key_can_be_put_off_entered_changed_and_forgotten(user, keyed_server, tmp_path):
    def enter(key):
        user.field("API key").fill(key)
        user.press("Continue")

    mine, other = keyed_server.keys
    with tls_proxy(tmp_path, keyed_server) as url:
        user.page.goto(url)
        user.choose(table(size=VALUES))
        user.press("Not now")
        user.sees("#problem", "needs a key")
        user.press("Enter key")
        enter("wrong")
        expect(user.page.get_by_text("That key was not accepted.")).to_be_visible()
        enter(mine)
        user.fit(2, "2 groups in size")
        assert user.download("Download rows", "data-rows.csv").count("\n") == 201

        user.press("Change key")
        enter(other)
        user.sees("#problem", "another key")
        user.sees_no_report()

        user.choose(table(size=VALUES * 1000))
        user.sees("#problem", "no file this large")

        user.press("Change key")
        user.press("Forget key")
        expect(user.page.get_by_role("button", name="Enter key")).to_be_visible()
        expect(user.page.locator("#data")).to_be_hidden()
        assert user.page.evaluate("sessionStorage.length") == 0
    assert mine not in (tmp_path / "access.log").read_text()
