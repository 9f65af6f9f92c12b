"""The examples of the README and of the Python page run as written, and links lead somewhere."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from benchmarks.server import environment

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def run(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    variables = environment() | {"MPLBACKEND": "agg"}
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    return lambda *command: subprocess.check_output(command, cwd=tmp_path, env=variables, text=True)


def test_the_curl_example(server, run):
    script = blocks("README.md", "bash")[0].replace("localhost:8000", server.url)
    job = json.loads(run("bash", "-e", "-c", script))
    assert job["result"]["weights"] == pytest.approx([0.66, 0.34], abs=0.02)


def test_the_command_line_example(run, tmp_path):
    assert "2 curves" in run("bash", "-e", "-c", blocks("README.md", "bash")[1])
    assert "temperature" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("page", "printed"), [("README.md", "[0.6"), ("docs/python.md", "2 curves")]
)
def test_the_python_examples(run, page, printed):
    assert run(sys.executable, "-c", blocks(page, "python")[0]).startswith(printed)


def test_links_lead_to_files():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [(p, link) for p in pages for link in re.findall(r"\]\(([^):#]+)[)#]", p.read_text())]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []
