"""The fields that all fits of curves share: their noises, their strays and their parts."""

from typing import Any

import numpy as np

from unbraid.arrays import Array
from unbraid.diagnostics import warnings
from unbraid.fitting.frame import Frame
from unbraid.fitting.state import Part
from unbraid.model.covariance import lengths, noise_loadings
from unbraid.model.data import Data
from unbraid.model.shape import Atoms
from unbraid.reporting.bootstrap import Resamples
from unbraid.reporting.common import Report, root_band, short
from unbraid.reporting.effects import coefficients
from unbraid.results.density import Density, DensityTable
from unbraid.results.diagnostics import FitWarning


def shared_fields(
    report: Report,
    frame: Frame,
    middle: Array,
    doubts: list[FitWarning],
    resamples: Resamples | None,
    **settings: Any,
) -> dict[str, Any]:
    """On a curved scale, each noise is given as it is at the `middle` of x."""
    model = report.model
    posterior = report.posterior
    sample = report.sample
    state = report.estimate.state
    data, outside = posterior.data, sample.select(~frame.contains(sample))
    if (repeats := sample.size - outside.size - data.size) > 1e-6 * sample.size:
        doubts = [*doubts, warnings.repeated_rows(repeats * sample.design_effect)]
    strays = report.estimate.totals.strays + report.strays_among(outside)
    heights, spreads = model.heights(Data.at(middle))[:, 0], np.ones(model.count)
    if model.family.scale.name != "linear":
        spreads = spreads * model.spread(Data.at(middle))[:, 0]
    noises = [_centred(report, model.noise(k), heights[k], spreads[k]) for k in range(model.count)]
    settings |= {
        "noise": "separate" if Part.NOISES in state.parts else "shared",
        "varying_weights": Part.WEIGHTS in state.parts,
        "varying_spread": Part.SPREAD in state.parts,
        "degrees_of_freedom": state.solutions["curves"].freedom.tolist()
        if state.solutions
        else None,
    }
    return report.fields(strays, doubts, resamples, **settings) | {
        "densities": _density_table(report, noises, heights, spreads),
        "noises": [Density.of(noise) for noise in noises],
        "coefficients": [] if report.root is None else coefficients(report, frame),
    }


def _centred(report: Report, noise: Atoms, height: float, spread: float) -> Atoms:
    atoms = report.in_own_units(noise, height, spread)
    return atoms.moved(-atoms.mean)


def _density_table(
    report: Report, noises: list[Atoms], heights: Array, spreads: Array
) -> DensityTable:
    tables: list[list[Array]] = []
    is_shared = len(report.model.noises) == 1 and report.model.family.scale.name == "linear"
    for k, noise in enumerate(noises[:1] if is_shared else noises):
        low, high = noise.quantile(np.array([0.002, 0.998]))
        y = np.linspace(low - (high - low) / 10, high + (high - low) / 10, report.options.grid_size)
        table = [y, np.exp(noise.log_pdf(y))]
        if report.root is not None:

            def root_density(other: Atoms, k: int = k, y: Array = y) -> Array:
                # Its mean is the curve's affair.
                other = other.moved(report.model.noise(k).mean - other.mean)
                atoms = _centred(report, other, heights[k], spreads[k])
                if report.model.log_spread is not None:  # The scale is then the spread's affair.
                    atoms = atoms.moved(scale=noises[k].sd / atoms.sd)
                return np.exp(atoms.log_pdf(y) / 2)

            table += root_band(
                table[1], lengths(noise_loadings(report.model, report.root, k, root_density))
            )
        tables.append([short(values) for values in table])
    stacked = np.transpose(tables * (len(noises) // len(tables)), (1, 2, 0))
    return DensityTable(**dict(zip(DensityTable.model_fields, stacked, strict=False)))
