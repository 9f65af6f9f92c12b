import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from benchmarks.server import TOOLS
from tests.service.calls import CSV, CURVES, WAIT, fitted, upload

from unbraid_service import declarations, spec

SPEC_FILE = Path(__file__).parents[2] / "openapi" / "openapi.json"
GENERATOR = TOOLS / "generator" / "bin"
GENERATED_CALLS = """
import io, sys
from unbraid_client import AuthenticatedClient, models, types
from unbraid_client.api.datasets import upload_dataset
from unbraid_client.api.jobs import submit_job
from unbraid_client.api.results import get_plot_png, get_plot_svg, get_rows_csv

client = AuthenticatedClient(sys.argv[1], token=sys.argv[2])
dataset = upload_dataset.sync(client=client, body=types.File(io.BytesIO(sys.stdin.buffer.read())))
body = models.RegressionRequest(model="regression", dataset=dataset.id, x="Age", y="height")
job = submit_job.sync(client=client, body=body, prefer="wait=60")
print(dataset.rows, len(job.result.weights))
print(get_rows_csv.sync(job.id, client=client).count("\\n"))
print(get_plot_png.sync(job.id, client=client).payload.read()[1:4])
print(b"<svg" in get_plot_svg.sync(job.id, client=client).payload.read())
"""
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)


def test_the_committed_spec_is_current():
    remedy = "Run: python -m unbraid_service.spec > openapi/openapi.json"
    is_current = SPEC_FILE.read_text(encoding="utf-8").strip() == spec.as_text()
    assert is_current, remedy


def test_the_served_spec_asks_for_a_key_only_if_the_server_does(server, keyed_server):
    assert '"security"' not in server.http.get("/openapi.json").text
    assert '"security"' in keyed_server.http.get("/openapi.json").text


def test_the_examples_work(server):
    dataset = upload(server.http)

    def filled(example):
        return example | {"dataset": dataset} if "dataset" in example else example

    *_, job = (
        fitted(server.http, filled(example)) for example in declarations.FIT_EXAMPLES.values()
    )
    for example in declarations.PREDICT_EXAMPLES.values():
        assert server.http.post(f"{job}/predict", json=filled(example)).is_success


def test_no_optional_field_of_a_request_has_a_default_that_would_make_it_required():
    """As openapi-typescript reads a spec."""
    schemas = json.loads(SPEC_FILE.read_bytes())["components"]["schemas"]
    for name in ("RegressionRequest", "MixtureRequest", "PredictRequest"):
        assert not any("default" in field for field in schemas[name]["properties"].values())
    assert "`301`" in schemas["MixtureRequest"]["properties"]["grid_size"]["description"]


def test_the_headers_of_replies_are_declared(keyed_server):
    http, paths = keyed_server.http, json.loads(SPEC_FILE.read_bytes())["paths"]
    made = http.post("/v1/jobs", json=CURVES, headers=WAIT)
    replies = {
        "/v1/jobs": made,
        "/v1/jobs/{job_id}/rows.csv": http.get(f"{made.headers['location']}/rows.csv"),
        "/v1/datasets": http.get("/v1/datasets", headers={"Authorization": "Bearer wrong"}),
    }
    telling = {"location", "x-request-id", "content-disposition", "www-authenticate"}
    for path, reply in replies.items():
        declared = paths[path][reply.request.method.lower()]["responses"][str(reply.status_code)]
        assert set(map(str.lower, declared["headers"])) == telling & set(reply.headers)
    assert "Retry-After" in paths["/v1/jobs"]["post"]["responses"]["429"]["headers"]


@pytest.mark.skipif(not GENERATOR.exists(), reason="needs openapi-python-client")
@pytest.mark.slow
def test_a_generated_client_fits_and_gets_rows_and_pictures(keyed_server, tmp_path):
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    options = ["--path", SPEC_FILE, "--meta", "none", "--config", "config.json"]
    subprocess.run(
        [GENERATOR / "openapi-python-client", "generate", *options], cwd=tmp_path, check=True
    )
    command = [GENERATOR / "python", "-c", GENERATED_CALLS, keyed_server.url, keyed_server.keys[0]]
    printed = subprocess.check_output(
        command, cwd=tmp_path, input=CSV, text=True, env=os.environ | {"no_proxy": "*"}
    )
    assert printed.split() == ["300", "2", "301", "b'PNG'", "True"]


def test_the_docs_page_loads_only_from_the_server(server):
    links = re.findall(r'(?:src|href)="([^"]+)"', server.http.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and server.http.get(link).is_success for link in links)


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_reply_off_the_spec(keyed_server, tmp_path):
    """A real job takes it past the 404s."""
    job_id = fitted(keyed_server.http, CURVES).rpartition("/")[2]
    (tmp_path / "schemathesis.toml").write_text(f'parameters = {{ job_id = "{job_id}" }}')
    options = ["--exclude-operation-id", "delete_job"]
    options += ["--seed", "1", "--max-examples", "8", "--phases", "examples,fuzzing"]
    result = subprocess.run(
        [
            *(
                Path(sys.executable).with_name("schemathesis"),
                "run",
                f"{keyed_server.url}/openapi.json",
            ),
            *("--header", f"Authorization: Bearer {keyed_server.keys[0]}", "--checks", CHECKS),
            *("--suppress-health-check", "all", *options),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
