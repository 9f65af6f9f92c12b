import io
import json
import os
import pty
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import unbraid
from unbraid.cli import app
from unbraid.options import RegressionOptions
from unbraid.tables import ReadOptions

FIT = "fit data.csv --x day --y mass -k 2"


def cli(line, **keywords):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False, **keywords)


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    mass = np.arange(150) / 30 + 5 * (rng.random(150) < 0.3) + rng.normal(0, 0.5, 150)
    days = pd.date_range("2024-01-01", periods=150)
    frame = pd.DataFrame({"day": days, "mass": mass, "note": "=1+1", "unsure": "1/2/2024"})
    frame.to_csv("data.csv", index=False, date_format="%d/%m/%Y")
    return frame


def test_fit_prints_the_json_of_the_python_fit(frame):
    local = unbraid.fit_regression(frame["day"], frame["mass"], 2, varying_spread=False)
    assert unbraid.from_json(cli(f"{FIT} --varying-spread off --json").stdout) == local


@pytest.mark.parametrize("command", ["serve", "api", "worker"])
def test_on_windows_the_service_says_where_it_runs(command, monkeypatch):
    monkeypatch.setattr("unbraid.cli.server.sys", SimpleNamespace(platform="win32"))
    done = cli(command)
    assert done.exit_code == 1
    assert "under WSL or with Docker" in " ".join(done.stderr.split())


def test_fit_writes_every_output_and_predict_reads_the_saved_fit(frame, tmp_path):
    done = cli(f"{FIT} --save fit.json --rows rows.csv --plot plot.svg --report report.html")
    assert done.stdout.startswith("2 curves of mass against day")
    assert "<svg" in (tmp_path / "plot.svg").read_text()
    assert "mass" in (tmp_path / "report.html").read_text()
    fit, rows = unbraid.load("fit.json"), pd.read_csv("rows.csv")
    assert list(rows["component"]) == list(fit.predict_labels(frame["day"], frame["mass"]))
    assert set(rows["note"]) == {"'=1+1"}
    again = pd.read_csv(io.StringIO(cli("predict fit.json data.csv").stdout))
    assert again[rows.columns].equals(rows)
    at = pd.read_csv(io.StringIO(cli("predict fit.json --at 2024-03-01 --at 2030-01-01").stdout))
    assert at["curve_0"][0] == pytest.approx(fit.predict(["2024-03-01"])[0, 0])
    assert list(at["in_range_0"]) == [True, False]


def test_rows_go_through_a_pipe_with_the_summary_beside_them(frame):
    done = cli("fit - --y mass -k 2 --rows -", input=frame.to_csv())
    assert len(pd.read_csv(io.StringIO(done.stdout))) == 150
    assert "2 groups in mass" in done.stderr


def test_the_papers_settings_are_flags():
    line = "fit data.csv --y mass -k 2 --method minimum_distance --bounds -5 15 --sigma 0.5 --json"
    settings = json.loads(cli(line).stdout)["settings"]
    assert (settings["bounds"], settings["sigma"]) == (pytest.approx([-5, 15]), pytest.approx(0.5))


def test_one_limit_may_be_left_open():
    fit = unbraid.from_json(cli("fit data.csv --y mass -k 1 --limits none 9 --json").stdout)
    assert fit.settings.limits == (None, 9)


def test_help_lists_every_option():
    text = cli("fit --help", env={"COLUMNS": "200"}).stdout
    for name in (*RegressionOptions.model_fields, *ReadOptions.model_fields):
        assert f"--{name.replace('_', '-')} " in text


def test_inspect_shows_the_columns_and_their_problems():
    done = cli("inspect -", input=json.dumps({"\x1b[31mname": "x", "when": "1/2/2024"}))
    assert "\x1b" not in done.stdout
    assert done.stdout.splitlines()[-1].split() == ["when", "text", "0", "1/2/2024"]
    assert "ambiguous" in done.stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit absent.csv --y mass", "absent.csv: No such file"),
        ("fit . --y mass", "Is a directory"),
        ("fit data.csv --y mas", "Did you mean 'mass'?"),
        ("fit data.csv --y note", "Column 'note' holds '=1+1' in row 1"),
        ("fit data.csv --y mass --x unsure", "--date-order set to 'dmy'"),
        ("fit data.csv --y mass -k two", "--n-components cannot be 'two'"),
        ("fit data.csv --y mass --noise shared", "Give --x too"),
        ("fit data.csv --y mass --decimal x", "decimal cannot be 'x'"),
        (f"{FIT} --rows data.csv", "named twice"),
        (f"{FIT} --rows - --json", "named twice"),
        (f"{FIT} --save nowhere/fit.json", "no folder 'nowhere'"),
        (f"{FIT} --plot plot.gif", ".png or .svg"),
        (f"{FIT} --detach", "needs --url"),
        (f"{FIT} --url nonsense", "not the URL"),
        ("predict data.csv --at 1", "not a saved fit"),
        ("predict data.csv", "either a FILE"),
    ],
)
def test_a_mistake_gets_one_line_and_exit_code_2(line, words):
    done = cli(line)
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert words in done.stderr


