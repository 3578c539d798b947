"""The principal curvatures method for eyelashes: sections 3.2 and 3.3 of Tikhonova and Pavelyeva (2020)."""

from dataclasses import dataclass

import cv2
import numpy as np

GAMMAS = (1.7, 2.0, 1.8)  # each stage's threshold on the eigenvalue ratio, from section 3.3
MIN_STEP_COEFFICIENT, MAX_STEP_COEFFICIENT = 0.15, 0.7  # the bounds of k in equation 4
# The paper does not state these.
HESSIAN_SIGMA = 1.0  # pixels, at an iris radius of 105
# The step length grows with contrast, so the iris is first scaled to its usual grey level in the paper's images.
REFERENCE_IRIS_LEVEL = 150.0
MAX_SEED_LEVEL = 0.8  # of the iris's median grey level

Hessian = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class RidgeField:
    """The step that leaves each pixel of an (H, W) image along a dark ridge.

    Attributes:
        ratio: (H * W,) float32 λ1 / |λ2|, negative on a bright ridge.
        is_moving: (H * W,) bool, False where the step is too short to leave the pixel.
        successors: (2, H * W) flat indices of the pixels one step away in either direction, where `is_moving`.
    """

    ratio: np.ndarray
    is_moving: np.ndarray
    successors: np.ndarray


def compute_hessian(image: np.ndarray, sigma: float) -> Hessian:
    """Equation 3: (H, W) float32 Lxx, Lxy and Lyy of an (H, W) image, smoothed by a Gaussian of `sigma` pixels."""
    offsets = np.arange(-np.ceil(4 * sigma), np.ceil(4 * sigma) + 1)
    gaussian = np.exp(-((offsets / sigma) ** 2) / 2)
    gaussian /= gaussian.sum()
    first_derivative = offsets / sigma**2 * gaussian
    second_derivative = (offsets**2 - offsets**2 @ gaussian) / sigma**4 * gaussian
    return (
        cv2.sepFilter2D(image, cv2.CV_32F, second_derivative, gaussian),
        cv2.sepFilter2D(image, cv2.CV_32F, first_derivative, first_derivative),
        cv2.sepFilter2D(image, cv2.CV_32F, gaussian, second_derivative),
    )


def compute_principal_curvatures(hessian: Hessian) -> tuple[np.ndarray, np.ndarray]:
    """The Hessian's eigenvalues λ1 and λ2, where |λ1| >= |λ2|."""
    xx, xy, yy = hessian
    mean, half_difference = (xx + yy) / 2, (xx - yy) / 2
    spread = np.copysign(np.sqrt(half_difference * half_difference + xy * xy), mean)
    return mean + spread, mean - spread


def compute_ridge_field(hessian: Hessian, min_ratio: float) -> RidgeField:
    """Steps of k λ1 pixels (equation 4) along the eigenvector of λ2, where λ1 / |λ2| exceeds `min_ratio`."""
    height, width = hessian[0].shape
    major, minor = (curvature.ravel() for curvature in compute_principal_curvatures(hessian))
    ratio = major / (abs(minor) + 1e-9)
    lengths = (ratio / 100).clip(MIN_STEP_COEFFICIENT, MAX_STEP_COEFFICIENT) * major
    is_moving = (ratio > min_ratio) & (lengths > 0.5)
    indices = is_moving.nonzero()[0]
    xx, xy, yy, length = (values.take(indices) for values in (*hessian, lengths))
    angle = np.arctan2(2 * xy, xx - yy) / 2 + np.pi / 2
    dx, dy = np.rint([length * np.cos(angle), length * np.sin(angle)]).astype(np.int32)
    rows, columns = np.divmod(indices.astype(np.int32), width)
    successors = np.empty((2, height * width), np.int32)
    # An eigenvector has no sign, so both directions are followed.
    for targets, (y, x) in zip(successors, [(rows + dy, columns + dx), (rows - dy, columns - dx)], strict=True):
        is_inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        targets[indices] = np.where(is_inside, y * width + x, indices)
    return RidgeField(ratio, is_moving, successors)


def trace_ridges(field: RidgeField, seeds: np.ndarray, gamma: float) -> np.ndarray:
    """The (H, W) bool points that are reachable from (H, W) bool `seeds` while the eigenvalue ratio exceeds `gamma`.

    A graph search, so a cycle ends at a visited point. Ridges are long and few, so plain Python is faster than arrays.
    """
    is_ridge = field.ratio > gamma
    is_seed = is_ridge & seeds.ravel()
    is_unvisited = is_ridge ^ is_seed
    unvisited, moving, forward, backward = (array.data for array in (is_unvisited, field.is_moving, *field.successors))
    stack = field.successors[:, (is_seed & field.is_moving).nonzero()[0]].ravel()
    stack = stack[is_unvisited[stack]].tolist()
    while stack:
        if unvisited[index := stack.pop()]:
            unvisited[index] = False
            if moving[index]:
                stack += forward[index], backward[index]
    return (is_ridge ^ is_unvisited).reshape(seeds.shape)


def run_curvature_stages(
    crop: np.ndarray, iris_level: float, coarse_lashes: np.ndarray, thin_lashes: np.ndarray
) -> list[np.ndarray]:
    """Section 3.3: the (H, W) bool eyelash mask after each of the three stages.

    Args:
        crop: (H, W) uint8.
        iris_level: the iris's median grey level.
        coarse_lashes: (H, W) bool, from the first network.
        thin_lashes: (H, W) bool, from the second network.
    """
    hessian = compute_hessian(crop * np.float32(REFERENCE_IRIS_LEVEL / max(iris_level, 1)), HESSIAN_SIGMA)
    field = compute_ridge_field(hessian, min(GAMMAS))
    first = coarse_lashes | trace_ridges(field, coarse_lashes & (crop < MAX_SEED_LEVEL * iris_level), GAMMAS[0])
    second = first | trace_ridges(field, first, GAMMAS[1])
    is_adjacent = cv2.dilate(second.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    return [first, second, second | trace_ridges(field, thin_lashes & is_adjacent, GAMMAS[2])]
