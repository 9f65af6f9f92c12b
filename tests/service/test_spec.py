import re
import subprocess
import sys
from pathlib import Path

from tests.service.calls import CURVES, fitted, upload

from unbraid_service import declarations, spec

SPEC_FILE = Path(__file__).parents[2] / "openapi" / "openapi.json"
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


def test_the_docs_page_loads_only_from_the_server(server):
    links = re.findall(r'(?:src|href)="([^"]+)"', server.http.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and server.http.get(link).is_success for link in links)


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
