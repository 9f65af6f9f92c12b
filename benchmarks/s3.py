"""A real S3 server on loopback: SeaweedFS, which `scripts/test` installs from conda-forge."""

import json
from contextlib import suppress
from pathlib import Path

from pyarrow import fs

from benchmarks.server import TOOLS, Process, free_port, wait_until

WEED = TOOLS / "s3" / "bin" / "weed"
_USER, _SECRET, _REGION, _BUCKET = "tester", "a/secret", "us-east-1", "data"
_PARTS = ("master", "volume", "filer", "s3")


class S3Server(Process):
    """`url` is a storage URL in its bucket."""

    def __init__(self, folder):
        (home := Path(folder, "s3")).mkdir()
        credentials = [{"accessKey": _USER, "secretKey": _SECRET}]
        user = {"name": _USER, "credentials": credentials, "actions": ["Admin", "Read", "Write"]}
        (home / "users.json").write_text(json.dumps({"identities": [user]}))
        ports = {f"{part}.port{kind}": free_port() for part in _PARTS for kind in ("", ".grpc")}
        flags = ports | {
            "ip": "127.0.0.1",
            "dir": home,
            "s3.config": home / "users.json",
            "s3.port.iceberg": 0,
            "master.peers": "none",  # So it holds no election.
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 64,
            "filer.localSocket": "filer.sock",
            "s3.localSocket": "s3.sock",
        }
        command = [WEED, "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]
        super().__init__(command, home / "log", cwd=home, env={})
        where = {
            "region": _REGION,
            "scheme": "http",
            "endpoint_override": f"127.0.0.1:{ports['s3.port']}",
        }
        query = "&".join(f"{name}={value}" for name, value in where.items())
        self.url = f"s3://{_USER}:{_SECRET.replace('/', '%2F')}@{_BUCKET}/unbraid?{query}"
        try:
            self._files = fs.S3FileSystem(
                access_key=_USER, secret_key=_SECRET, allow_bucket_creation=True, **where
            )
            wait_until(self._takes_a_file)
        except BaseException:
            self.__exit__()
            raise

    def datasets(self):
        """The ids of those that have any file."""
        found = fs.FileSelector(f"{_BUCKET}/unbraid", allow_not_found=True, recursive=True)
        return {each.path.split("/")[2] for each in self._files.get_file_info(found)}

    def _takes_a_file(self):
        with suppress(OSError):
            self._files.create_dir(_BUCKET)
            with self._files.open_output_stream(f"{_BUCKET}/other") as file:
                file.write(b"Not one of the datasets." * 1000)
            return True
        return False
