"""Behind a real nginx, which ends TLS and serves under /unbraid/."""

import re
import ssl
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from benchmarks.server import Api
from tests.proxy import NGINX, tls_proxy
from tests.service.calls import CSV, GROUPS, WAIT, refusal

OPERATIONS = Path(__file__).parents[2] / "docs" / "operations.md"

pytestmark = pytest.mark.skipif(not NGINX, reason="needs nginx")


@contextmanager
def through_nginx(folder, server, location, key=""):
    with tls_proxy(folder, server, location) as url:
        trust = ssl.create_default_context(cafile=folder / "certificate.pem")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        options = {"headers": headers, "verify": trust, "trust_env": False, "timeout": 120}
        with httpx.Client(base_url=url.removesuffix("/unbraid/"), **options) as http:
            yield http


def check_every_address(http):
    assert http.get("/unbraid/v1/jobs/").status_code == 200
    dataset = http.post("/unbraid/v1/datasets", content=CSV)
    for made in (dataset, http.post("/unbraid/v1/jobs/", json=GROUPS, headers=WAIT)):
        assert http.get(made.headers["location"]).json()["id"] == made.json()["id"]
    links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", http.get("/unbraid/docs").text)
    assert len(links) >= 3 and all(http.get(link).is_success for link in links)
    assert http.get("/unbraid/openapi.json").json()["servers"] == [{"url": "/unbraid"}]
    assert "<html" in http.get("/unbraid/").text


def test_the_documented_proxy_keeps_its_scheme_and_prefix(keyed_server, tmp_path):
    (location,) = re.findall(r"```nginx\n.*?{(.*?)}", OPERATIONS.read_text(), re.DOTALL)
    location = location.replace("http://127.0.0.1:8000", keyed_server.url)
    with through_nginx(tmp_path, keyed_server, location, keyed_server.keys[0]) as http:
        check_every_address(http)


@pytest.mark.slow
def test_the_prefix_can_be_a_setting_whether_or_not_the_proxy_takes_it_off(keyed_server, tmp_path):
    key = keyed_server.keys[0]
    settings = {"redis_url": keyed_server.redis_url, "api_keys": key, "path_prefix": "/unbraid"}
    with Api(tmp_path, **settings) as api:
        for location in (f"proxy_pass {api.url}/;", f"proxy_pass {api.url};"):
            with through_nginx(tmp_path, api, location, key) as http:
                check_every_address(http)


def test_a_prefix_that_is_no_plain_path_is_ignored(keyed_server):
    for prefix in ("//other.example", '/"><script>'):
        page = keyed_server.http.get("/docs", headers={"X-Forwarded-Prefix": prefix})
        assert page.is_success and prefix not in page.text


def test_a_server_without_keys_refuses_a_bare_proxy(server, tmp_path):
    bare = f"proxy_pass {server.url}/; proxy_http_version 1.0;"  # Debian's default.
    with through_nginx(tmp_path, server, bare) as http:
        assert refusal(http.get("/unbraid/v1/jobs")) == (403, "foreign_host")
