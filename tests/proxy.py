"""nginx on loopback, in front of a server: it ends TLS and serves under a path prefix."""

import os
import shutil
import ssl
import subprocess
from contextlib import contextmanager

import httpx
from benchmarks.server import free_port, wait_until

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")

CERTIFICATE = (
    "openssl req -x509 -noenc -newkey rsa:2048 -keyout key.pem -out certificate.pem -days 1 "
    "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
)
SETTINGS = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
  access_log access.log;
  client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_certificate certificate.pem;
    ssl_certificate_key key.pem;
    location /unbraid/ {{ {location} }}
  }}
}}
"""
LOCATION = """
  proxy_pass {url}/;
  proxy_http_version 1.1;
  proxy_set_header Host $http_host;
  proxy_set_header X-Forwarded-For $remote_addr;
  proxy_set_header X-Forwarded-Proto https;
"""


@contextmanager
def tls_proxy(folder, server, location=LOCATION):
    """Yields the address. `folder` gets certificate.pem and access.log. Bodies may have 1 MB."""
    port = free_port()
    url = f"https://127.0.0.1:{port}/unbraid/"
    subprocess.run(CERTIFICATE.split(), cwd=folder, check=True, capture_output=True)
    (folder / "nginx.conf").write_text(
        SETTINGS.format(port=port, location=location.format(url=server.url))
    )
    trust = ssl.create_default_context(cafile=folder / "certificate.pem")
    with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as nginx:
        try:
            wait_until(lambda: httpx.get(f"{url}healthz", verify=trust, trust_env=False))
            yield url
        finally:
            nginx.terminate()
