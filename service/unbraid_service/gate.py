"""What every request passes: its id and path, the guard of a keyless server, log and metrics."""

import logging
import re
import secrets
import time
from http import HTTPMethod

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from unbraid.jobs.logs import log, request_id
from unbraid.jobs.problems import Refusal
from unbraid.jobs.settings import PATH_PREFIX
from unbraid.loopback import is_loopback
from unbraid_service.context import Service
from unbraid_service.problems import problem_response

_PROBES = ("/healthz", "/readyz", "/metrics")
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-", "x-real-ip")
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Gate:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status, headers = time.perf_counter(), 0, Headers(scope=scope)
        given = headers.get("x-request-id", "")
        own_id = given if re.fullmatch(r"[\w.-]{1,64}", given, re.ASCII) else secrets.token_hex(8)
        request_id.set(own_id)

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update({**_HEADERS, "X-Request-ID": own_id})
            await send(message)

        try:
            if not self._service.settings.has_keys:
                _require_local(scope, headers)
            _place(scope, headers, self._service.settings.path_prefix)
            await self._app(scope, receive, send_with_headers)
        except Exception as error:
            response = problem_response(error, self._service.settings.redis_folder)
            if not status:
                await response(scope, receive, send_with_headers)
        self._record(scope, status, time.perf_counter() - started)
        return None

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        """The route stands for the path, since a caller may have put anything into that."""
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        self._service.metrics.observe(method, route, status, seconds)
        ids = scope.get("path_params", {}).items()
        log(
            "request",
            logging.DEBUG if route in _PROBES else logging.INFO,
            method=method,
            route=route,
            status=status,
            ms=round(1000 * seconds, 1),
            **{name: value for name, value in ids if re.fullmatch(r"(job|ds)_\w{24}", value)},
        )


def _place(scope: Scope, headers: Headers, prefix: str) -> None:
    """Set the path as the caller sees it, whether or not a proxy has taken its prefix off.

    A slash at its end is dropped, since a redirect would have to guess the caller's URL.
    """
    if not prefix and re.fullmatch(PATH_PREFIX, told := headers.get("x-forwarded-prefix", "")):
        prefix = told
    prefix, path = prefix.rstrip("/"), scope["path"]
    if prefix and path.startswith(f"{prefix}/"):
        path = path.removeprefix(prefix)
    scope["root_path"], scope["path"] = prefix, prefix + (path.rstrip("/") or "/")


def _require_local(scope: Scope, headers: Headers) -> None:
    """Without keys, being on this machine is the credential: a browser must not lend it out."""
    host = headers.get("host", "").lower()
    name = re.sub(r":[0-9]+$", "", host).strip("[]")
    speaks_like_nginx = scope["http_version"] == "1.0"  # All that gives a bare proxy_pass away.
    is_proxied = speaks_like_nginx or any(name.startswith(_PROXY_HEADERS) for name in headers)
    if is_proxied or not (is_loopback(name) and is_loopback(scope["client"][0])):
        raise Refusal("foreign_host")
    is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    is_link_to_page = scope["method"] == "GET" and not scope["path"].startswith("/v1/")
    own = f"http://{host}"
    if headers.get("origin", own).lower() != own or (is_foreign and not is_link_to_page):
        raise Refusal("foreign_origin")
