"""Cutting the atoms of one density into K groups: the paper's partition, led by valleys."""

import numpy as np
from scipy.special import entr

from unbraid.arrays import Array, Indices, Mask
from unbraid.core.valleys import Valley, plausible
from unbraid.results.density import Density


def subset(density: Density, which: Mask | Indices) -> Density:
    masses = density.masses[which]
    return Density(
        atoms=density.atoms[which], masses=masses / masses.sum(), sigmas=density.sigmas[which]
    )


def find_strays(density: Density, rows: float) -> Mask:
    """The atoms that describe no group: a lone far row, or a thin haze over all the others."""
    atoms, masses, sigmas = density.atoms, density.masses, density.sigmas
    apart = np.abs(atoms[:, None] - atoms) / sigmas
    lone = (masses * rows < 2.5) & (apart[:, masses * rows >= 2.5] > 4.5).all(axis=1)
    low, high = density.quantile(np.array([0.1, 0.9]))
    haze = (masses < 0.1) & (sigmas > 1.5 * (high - low)) & (apart[masses.argmax()] < 2)
    # A heavy tail is a ladder of ever wider atoms. A haze stands clear of the ladder.
    haze &= sigmas > 5 * sigmas[~haze].max()
    return np.asarray((lone & (masses < 0.15)) | haze)


def partition(density: Density, valleys: list[Valley], count: int) -> tuple[Array, list[Density]]:
    """The weights and densities of `count` groups, from the lowest to the highest."""
    places = plausible(valleys)
    cuts = dict.fromkeys(density.atoms.searchsorted(places).tolist())  # The first atom above each.
    at_valleys = [cut for cut in cuts if 0 < cut < len(density.atoms)][: count - 1]
    starts = sorted(at_valleys)
    while len(starts) < count - 1:
        starts = sorted([*starts, _most_telling_cut(density, starts)])
    owners = np.searchsorted(starts, np.arange(len(density.atoms)), side="right")
    for cut in at_valleys:
        density, owners = _share_tails(density, owners, starts.index(cut))
    return np.bincount(owners, density.masses), [subset(density, owners == k) for k in range(count)]


def _most_telling_cut(density: Density, starts: list[int]) -> int:
    """Where there is no valley: the cut that lets y say most about the group."""
    y = np.sort(density.atoms + np.outer(np.linspace(-4, 4, 25), density.sigmas), axis=None)
    z = (y - density.atoms[:, None]) / density.sigmas[:, None]
    parts = (density.masses / density.sigmas)[:, None] * np.exp(-0.5 * z**2) / np.sqrt(2 * np.pi)

    def information(cut: int) -> float:
        firsts = sorted([0, cut, *starts])
        joint = np.trapezoid(entr(np.add.reduceat(parts, firsts)).sum(axis=0), y)
        return float(entr(np.add.reduceat(density.masses, firsts)).sum() - joint)

    return max((cut for cut in range(1, len(density.atoms)) if cut not in starts), key=information)


def _share_tails(density: Density, owners: Indices, below: int) -> tuple[Density, Indices]:
    """Halve each light, wide atom that serves as the tail of both group `below` and the next."""
    atoms, masses, sigmas = density.atoms, density.masses, density.sigmas
    cores = [int(np.argmax(masses * (owners == k))) for k in (below, below + 1)]
    reach = np.abs(atoms[:, None] - atoms[cores]).max(axis=1)
    shared = np.isin(owners, [below, below + 1]) & (reach < 2 * sigmas)
    shared &= masses < 0.25 * masses[cores].sum()
    shared[cores] = False
    if not shared.any():
        return density, owners
    shares = masses[cores] / masses[cores].sum()
    widths = np.sqrt(sigmas[shared] ** 2 - (reach[shared] / 2.5) ** 2)
    halved = Density(
        atoms=np.r_[atoms[~shared], np.repeat(atoms[cores], shared.sum())],
        masses=np.r_[masses[~shared], np.outer(shares, masses[shared]).ravel()],
        sigmas=np.r_[sigmas[~shared], widths, widths],
    )
    return halved, np.r_[owners[~shared], np.repeat([below, below + 1], shared.sum())]
