import numpy as np
import pytest

from limbal.methods.unsupervised.clustering import (
    cluster_observations,
    estimate_parzen_density,
    train_competitive_network,
)

SAMPLE_COUNT = 20_000


def sample_spherical_modes(rng):
    return [rng.normal(centre, 1, (SAMPLE_COUNT, 3)) for centre in ((0, 0, 0), (9, 0, 3), (2, 9, 9))]


def sample_elongated_modes(rng):
    """Parallel and far longer than their gap, so a Euclidean method such as k-means would cut across both."""
    return [
        rng.normal(0, 6, (SAMPLE_COUNT, 1)) + rng.normal(0, 0.7, (SAMPLE_COUNT, 3)) + (shift, -shift, 0)
        for shift in (-4, 4)
    ]


def sample_skewed_and_uniform_modes(rng):
    return [rng.exponential(1, (SAMPLE_COUNT, 3)), rng.uniform(9, 14, (SAMPLE_COUNT // 2, 3))]


def sample_arc_around_a_mode(rng):
    angles = rng.normal(0, 0.7, SAMPLE_COUNT)
    arc = 10 * np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1)
    return [arc + rng.normal(0, 0.7, (SAMPLE_COUNT, 3)), rng.normal(0, 0.9, (SAMPLE_COUNT, 3))]


@pytest.mark.parametrize(
    "sample_mixture",
    [sample_spherical_modes, sample_elongated_modes, sample_skewed_and_uniform_modes, sample_arc_around_a_mode],
)
def test_each_mode_becomes_one_class(sample_mixture):
    components = sample_mixture(np.random.default_rng(0))
    classes = cluster_observations(np.concatenate(components).T, 20, 24, valley_ratio=0.8)
    histograms = [np.bincount(part) for part in np.split(classes, np.cumsum(list(map(len, components)))[:-1])]
    assert len({histogram.argmax() for histogram in histograms}) == len(components)
    assert all(histogram.max() > 0.9 * histogram.sum() for histogram in histograms)


def test_density_follows_equations_1_and_2():
    density = estimate_parzen_density(np.array([[10, 10, 14, 30], [0, 1, 0, 100], [5, 5, 5, 5]]), 4)
    assert density.hypercubes.tolist() == [[0, 0, 0], [3, 3, 0]]
    assert density.values.tolist() == [0.75, 0.25]


def test_a_neuron_converges_to_the_mode_and_not_to_the_mean():
    density = estimate_parzen_density(np.random.default_rng(0).exponential(1, (3, SAMPLE_COUNT)), 20)
    prototypes = train_competitive_network(density.hypercubes, density.values, 1)
    assert density.hypercubes[prototypes].tolist() == [[0, 0, 0]]


def test_every_neuron_converges_to_the_densest_hypercube_that_it_wins():
    density = estimate_parzen_density(np.concatenate(sample_spherical_modes(np.random.default_rng(1))).T, 16)
    prototypes = train_competitive_network(density.hypercubes, density.values, 12)
    winners = np.linalg.norm(density.hypercubes[:, None] - density.hypercubes[prototypes], axis=2).argmin(1)
    assert np.all(density.values <= density.values[prototypes][winners])


def test_a_constant_image_has_one_class():
    assert cluster_observations(np.full((3, 50), 7), 16, 16).tolist() == [0] * 50
