"""Mode-seeking neural clustering: section 2.1 of Ohmaid et al. (2020).

Q is the number of observations, N of attributes, C of non-empty hypercubes and K of neurons.
"""

from dataclasses import dataclass

import numpy as np

# Added to each covariance, in squared hypercube sides, so that a flat class stays invertible.
COVARIANCE_RIDGE = 1.0


@dataclass(frozen=True, eq=False)
class Density:
    """A probability density function on a grid of hypercubes.

    Attributes:
        grid: (resolution,) * N densities.
        hypercubes: (C, N) float coordinates of the non-empty ones.
        values: their (C,) densities.
        hypercube_indices: (Q,) the one that holds each observation.
    """

    grid: np.ndarray
    hypercubes: np.ndarray
    values: np.ndarray
    hypercube_indices: np.ndarray


def cluster_observations(
    observations: np.ndarray, resolution: int, neuron_count: int, *, valley_ratio: float = 1.0
) -> np.ndarray:
    """The (Q,) class index of each of (N, Q) `observations`. The paper calls `resolution` R and `neuron_count` K."""
    density = estimate_parzen_density(observations, resolution)
    whitened = density.hypercubes @ compute_mahalanobis_whitening(density.hypercubes, density.values)
    prototypes = train_competitive_network(whitened, density.values, neuron_count)
    distances = _compute_squared_distances(whitened, whitened[prototypes])
    groups = link_hebbian_modes(density, prototypes, distances, valley_ratio)
    return classify_hypercubes(density, prototypes, groups, distances)[density.hypercube_indices]


def estimate_parzen_density(observations: np.ndarray, resolution: int) -> Density:
    """Section 2.1.1: the Parzen window estimate, with unit hypercubes as windows, of (N, Q) `observations`."""
    values = np.ascontiguousarray(observations, np.float32)
    values = values - values.min(1, keepdims=True)
    values *= resolution / np.maximum(values.max(1, keepdims=True), 1e-9)  # equation 1
    shape = (resolution,) * len(values)
    flat_indices = np.ravel_multi_index(tuple(values.astype(np.intp)), shape, mode="clip")
    grid = np.bincount(flat_indices, minlength=resolution ** len(values)) / len(flat_indices)  # equation 2
    filled = grid.nonzero()[0]
    hypercubes = np.array(np.unravel_index(filled, shape), float).T
    return Density(grid.reshape(shape), hypercubes, grid[filled], (np.cumsum(grid > 0) - 1)[flat_indices])


def initialize_prototypes(whitened: np.ndarray, densities: np.ndarray, neuron_count: int) -> np.ndarray:
    """(K,) hypercubes, without randomness: each maximizes density times squared distance from the earlier ones."""
    squared_norms = (whitened * whitened).sum(1)
    prototypes, min_distances = np.empty(min(neuron_count, len(densities)), int), np.full(len(densities), 1e9)
    for neuron in range(len(prototypes)):
        prototypes[neuron] = index = (min_distances * densities).argmax()
        distances = squared_norms - whitened @ (2 * whitened[index]) + squared_norms[index]
        np.minimum(min_distances, distances, out=min_distances)
    return prototypes


def train_competitive_network(whitened: np.ndarray, densities: np.ndarray, neuron_count: int) -> np.ndarray:
    """Section 2.1.2, competitive training (NNCT): the (K,) hypercubes, local maxima, on which the neurons converge.

    The (C, N) `whitened` hypercubes are presented cyclically, and the nearest neuron moves onto one that is denser
    than its own. Any other presentation changes nothing, so each iteration skips to the next one that moves a neuron.
    """
    prototypes = initialize_prototypes(whitened, densities, neuron_count)
    distances = _compute_squared_distances(whitened, whitened[prototypes])
    index = 0
    while True:
        winners = distances.argmin(1)
        denser = (densities > densities[prototypes][winners]).nonzero()[0]
        if not len(denser):
            return prototypes
        index = int(denser[denser.searchsorted(index) % len(denser)])
        prototypes[winners[index]] = index
        distances[:, winners[index]] = ((whitened - whitened[index]) ** 2).sum(1)


def link_hebbian_modes(
    density: Density, prototypes: np.ndarray, distances: np.ndarray, valley_ratio: float
) -> np.ndarray:
    """Section 2.1.3, competitive Hebbian learning (CHL): each hypercube links its two nearest prototypes.

    Args:
        distances: (C, K) squared Mahalanobis distances to the prototypes.
        valley_ratio: a link is dropped if the density along it falls below this fraction of the lower group's peak.

    Returns:
        The (K,) connected component of each prototype, from 0.
    """
    if len(prototypes) == 1:
        return np.zeros(1, int)
    first, second = np.array(sorted(set(map(tuple, np.argpartition(distances, 1)[:, :2].tolist())))).T
    positions, smooth = density.hypercubes[prototypes], _smooth_grid(density.grid)
    steps = np.arange(len(smooth))[:, None, None] / (len(smooth) - 1)
    paths = np.rint(positions[first] + steps * (positions[second] - positions[first])).astype(int)
    valleys = smooth[tuple(paths.T)].min(1)
    # A group has the index of its densest prototype. The links with the highest valleys are made first.
    peaks, groups = smooth[tuple(positions.astype(int).T)].tolist(), list(range(len(prototypes)))
    for valley, start, end in sorted(zip(valleys.tolist(), first.tolist(), second.tolist(), strict=True), reverse=True):
        lower, higher = sorted((groups[start], groups[end]), key=peaks.__getitem__)
        if lower != higher and valley >= valley_ratio * peaks[lower]:
            groups = [higher if group == lower else group for group in groups]
    return np.searchsorted(sorted(set(groups)), groups)


def classify_hypercubes(
    density: Density, prototypes: np.ndarray, groups: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """Section 2.1.4: the (C,) group of the nearest prototype, by Mahalanobis distance under that group's covariance."""
    members = groups[distances.argmin(1)] == np.arange(groups.max() + 1)[:, None]
    whitening = compute_mahalanobis_whitening(density.hypercubes, members * density.values + 1e-12)
    offsets = (density.hypercubes - density.hypercubes[prototypes, None]) @ whitening[groups]
    return groups[np.einsum("kcn,kcn->kc", offsets, offsets).argmin(0)]


def compute_mahalanobis_whitening(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The (..., N, N) map under which Euclidean distance is Mahalanobis distance, for each (..., C) row of weights."""
    fractions = weights[..., None, :] / weights.sum(-1)[..., None, None]
    mean = fractions @ points
    covariance = (fractions * points.T) @ points - mean.mT @ mean + COVARIANCE_RIDGE * np.eye(points.shape[1])
    return np.linalg.cholesky(np.linalg.inv(covariance))


def _smooth_grid(grid: np.ndarray) -> np.ndarray:
    """A binomial filter. Without it, a straight path leaves a ridge one hypercube wide and sees a false valley."""
    kernel = np.maximum(2 - abs(np.subtract.outer(*[np.arange(len(grid))] * 2)), 0) / 4
    for _ in range(grid.ndim):
        grid = (grid.reshape(len(grid), -1).T @ kernel).reshape(grid.shape)
    return grid


def _compute_squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (points * points).sum(1)[:, None] + (others * others).sum(1) - 2 * points @ others.T
