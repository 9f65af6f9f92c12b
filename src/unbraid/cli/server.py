"""The commands that run the service, whole or in parts."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from unbraid.errors import UnbraidError

Host = Annotated[str, typer.Option(help="The address. Any but loopback needs UNBRAID_API_KEYS.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes a free one.")]
Workers = Annotated[
    int | None,
    typer.Option(
        min=1,
        help="Fits that run at once, besides one process kept for small jobs.",
        show_default="the number of cores, up to 8",
    ),
]
DataDir = Annotated[
    Path, typer.Option(envvar="UNBRAID_DATA_DIR", help="Where datasets and jobs are kept.")
]


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    data_dir: DataDir = Path("~/.local/share/unbraid"),
    workers: Workers = None,
) -> None:
    """Run the API, the workers and a private Redis, until Ctrl-C."""
    _require_unix()
    from unbraid.serve import supervisor

    supervisor.serve(host, port, data_dir.expanduser(), workers)


def api(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run the API alone, on the Redis at UNBRAID_REDIS_URL."""
    _require_unix()
    _one_thread_each()
    from unbraid_service.server import run

    run(host, port)


def worker(workers: Workers = None) -> None:
    """Run fits from the Redis at UNBRAID_REDIS_URL."""
    _require_unix()
    _one_thread_each()
    if workers:
        os.environ["UNBRAID_WORKERS"] = str(workers)  # Spawned processes read their settings anew.
    from unbraid_worker.main import run

    run()


def _require_unix() -> None:
    if sys.platform == "win32":
        raise UnbraidError(
            "The service runs on Linux and macOS. On Windows, run it under WSL or with Docker. "
            "The other commands, the library and the client need no service on this machine."
        )


def _one_thread_each() -> None:
    """Processes run side by side, so BLAS threads would only compete. Call before numpy loads."""
    for library in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[library] = "1"
