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


def partition(
    density: Density, spikes: Mask, valleys: list[Valley], count: int
) -> tuple[Array, list[Density]]:
    """The weights and densities of `count` groups. A spike joins its neighbours or stands alone."""
    smooth = np.flatnonzero(~spikes)
    alone: list[int] = []
    starts: list[int] = []  # Among the smooth atoms, the first above each cut.
    for valley in plausible(valleys):
        if len(alone) + len(starts) == count - 1:
            break
        start = int(density.atoms[smooth].searchsorted(valley.y))
        if valley.spike is not None:
            alone.append(valley.spike)
        elif 0 < start < len(smooth) and start not in starts:
            starts.append(start)
    at_valleys = list(starts)
    while len(alone) + len(starts) < count - 1:
        starts.append(_most_telling_cut(subset(density, smooth), starts))
    starts.sort()
    owners = np.empty(len(spikes), dtype=np.intp)
    owners[smooth] = np.searchsorted(starts, np.arange(len(smooth)), side="right")
    owners[spikes] = owners[smooth][heights(density)[spikes][:, smooth].argmax(axis=1)]
    owners[alone] = np.arange(len(starts) + 1, count)
    for start in at_valleys:
        density, owners = _share_tails(density, owners, starts.index(start))
    weights = np.asarray(np.bincount(owners, density.masses), dtype=float)
    return weights, [subset(density, owners == k) for k in range(count)]


def heights(density: Density) -> Array:
    """(J, J) at each atom, the log height of each atom, up to a constant."""
    z = (density.atoms[:, None] - density.atoms) / density.sigmas
    return np.asarray(np.log(density.masses / density.sigmas) - z**2 / 2)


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
