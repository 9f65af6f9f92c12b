"""Groups in one column."""

import numpy as np

from unbraid.core import warnings
from unbraid.core.density import grow_density
from unbraid.core.mixture.cells import Cells
from unbraid.core.progress import Progress
from unbraid.core.sample import Sample
from unbraid.core.screening import screen
from unbraid.core.valleys import find_valleys, rank_counts
from unbraid.options import MixtureOptions
from unbraid.results.density import Background, Density, DensityTable
from unbraid.results.diagnostics import Convergence, Settings
from unbraid.results.mixture import CutPoint, HistogramPreview, MixtureFit


def fit_groups(sample: Sample, options: MixtureOptions, progress: Progress) -> MixtureFit:
    """Fit one density to the column, and cut it into groups at its valleys."""
    progress("fitting", 0.0)
    column = screen(sample.y, sample.counts)
    cells = Cells.of(column)
    least = options.n_components or 1
    floor = max(column.resolution / 2 / cells.scale, 1e-3)
    fits = grow_density(cells.histogram, floor, least=least)[least - 1 :]
    density = max(fits, key=lambda fit: fit.score).density
    valleys = find_valleys(density, cells.histogram)
    candidates = rank_counts(valleys)
    count = options.n_components or candidates[0].n_components
    wanted = [*np.searchsorted(density.atoms, [v.y for v in valleys]), *range(len(density.atoms))]
    cuts = [cut for cut in dict.fromkeys(wanted) if 0 < cut < len(density.atoms)][: count - 1]
    density = density.transformed(cells.centre, cells.scale)
    parts = np.split(np.arange(len(density.atoms)), sorted(cuts))
    parts.sort(key=lambda part: -density.masses[part].sum())
    weights = np.array([density.masses[part].sum() for part in parts])
    components = [
        Density(atoms=density.atoms[p], masses=density.masses[p] / w, sigmas=density.sigmas[p])
        for p, w in zip(parts, weights, strict=True)
    ]
    grids = [
        np.linspace(*c.quantile(np.array([1e-4, 1 - 1e-4])), options.grid_size) for c in components
    ]
    y = np.linspace(column.low, column.high, 1000)
    best = np.argmax(
        [np.log(w) + c.log_pdf(y) for w, c in zip(weights, components, strict=True)], 0
    )
    counts, edges = np.histogram(sample.y, 40, (column.low, column.high), weights=sample.counts)
    return MixtureFit(
        method=options.method,
        n_components=count,
        weights=weights,
        warnings=[warnings.missing_values(sample.dropped)] if sample.dropped else [],
        names=[None] * count,
        n_rows=sample.size,
        densities=DensityTable(
            grid=np.column_stack(grids),
            values=np.column_stack([c.pdf(g) for c, g in zip(components, grids, strict=True)]),
        ),
        background=Background(
            rows=sample.size - column.size,
            weight=0.5 / sample.size,
            centre=cells.centre,
            scale=column.high - column.low,
        ),
        candidates=candidates,
        settings=Settings(sigma=density.sigmas.min(), resolution=column.resolution),
        convergence=Convergence(converged=True, iterations=len(fits), residual=0.0),
        means=np.array([c.mean for c in components]),
        components=components,
        cut_points=[
            CutPoint(y=y[i], below=best[i], above=best[i + 1])
            for i in np.flatnonzero(np.diff(best))
        ],
        y_range=(column.low, column.high),
        preview=HistogramPreview(edges=edges, counts=counts),
    )
