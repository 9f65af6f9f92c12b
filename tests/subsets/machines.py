"""Rows of several machines, shuffled together."""

import numpy as np
import pandas as pd


def machines():
    """Two curves in "a/1", one in "b", too few rows in "tiny", a huge value in "wild", a blank."""
    rng = np.random.default_rng(0)
    names = rng.permutation(["a/1"] * 150 + ["b"] * 100 + ["tiny"] * 3 + ["wild"] * 20 + [None])
    x = rng.random(len(names)).round(3)
    y = x + 20 * (names == "b") + 6 * (names == "a/1") * (rng.random(len(x)) < 0.3)
    y = (y + rng.normal(0, 0.3, len(x))).round(3)
    y[np.flatnonzero(names == "wild")[7]] = 1e200
    return pd.DataFrame({"machine": names, "load": x, "heat": y})


FRAME = machines()
WILD_ROW = int(FRAME["heat"].argmax()) + 1
