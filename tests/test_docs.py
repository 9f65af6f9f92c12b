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
WORKED = "tutorial methods mixtures columns recorded covariates results python from-r design"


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


@pytest.fixture
def check(run, tmp_path, monkeypatch):
    """Runs Python beside the examples. A line with a value as its comment must have that value."""
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")

    def check(code):
        names, checked = {}, 0
        for statement in ast.parse(code).body:
            source = ast.get_source_segment(code, statement)
            comment = code.splitlines()[statement.end_lineno - 1].partition("  # ")[2]
            if comment and isinstance(statement, ast.Expr):
                found, checked = eval(source, names), checked + 1
                assert agrees(found, ast.literal_eval(comment)), f"{source} is {found}"
            else:
                exec(source, names)
        assert checked

    yield check
    pyplot.close("all")


@pytest.mark.parametrize("page", WORKED.split())
def test_the_worked_examples(page, check):
    check("".join(blocks(f"docs/{page}.md", "python")))


@pytest.mark.filterwarnings("ignore::unbraid.tables.ReadingNote")
@pytest.mark.parametrize("page", ["client", "models", "subsets", "pictures", "paper"])
def test_the_opening_examples(page, check, server):
    check(blocks(f"docs/{page}.md", "python")[0].replace("http://localhost:8000", server.url))


def test_the_opening_example_of_http(server, run):
    script = blocks("docs/http.md", "bash")[0].replace("localhost:8000", server.url)
    found = json.loads(run("bash", "-e", "-c", script))["columns"]
    stated = json.loads(blocks("docs/http.md", "json")[0])["columns"]
    assert agrees([found[name] for name in stated], list(stated.values()))


def test_the_opening_example_of_the_command_line(run):
    printed = run("bash", "-e", "-c", blocks("docs/cli.md", "bash")[0])
    assert printed.startswith(blocks("docs/cli.md", "text")[0])
    assert printed.splitlines()[-3].startswith('"hour","curve_0","curve_1","lower_0"')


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
