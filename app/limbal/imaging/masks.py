"""Regions as logit or signed distance maps: (H, W) float32 arrays that are positive inside and zero on the boundary."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from limbal.errors import NoIris
from limbal.geometry import Box, Circle, Ellipse
from limbal.imaging.fitting import compute_elliptical_radius
from limbal.imaging.sampling import Window
from limbal.results import Layer

BACKGROUND_LOGIT = -20.0
BAND_PIXEL_COUNT = 2**17
Region = tuple[np.ndarray, Window]


def compute_sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def compute_expected_iou(probabilities: np.ndarray) -> float:
    """The expected IoU of the thresholded and the true region, for calibrated (H, W) `probabilities`."""
    predicted = cv2.threshold(probabilities, 0.5, 0, cv2.THRESH_TOZERO)[1]
    intersection = cv2.sumElems(predicted)[0]
    return intersection / max(cv2.countNonZero(predicted) + cv2.sumElems(probabilities)[0] - intersection, 1e-6)


def compute_circle_distance_map(circle: Circle, window: Window) -> np.ndarray:
    """The signed distance to `circle` on `window`, in image pixels."""
    x, y = window.grid
    return circle.r - np.sqrt((x - circle.x) ** 2 + (y - circle.y) ** 2)


def snap_to_ellipse(logits: np.ndarray, ellipse: Ellipse, window: Window) -> np.ndarray:
    """The ellipse's own map if the two boundaries are everywhere within one pixel of `window`; else `logits`."""
    ellipse_map = 1 - compute_elliptical_radius(ellipse, *window.grid)
    max_deviation = cv2.norm(ellipse_map, cv2.NORM_INF, (ellipse_map * logits < 0).view(np.uint8))
    return ellipse_map if max_deviation * ellipse.major < window.scale else logits


def keep_largest_component(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`logits` with only the largest connected component positive, and that component's (N, 2) int32 contour."""
    contours = cv2.findContours((logits > 0).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    *others, largest = sorted(contours, key=cv2.contourArea) or [np.empty((0, 2), np.int32)]
    if others:
        removed = np.zeros(logits.shape, np.uint8)
        cv2.drawContours(removed, others, -1, 1, cv2.FILLED)
        logits = np.where(cv2.dilate(removed, np.ones((3, 3), np.uint8)), np.float32(BACKGROUND_LOGIT), logits)
    return logits, largest.reshape(-1, 2)


def compose_label_map(
    shape: tuple[int, ...], visible: Region, occluders: Sequence[tuple[Layer, Region]]
) -> tuple[Box, np.ndarray]:
    """Resample each region to the pixels of an image of `shape`, inside its own bounding box only.

    Returns:
        The box of `visible`, and the uint8 `Layer` of each pixel in it. Earlier `occluders` take precedence.
    """
    box = _compute_bounding_box(visible, shape)
    if box is None:
        raise NoIris("The iris lies outside the image.")
    label_map = np.empty((box[0].stop - box[0].start, box[1].stop - box[1].start), np.uint8)
    for rows, is_visible in _rasterize_in_bands(visible, box):
        label_map[rows.start - box[0].start : rows.stop - box[0].start] = is_visible
    for layer, (logits, window) in occluders:
        region = logits, window.translate(-box[1].start, -box[0].start)  # in the label map's coordinates
        if occluder_box := _compute_bounding_box(region, label_map.shape):
            for rows, is_occluded in _rasterize_in_bands(region, occluder_box):
                labels = label_map[rows, occluder_box[1]]
                is_occluded &= (labels == Layer.USABLE.value).view(np.uint8)
                is_occluded *= layer - Layer.USABLE
                labels += is_occluded
    return box, label_map


def _rasterize_in_bands(region: Region, box: Box) -> Iterator[tuple[slice, np.ndarray]]:
    """The rows and the uint8 mask, 0 or 1, of each band of `box`. A band's temporaries stay in the cache."""
    (logits, window), (rows, columns) = region, box
    band_height = BAND_PIXEL_COUNT // (columns.stop - columns.start)
    for top in range(rows.start, rows.stop, band_height):
        band_rows = slice(top, min(top + band_height, rows.stop))
        yield band_rows, (window.resample_to_image(logits, (band_rows, columns)) > 0).view(np.uint8)


def _compute_bounding_box(region: Region, shape: tuple[int, ...]) -> Box | None:
    logits, window = region
    left, top, width, height = cv2.boundingRect((logits > 0).view(np.uint8))
    rows, columns = window.crop(left - 1, top - 1, width + 2, height + 2).compute_box(shape)
    return (rows, columns) if width and rows.start < rows.stop and columns.start < columns.stop else None
