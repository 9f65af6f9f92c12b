"""The peers. Each returns the CPU seconds of its fit alone, and its estimate on a grid."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import norm

from benchmarks.measure import timed
from benchmarks.scoring import X_GRID, Y_GRID
from unbraid.arrays import Array

INSTALL = "apt install r-cran-flexmix r-cran-mclust r-cran-mixsqp; pip install '.[bench]'"


def flexmix(x: Array, y: Array, k: int) -> tuple[float, Array]:
    return _run_r("flexmix", k, x, y, X_GRID)


def mclust(y: Array, k: int) -> tuple[float, Array]:
    return _run_r("mclust", k, y, y, Y_GRID)


def mixsqp(y: Array, k: int) -> tuple[float, Array]:
    """It finds no groups, so its estimate is one column: the density of the whole mixture."""
    return _run_r("mixsqp", k, y, y, Y_GRID)


def gaussian_mixture(y: Array, k: int) -> tuple[float, Array]:
    from sklearn.mixture import GaussianMixture

    seconds, fit = timed(lambda: GaussianMixture(k, random_state=0).fit(y[:, None]))
    return seconds, norm.pdf(Y_GRID[:, None], fit.means_.ravel(), np.sqrt(fit.covariances_.ravel()))


def _run_r(peer: str, k: int, x: Array, y: Array, grid: Array) -> tuple[float, Array]:
    with TemporaryDirectory() as folder:
        for name, values in {"x": x, "y": y, "grid": grid}.items():
            values.tofile(Path(folder, name))
        command = ["Rscript", str(Path(__file__).with_name("peers.R")), peer, str(k), folder]
        try:
            subprocess.run(command, check=True, capture_output=True, text=True)
        except (FileNotFoundError, subprocess.CalledProcessError) as error:
            cause = getattr(error, "stderr", error)
            raise SystemExit(f"{peer} did not run: {cause}\nThe peers need: {INSTALL}") from None
        answer = np.fromfile(Path(folder, "answer"))
    return float(answer[0]), answer[1:].reshape(-1, len(grid)).T
