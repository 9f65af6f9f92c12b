import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
NEEDED = [*map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["sklearn"])]


def imported(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def test_the_floors_that_are_tested_are_the_lower_bounds():
    lines = (ROOT / "floors.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    bounds = {each.name: Version(next(iter(each.specifier)).version) for each in NEEDED}
    assert {name: Version(pins[name]) for name in bounds} == bounds


def test_every_library_that_is_imported_is_declared():
    files = [file for top in ("src", "service", "worker") for file in (ROOT / top).rglob("*.py")]
    modules = {name for file in files for name in imported(file)} - sys.stdlib_module_names
    homes = packages_distributions()
    used = {canonicalize_name(homes[name][0]) for name in modules if not name.startswith("unbraid")}
    assert used - {each.name for each in NEEDED} == {"pydantic-core"}  # pydantic pins it.
