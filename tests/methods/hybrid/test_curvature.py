import cv2
import numpy as np
import pytest
from skimage.feature import hessian_matrix

from limbal.methods.hybrid.curvature import (
    GAMMAS,
    compute_hessian,
    compute_principal_curvatures,
    compute_ridge_field,
    trace_ridges,
)


def compute_eigenpairs(hessian):
    """LAPACK's eigenvalues and eigenvectors, in ascending order of the eigenvalue's magnitude."""
    xx, xy, yy = hessian
    values, vectors = np.linalg.eigh(np.moveaxis(np.array([[xx, xy], [xy, yy]], float), (0, 1), (2, 3)))
    order = abs(values).argsort(-1)
    return np.take_along_axis(values, order, -1), np.take_along_axis(vectors, order[..., None, :], -1)


def trace_sequentially(hessian, seeds, gamma):
    """A literal implementation of section 3.2, one point at a time."""
    values, vectors = compute_eigenpairs(hessian)
    lashes, stack = np.zeros_like(seeds), list(zip(*np.nonzero(seeds), strict=True))
    while stack:
        row, column = point = stack.pop()
        if not (0 <= row < seeds.shape[0] and 0 <= column < seeds.shape[1]) or lashes[point]:
            continue
        minor, major = values[point]
        if major > gamma * abs(minor):
            lashes[point] = True
            k = max(0.15, min(abs(major / minor) / 100, 0.7))
            dx, dy = np.rint(k * major * vectors[point][:, 0]).astype(int)
            stack += [(row + dy, column + dx), (row - dy, column - dx)]
    return lashes


def trace_image(image, sigma, seeds, gamma):
    return trace_ridges(compute_ridge_field(compute_hessian(image, sigma), min(GAMMAS)), seeds, gamma)


def test_hessian_matches_scikit_image(eye):
    image = eye.image[130:250, 250:400].astype(float)
    yy, xy, xx = hessian_matrix(image, 2.0, order="rc", use_gaussian_derivatives=True)
    for actual, expected in zip(compute_hessian(image.astype(np.float32), 2.0), (xx, xy, yy), strict=True):
        assert np.allclose(actual[15:-15, 15:-15], expected[15:-15, 15:-15], atol=0.05)


def test_principal_curvatures_are_the_eigenvalues_by_magnitude(eye):
    hessian = compute_hessian(eye.image[130:250, 250:400], 1.2)
    expected, _ = compute_eigenpairs(hessian)
    major, minor = compute_principal_curvatures(hessian)
    assert np.allclose(major, expected[..., 1], atol=1e-3)
    assert np.allclose(minor, expected[..., 0], atol=1e-3)


@pytest.mark.parametrize("gamma", GAMMAS)
def test_vectorized_tracing_equals_sequential_tracing(eye, gamma):
    box = np.s_[110:260, 200:440]
    seeds = eye.lash[box] & (np.random.default_rng(0).random(eye.lash[box].shape) < 0.1)
    lashes = trace_image(eye.image[box], 1.0, seeds, gamma)
    assert np.array_equal(lashes, trace_sequentially(compute_hessian(eye.image[box], 1.0), seeds, gamma))
    assert (lashes & ~seeds).sum() > 100


def test_tracing_follows_a_dark_ridge_in_both_directions_and_no_bright_ridge():
    image = cv2.line(np.full((100, 100), 150, np.uint8), (50, 10), (50, 90), 90)
    seeds = np.zeros(image.shape, bool)
    seeds[50, 50] = True
    rows, columns = np.nonzero(trace_image(image, 1.2, seeds, 1.7))
    assert set(columns) == {50}
    assert rows.min() < 20
    assert rows.max() > 80
    assert not trace_image(255 - image, 1.2, seeds, 1.7).any()
