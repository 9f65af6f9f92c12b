"""What a fit makes of each subject, from what it makes of the subject's rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.arrays import Column, read_categories
from unbraid.results.result import Posterior


def per_subject(
    posterior: Posterior, group: Column, names: list[str | None]
) -> dict[str, NDArray[Any]]:
    """Columns with a row for each subject that has a complete row, in the order that they appear.

    `posterior` must have been given `group`, so that a subject's rows share their probabilities.
    """
    codes, subjects = read_categories(group, "group")
    rows = np.flatnonzero((codes >= 0) & ~np.isnan(posterior.log_density))
    first = rows[np.sort(np.unique(codes[rows], return_index=True)[1])]
    own, chances = codes[first], posterior.probabilities[first]
    components = chances.argmax(axis=1)
    columns: dict[str, NDArray[Any]] = {
        "subject": np.array(subjects, dtype=object)[own],
        "rows": np.bincount(codes[rows])[own],
        "strays": np.bincount(codes[rows], posterior.labels[rows] < 0)[own].astype(np.intp),
        "component": components,
    }
    if any(names):
        columns["component_name"] = np.array(names, dtype=object)[components]
    return columns | {f"probability_{k}": column for k, column in enumerate(chances.T)}
