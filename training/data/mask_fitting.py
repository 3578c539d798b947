"""The whole pupil and limbus, fitted to a mask that shows only their visible parts."""

import cv2
import numpy as np

from limbal.geometry import Circle, Ellipse
from limbal.imaging.fitting import compute_elliptical_radius, extract_boundary_points, fit_ellipse
from training.data.labels import label_from_masks
from training.data.samples import Sample

SCLERA_CLASS, IRIS_CLASS, PUPIL_CLASS = 1, 2, 3
MIN_MASK_AREA = 100
# Regularization towards a circle. Only a mask that marks the sclera distinguishes an oblique limbus from a lid.
FRONTAL_REGULARIZATION, OBLIQUE_REGULARIZATION, PUPIL_REGULARIZATION = 0.02, 0.004, 0.003


def fit_mask(image: np.ndarray, mask: np.ndarray, kind: str) -> Sample | None:
    """Label an iris from an (H, W) uint8 mask of this `kind`. Return None if no pupil and limbus fit it."""
    if kind == "classes":
        return _fit_class_mask(image, mask)
    ring = mask > 0
    if ring.sum() < MIN_MASK_AREA:
        return None
    hull = _fill_convex_hull(ring)
    _, depth, _, (x, y) = cv2.minMaxLoc(cv2.distanceTransform((hull & ~ring).astype(np.uint8), cv2.DIST_L2, 5))
    if depth < 2:
        return None
    pupil = _fit_contour(
        extract_boundary_points(ring), Circle(x, y, depth + 0.5), PUPIL_REGULARIZATION, initial_band=0.35
    )
    pupil_mask = compute_elliptical_radius(pupil, *np.indices(ring.shape, np.float32)[::-1]) <= 1.08
    visible = hull if kind == "usable" else ring | (hull & pupil_mask)
    limbus = _fit_limbus(extract_boundary_points(hull), pupil)
    if (
        not 0.1 < pupil.circle.r / limbus.circle.r < 0.8
        or pupil.circle.compute_centre_distance(limbus.circle) > 0.3 * limbus.major
    ):
        return None
    lash = hull & ~ring & ~pupil_mask if kind == "usable" else None
    return label_from_masks(image, visible, limbus, pupil, lash)


def _fit_class_mask(image: np.ndarray, mask: np.ndarray) -> Sample | None:
    visible = mask >= IRIS_CLASS
    if visible.sum() < MIN_MASK_AREA:
        return None
    contour = extract_boundary_points(visible)
    is_limbus = _find_adjacent_points(contour, mask == SCLERA_CLASS)
    if is_limbus.sum() < 10:
        return None
    # A small weight on the lid edges keeps a fit to one short arc near the visible iris.
    limbus = fit_ellipse(contour, OBLIQUE_REGULARIZATION, is_limbus + 0.01)
    for _ in range(4):
        residuals = compute_elliptical_radius(limbus, *contour.T) - 1
        weights = np.where(residuals > 0, 0.5 + 0.5 * is_limbus, (is_limbus + 0.003) / (1 + (residuals / 0.05) ** 2))
        limbus = fit_ellipse(contour, OBLIQUE_REGULARIZATION, weights)
    pupil_contour = extract_boundary_points(mask == PUPIL_CLASS)
    pupil_contour = pupil_contour[_find_adjacent_points(pupil_contour, mask == IRIS_CLASS)]
    pupil = fit_ellipse(pupil_contour, OBLIQUE_REGULARIZATION) if len(pupil_contour) > 15 else None
    # A pupil drawn over most of a dark iris fits an ellipse that crosses the limbus.
    if pupil and pupil.circle.r + pupil.circle.compute_centre_distance(limbus.circle) > limbus.major:
        pupil = None
    return label_from_masks(image, visible, limbus, pupil)


def _find_adjacent_points(points: np.ndarray, region: np.ndarray) -> np.ndarray:
    columns, rows = points.astype(int).T
    return cv2.dilate(region.astype(np.uint8), np.ones((5, 5), np.uint8))[rows, columns] > 0


def _fill_convex_hull(region: np.ndarray) -> np.ndarray:
    hull = np.zeros(region.shape, np.uint8)
    cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(region.astype(np.uint8))), 1)
    return hull > 0


def _fit_contour(points: np.ndarray, initial: Circle, regularization: float, initial_band: float) -> Ellipse:
    """Fit the points near `initial` with Tukey weights, in a band that narrows from `initial_band` radii."""
    ellipse = Ellipse(initial.x, initial.y, initial.r, initial.r, 0)
    for band in np.geomspace(initial_band, max(0.03, 1.5 / initial.r), 6):
        residuals = (compute_elliptical_radius(ellipse, *points.T) - 1) / band
        ellipse = fit_ellipse(points, regularization, np.maximum(1 - residuals**2, 0) ** 2 + 1e-9)
    return ellipse


def _fit_limbus(contour: np.ndarray, pupil: Ellipse) -> Ellipse:
    """Lids only cut into the limbus, so the fit starts from its two sides, slightly below the pupil's centre."""
    dx, dy = (contour - (pupil.x, pupil.y)).T
    is_side = (dy > -0.15 * np.abs(dx)) & (dy < 0.55 * np.abs(dx))
    prior = np.array([[pupil.x, pupil.y]]) + np.median(np.hypot(dx, dy)[is_side]) * np.array([[0, 1], [0, -1]])
    weights = np.append(is_side + 1e-9, [0.03 * is_side.sum()] * 2)
    initial = fit_ellipse(np.concatenate([contour, prior]), 100, weights)
    return _fit_contour(contour, initial.circle, FRONTAL_REGULARIZATION, initial_band=0.07)
