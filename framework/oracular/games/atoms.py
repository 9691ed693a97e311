"""Edits to the atoms of a prior. Distances are in the domain's unit cube."""

import numpy as np

from oracular.arrays import Floats
from oracular.games.domains import Domain
from oracular.games.oracles import Peaks, distances
from oracular.games.strategies import Prior


def with_atoms(prior: Prior, points: Floats, domain: Domain) -> Prior:
    """Add the points that are not atoms yet, each with a share of its nearest atom's weight."""
    gaps = distances(domain.to_unit(points), domain.to_unit(prior.atoms))
    new = gaps.min(axis=1) > 1e-12
    shares = prior.weights[gaps.argmin(axis=1)[new]] / 4
    weights = np.concatenate([prior.weights, shares])
    return Prior(np.concatenate([prior.atoms, points[new]]), weights / weights.sum())


def making_room(
    prior: Prior, risks: Floats, value: float, peaks: Peaks, most: int
) -> tuple[Prior, Floats]:
    """Return the atoms to keep and the peaks above the mean risk `value`, at most `most` in all."""
    rising = peaks.points[peaks.values >= min(value, peaks.values[0])][: most // 3]
    # An atom's weight says little by itself: a light one without slack is still needed.
    idleness = np.maximum(value - risks, 0) / np.maximum(prior.weights, 1e-100)
    return prior.only(idleness.argsort().argsort() < most - len(rising)), rising


def without_light_atoms(prior: Prior, domain: Domain, resolution: float) -> Prior:
    """Drop each atom that has a far heavier one within `resolution`."""
    unit = domain.to_unit(prior.atoms)
    heaviest = np.where(distances(unit, unit) < resolution, prior.weights, 0).max(axis=1)
    return prior.only(prior.weights > 1e-3 * heaviest)


def merged(prior: Prior, domain: Domain, resolution: float) -> Prior:
    """Replace each cluster of atoms within `resolution` by its centre of mass, and sort them."""
    unit = domain.to_unit(prior.atoms)
    close = distances(unit, unit) < resolution
    leader = np.full(len(unit), -1)
    for index in np.argsort(-prior.weights):
        if leader[index] < 0:
            leader[close[index] & (leader < 0)] = index
    leaders, group = np.unique(leader, return_inverse=True)
    weights = np.bincount(group, prior.weights).astype(float)
    offsets = (prior.atoms - prior.atoms[leader]) * (prior.weights / weights[group])[:, None]
    centres = prior.atoms[leaders]
    np.add.at(centres, group, offsets)
    order = np.lexsort(centres.T[::-1])
    return Prior(domain.project(centres[order]), weights[order])


def isolated_centres(prior: Prior, domain: Domain, resolution: float) -> Floats:
    """Return the centres of the clusters that have no other of similar weight nearby."""
    clusters = merged(prior, domain, resolution)
    unit = domain.to_unit(clusters.atoms)
    nearby = (distances(unit, unit) < 3 * resolution) @ clusters.weights
    return clusters.atoms[clusters.weights > 0.8 * nearby]
