"""The socket that the API listens on."""

import socket

from unbraid.jobs.settings import Settings, SetupError
from unbraid.loopback import is_loopback


def listen(host: str, port: int, settings: Settings) -> socket.socket:
    if not settings.has_keys and not is_loopback(host):
        raise SetupError(
            f"Others could reach the service at {host!r}, so it needs API keys. Set them with\n"
            "  export UNBRAID_API_KEYS=$(openssl rand -hex 24)"
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        message = f"Cannot listen on {host} port {port}: {error.strerror}."
        raise SetupError(f"{message} Give another --host or --port.") from None
