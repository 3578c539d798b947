"""The eyelids, by the parabolic and linear Hough transforms: sections 2.2 and 3 of Ohmaid et al. (2020)."""

from dataclasses import replace

import cv2
import numpy as np

from limbal.geometry import Circle, Eyelid
from limbal.imaging.eyelids import build_eyelid
from limbal.imaging.sampling import Window
from limbal.methods.unsupervised.hough import compute_contrast, detect_canny_edges, find_hough_parabola

HALF_WEIGHT_SLOPE = 0.2  # of the crop's contrast, per pixel
MIN_EYELID_VOTES = 0.035
# In iris radii: the distance, on each side of an edge, at which the grey level is sampled.
SAMPLING_DISTANCE = 0.15
# Fractions of the iris's grey level that halve an edge's weight: the step across it, and the difference between its
# inner side and the iris.
STEP_SCALE, DEVIATION_SCALE = 0.07, 0.5
# Skin folds run parallel to an eyelid, further out.
OUTSIDE_LIMBUS_WEIGHT = 0.5
# The parameter spaces, in iris radii from the limbus's centre. Intercepts are distances towards the eyelid.
CURVATURES, PARABOLA_SLOPES = np.linspace(0.04, 0.36, 7), np.linspace(-0.3, 0.3, 13)
LINE_SLOPES = np.linspace(-0.4, 0.4, 27)
MIN_INTERCEPT, MAX_INTERCEPT = 0.25, 1.2

_CURVE_POSITIONS = np.linspace(-1, 1, 65)


def compute_eyelid_edge_weights(crop: np.ndarray, pupil: Circle, limbus: Circle, iris_level: float) -> np.ndarray:
    """(H, W) float32 weights of the horizontal Canny edges of a uint8 `crop` that have iris on their inner side."""
    without_lashes = cv2.morphologyEx(crop, cv2.MORPH_CLOSE, np.ones((1, 2 * round(0.04 * limbus.r) + 1), np.uint8))
    edges = detect_canny_edges(without_lashes, limbus.r / 40, HALF_WEIGHT_SLOPE * compute_contrast(crop))
    is_horizontal = abs(np.sin(edges.angle)) > 0.8
    edges = edges.select(is_horizontal & (np.hypot(edges.x - pupil.x, edges.y - pupil.y) > pupil.r + 0.08 * limbus.r))
    inward = np.sign(limbus.y - edges.y) * SAMPLING_DISTANCE * limbus.r
    rows = np.array([edges.y + inward, edges.y - inward]).clip(0.0, len(crop) - 1.0).astype(int)
    inner, outer = cv2.blur(without_lashes, (9, 5))[rows, edges.x.astype(int)].astype(np.float32)
    # Across an edge of the iris's own texture, the level soon returns to its previous value.
    step = abs(outer - inner) / (STEP_SCALE * (iris_level + 20))
    deviation = (inner - iris_level) / (DEVIATION_SCALE * (iris_level + 20))
    is_inside = np.hypot(edges.x - limbus.x, edges.y - limbus.y) < limbus.r
    weights = edges.weight * np.where(is_inside, 1, OUTSIDE_LIMBUS_WEIGHT) * step / (1 + step) / (1 + deviation**2)
    weight_map = replace(edges, weight=weights).draw_weights(crop.shape)
    return cv2.GaussianBlur(weight_map, (7, 7), 1.3, borderType=cv2.BORDER_CONSTANT)


def find_eyelid(edge_weights: np.ndarray, window: Window, limbus: Circle, side: int) -> Eyelid | None:
    """The eyelid in image pixels: its parabola, then the line that the parabola's own edges vote for.

    Args:
        edge_weights: (H, W) float32 on `window`, in whose pixels `limbus` is.
    """
    intercepts = (-side * MIN_INTERCEPT, -side * MAX_INTERCEPT)
    parabola, votes = find_hough_parabola(edge_weights, limbus, side * CURVATURES, PARABOLA_SLOPES, intercepts)
    u, v = _CURVE_POSITIONS, np.polyval(parabola, _CURVE_POSITIONS)
    is_inside = u * u + v * v < 1
    if votes < MIN_EYELID_VOTES or is_inside.sum() < 8:
        return None
    points = np.array([limbus.x + limbus.r * u, limbus.y + limbus.r * v]).T[is_inside]
    curve_mask = cv2.polylines(np.zeros_like(edge_weights), [np.rint(points).astype(np.int32)], False, 1, 2)
    # Blurred vertically, so that the line follows the whole curve and not only its flattest part.
    curve_weights = cv2.GaussianBlur(curve_mask * (edge_weights + votes), (1, 2 * round(0.35 * limbus.r) + 1), 0)
    line, _ = find_hough_parabola(curve_weights, limbus, np.zeros(1), LINE_SLOPES, intercepts)
    return build_eyelid(parabola.tolist(), window.map_circle_to_image(limbus), side, line[1:].tolist())
