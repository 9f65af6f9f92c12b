"""The paper's estimates, as the records that the core reports."""

import numpy as np

from unbraid.paper.project import Measure
from unbraid.results.density import Density
from unbraid.results.diagnostics import Candidate


def densities(measures: list[Measure], sigma: float) -> list[Density]:
    return [
        Density(atoms=g.atoms, masses=g.masses, sigmas=np.full(len(g.atoms), sigma))
        for g in measures
    ]


def candidates(scores: dict[int, float]) -> list[Candidate]:
    return [Candidate(n_components=count, score=score) for count, score in scores.items()]
