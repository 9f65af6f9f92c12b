"""The manual's examples run as written and give what they say, and its links lead somewhere."""

import ast
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from benchmarks.server import environment
from matplotlib import pyplot

ROOT = Path(__file__).parent.parent
WORKED = "tutorial methods mixtures recorded covariates results python from-r design"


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


def test_the_python_example(run):
    assert run(sys.executable, "-c", blocks("README.md", "python")[0]).startswith("[0.6")


def agrees(found, stated):
    """Numbers in the manual are rounded, and need not follow every change to the search."""
    if isinstance(stated, list | tuple):
        return len(found) == len(stated) and all(map(agrees, found, stated))
    if isinstance(stated, bool) or not isinstance(stated, int | float):
        return found == stated
    return bool(np.isclose(found, stated, rtol=0.06, atol=0))


@pytest.mark.parametrize("page", WORKED.split())
def test_the_worked_examples(page, run, tmp_path, monkeypatch):
    """A line with a value as its comment must have that value."""
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    code, names, checked = "".join(blocks(f"docs/{page}.md", "python")), {}, 0
    for statement in ast.parse(code).body:
        source = ast.get_source_segment(code, statement)
        comment = code.splitlines()[statement.end_lineno - 1].partition("  # ")[2]
        if comment and isinstance(statement, ast.Expr):
            found, checked = eval(source, names), checked + 1
            assert agrees(found, ast.literal_eval(comment)), f"{source} is {found}"
        else:
            exec(source, names)
    pyplot.close("all")
    assert checked


def test_links_lead_to_files():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [(p, link) for p in pages for link in re.findall(r"\]\(([^):#]+)[)#]", p.read_text())]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


def test_links_lead_to_headings():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]

    links = [
        (page.parent / (name or page.name), anchor)
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for name, anchor in re.findall(r"\]\(([\w/-]+\.md)?#([^)]+)\)", page.read_text())
    ]
    assert links and [link for link in links if link[1] not in anchors(link[0])] == []
