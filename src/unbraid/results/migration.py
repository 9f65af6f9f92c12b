"""Saved fits of earlier formats, as the fields of today's."""

from dataclasses import replace
from typing import Any

import numpy as np

from unbraid.arrays import read_column
from unbraid.model.axis import Axis
from unbraid.model.families import Continuous
from unbraid.model.model import Model
from unbraid.model.scale import Scale
from unbraid.model.tabulated import tabulated
from unbraid.results.density import Background, Density
from unbraid.results.diagnostics import Settings


def from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had tables of the model's functions, a Cauchy background and no covariance."""
    try:
        return fields | {"format_version": 2, "parameters": _model(fields)}
    except (KeyError, TypeError, IndexError) as error:
        raise ValueError(f"a field is missing or has the wrong form: {error}") from None


def _model(fields: dict[str, Any]) -> Model:
    background = Background.model_validate(fields["background"])
    settings = Settings.model_validate(fields["settings"])
    family = Continuous(Scale(), background.centre, background.scale, (-1, 1), far_strays=1)
    weights = np.array(fields["weights"], dtype=float)
    densities = fields["noises" if "grid" in fields else "components"]
    noises = [Density.model_validate(density).measure for density in densities]
    if "grid" not in fields:
        return tabulated(family, weights, noises, background.weight)
    x, is_time = read_column(fields["grid"], "grid")
    axis = Axis(x[0], x[-1], is_time)
    curves, shares, spread = (
        np.array(fields[name], dtype=float).T for name in ("curves", "local_weights", "spread")
    )
    # Its noises included the subjects' levels.
    between = (settings.group_correlation or 0) * min(noise.sd for noise in noises) ** 2
    noises = [noise._replace(sigmas=np.sqrt(noise.sigmas**2 - between)) for noise in noises]
    varying = (
        shares if np.ptp(shares, axis=1).any() else None,
        None if np.all(spread == 1) else spread,
    )
    model = tabulated(
        family, weights, noises, background.weight, axis.standard(x), curves, *varying
    )
    return replace(model, axes=(axis,), subject_root=np.sqrt([[between]]) / family.unit)
