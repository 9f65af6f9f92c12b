"""The peers. Each returns the CPU seconds of its fit alone, and its estimate."""

import atexit
import shutil
import subprocess
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
from scipy.stats import norm
from sklearn.mixture import GaussianMixture

from benchmarks.measure import timed
from benchmarks.models import Arguments, Counts, Curves, Surfaces
from benchmarks.scoring import Y_GRID
from unbraid.arrays import Array, Indices

INSTALL = "apt install r-cran-flexmix r-cran-mclust r-cran-mixsqp"


def flexmix(
    model: Curves | Surfaces, rows: Arguments, df: int, k: int | None, starts: int = 3
) -> tuple[float, Array]:
    """Its curves on the model's grid. With K left out, the best by BIC of one to five.

    flexmix drops a component that it finds too light. With K given, another stands in for it.
    """
    family = "binomial" if "trials" in rows else "poisson" if isinstance(model, Counts) else None
    options = {"k": k or "1:5", "df": df, "starts": starts, "family": repr(family or "gaussian")}
    seconds, answer = _call("run_flexmix", **rows, grid=model.grid, **options)
    curves = answer.reshape(-1, len(model.grid))
    return seconds, np.resize(curves, (k or len(curves), len(model.grid))).T


def mclust(y: Array, k: int) -> tuple[float, Array]:
    seconds, answer = _call("run_mclust", y=y, grid=Y_GRID, k=k)
    return seconds, answer.reshape(k, -1).T


def mclust_labels(y: Array) -> tuple[float, Indices]:
    seconds, answer = _call("run_mclust_labels", y=y)
    return seconds, answer.astype(int)


def mixsqp(y: Array, k: int) -> tuple[float, Array]:
    """It finds no groups, so its estimate is the density of the whole mixture."""
    return _call("run_mixsqp", y=y, grid=Y_GRID)


def gaussian_mixture(y: Array, k: int) -> tuple[float, Array]:
    seconds, fit = timed(lambda: GaussianMixture(k, random_state=0).fit(y[:, None]))
    return seconds, norm.pdf(Y_GRID[:, None], fit.means_.ravel(), np.sqrt(fit.covariances_.ravel()))


def gaussian_mixture_labels(y: Array, k: int) -> tuple[float, Indices]:
    seconds, fit = timed(lambda: GaussianMixture(k, random_state=0).fit(y))
    return seconds, fit.predict(y)


def _call(function: str, **arguments: Any) -> tuple[float, Array]:
    """An array goes through a file, and anything else is R's source. All are read untimed."""
    process, folder = _r()
    for name, value in arguments.items():
        if isinstance(value, np.ndarray):
            value.astype(float).tofile(folder / name)
            arguments[name] = f"read('{name}', {value[0].size})"
    listed = ", ".join(f"{name} = {value}" for name, value in arguments.items())
    print(f"do.call({function}, list({listed}))", file=process.stdin, flush=True)
    if (reply := process.stdout.readline().strip()) != "done":
        raise RuntimeError(reply or f"R has ended. The peers need: {INSTALL}")
    answer = np.fromfile(folder / "answer")
    return float(answer[0]), answer[1:]


@cache
def _r() -> tuple[subprocess.Popen[str], Path]:
    """One R serves all calls, and ends with this process."""
    if not shutil.which("Rscript"):
        raise SystemExit(f"The peers need: {INSTALL}")
    atexit.register(shutil.rmtree, folder := Path(mkdtemp()))
    command = ["Rscript", Path(__file__).with_name("peers.R"), folder]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    return process, folder