def test_a_terminal_gets_a_progress_bar_and_pandas_is_not_needed(tmp_path):
    (tmp_path / "pandas.py").write_text("raise ImportError")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "unbraid", *FIT.split(), "--json", "--rows", "rows.csv"]
    env = os.environ | {"TERM": "xterm", "PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, env=env, check=True)
    assert json.loads(done.stdout)["n_components"] == 2
    assert b"%" in os.read(screen, 1 << 16)
    os.close(screen), os.close(terminal)


def test_a_remote_fit_prints_what_a_local_one_does(server):
    assert cli(f"{FIT} --json --url {server.url}").stdout == cli(f"{FIT} --json").stdout


def test_jobs_are_listed_shown_canceled_and_deleted(server, tmp_path):
    def jobs(line):
        return cli(f"jobs {line} --url {server.url}")

    job = cli(f"{FIT} --url {server.url} --detach").stdout.strip()
    assert "2 curves of mass" in jobs(f"show {job} --save fit.json").stdout
    assert unbraid.load("fit.json").n_components == 2
    assert len(jobs(f"show {job} --rows -").stdout.splitlines()) == 151
    assert job in jobs("list --status succeeded").stdout
    slow = cli(f"{FIT} --bootstrap 1000 --url {server.url} --detach").stdout.strip()
    assert json.loads(jobs(f"cancel {slow} --json").stdout)["status"] == "canceled"
    assert jobs(f"show {slow}").exit_code == 1
    assert jobs(f"delete {slow}").exit_code == 0
    assert jobs(f"show {slow}").exit_code == 3


def test_models_are_kept_listed_used_and_deleted(server):
    at = f"--url {server.url}"
    cli(f"{FIT} --save fit.json")
    assert "masses" in cli(f"models put masses fit.json {at}").stdout
    assert "masses" in cli(f"models list {at}").stdout
    assert unbraid.from_json(cli(f"models show masses --save - {at}").stdout) == unbraid.load(
        "fit.json"
    )
    here = cli("predict fit.json data.csv").stdout
    assert cli(f"models predict masses data.csv {at}").stdout == here
    assert cli(f"models delete masses {at}").exit_code == 0
    assert "no such model" in cli(f"models show masses {at}").stderr


def test_a_job_is_found_by_its_name_and_tags(server):
    at = f"--url {server.url}"
    job_id = cli(f"{FIT} {at} --detach --name masses --tag daily --tag lab").stdout.strip()
    _, line = cli(f"jobs list {at} --name masses --tag lab").stdout.splitlines()
    assert line.startswith(job_id) and line.endswith("masses #daily #lab")
    assert job_id not in cli(f"jobs list {at} --tag weekly").stdout
    assert "--url" in cli(f"{FIT} --name masses").stderr


def test_by_fits_each_subset_here_and_on_a_server(frame, server):
    frame.assign(site=["north", "south"] * 74 + ["east"] * 2).to_csv("data.csv", index=False)
    done = cli(f"{FIT} --by site --save set.json --rows rows.csv")
    assert done.stdout.startswith("2 of 3 subsets by 'site' were fitted.")
    rows = pd.read_csv("rows.csv")
    assert list(rows["component"].isna()) == list(rows["site"] == "east")
    again = pd.read_csv(io.StringIO(cli("predict set.json data.csv").stdout))
    assert again[rows.columns].equals(rows)
    one = pd.read_csv(io.StringIO(cli("predict set.json --at 2024-01-02 --by south").stdout))
    assert one["curve_0"][0] == pytest.approx(rows["curve_0"][1])
    assert "one of: 'north', 'south'" in cli("predict set.json --at 2024-01-02").stderr

    at = f"--url {server.url}"
    job_id = cli(f"{FIT} --by site {at} --detach").stdout.strip()
    assert "no fit: There are 2 complete rows" in cli(f"jobs show {job_id} --wait {at}").stdout
    assert "2 curves" in cli(f"jobs show {job_id} --subset north --save one.json {at}").stdout
    assert unbraid.load("one.json").n_rows == 74
