"""The API's process."""

import signal
import socket
import sys

import uvicorn

from unbraid.jobs.logs import configure_logs, log
from unbraid.jobs.settings import Settings
from unbraid.serve.address import listen
from unbraid_service.app import create_app
from unbraid_service.context import Service


def run(host: str, port: int) -> None:
    settings = Settings.load()
    configure_logs(settings.log_level)
    listener = listen(host, port, settings)
    service = Service.of(settings)
    service.store.check_at_start()
    service.store.check_storage_at_start()

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            service.endings.close()  # Or uvicorn would wait for those who wait for jobs.
            await super().shutdown(sockets)

    config = uvicorn.Config(
        create_app(service),
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,  # Longer than clients and proxies keep theirs, so they close first.
        timeout_graceful_shutdown=round(settings.drain_seconds) + 1,
    )
    log("api listening", host=host, port=listener.getsockname()[1])
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit())  # uvicorn passes them on once it has drained.
    Server(config).run([listener])
