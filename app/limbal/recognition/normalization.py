"""Daugman's rubber sheet normalization."""

import math

import cv2
import numpy as np

from limbal.geometry import Ellipse
from limbal.imaging.colour import convert_to_grey
from limbal.imaging.polar import get_unit_vectors
from limbal.imaging.sampling import sample_points
from limbal.results import IrisInstance, Layer

SHEET_WIDTH, SHEET_HEIGHT = 512, 64


def compute_rubber_sheet_grid(pupil: Ellipse, limbus: Ellipse, ring_count: int, ray_count: int) -> np.ndarray:
    """(2, ring_count, ray_count) float32 x and y. Rows run from the pupil to the limbus; columns clockwise from +x.

    Each ellipse is taken as a foreshortened circle, so a column keeps its position on the iris as the gaze changes.
    """
    transforms = np.array([_compute_circle_to_ellipse(ellipse) for ellipse in (pupil, limbus)], np.float32)
    boundaries = transforms.swapaxes(0, 1) @ np.array([*get_unit_vectors(ray_count), np.ones(ray_count, np.float32)])
    depths = (np.arange(ring_count, dtype=np.float32) + 0.5) / ring_count
    return np.array([1 - depths, depths]).T @ boundaries


def _compute_circle_to_ellipse(ellipse: Ellipse) -> list[list[float]]:
    """The (2, 3) affine transform that maps the unit circle to `ellipse` without rotating it."""
    mean, deviation = (ellipse.major + ellipse.minor) / 2, (ellipse.major - ellipse.minor) / 2
    cos, sin = (deviation * function(math.radians(2 * ellipse.angle)) for function in (math.cos, math.sin))
    return [[mean + cos, sin, ellipse.x], [sin, mean - cos, ellipse.y]]


def normalize_iris(pixels: np.ndarray, iris: IrisInstance) -> tuple[np.ndarray, np.ndarray]:
    """The (64, 512) uint8 grey rubber sheet of an (H, W) or (H, W, 3) image, and its mask of 0 and 255."""
    # A large iris is supersampled and then averaged, so that its texture does not alias.
    factor = min(max(round(2 * np.pi * iris.limbus.r / SHEET_WIDTH / 1.5), 1), 4)
    pupil, limbus = map(Ellipse.from_circle, (iris.pupil, iris.limbus))
    x, y = compute_rubber_sheet_grid(pupil, limbus, factor * SHEET_HEIGHT, factor * SHEET_WIDTH)
    left, top = (max(int(axis.min()), 0) for axis in (x, y))
    region = pixels[top : int(y.max()) + 2, left : int(x.max()) + 2]
    sheet = convert_to_grey(sample_points(region, x - left, y - top))
    layers = cv2.remap(iris.label_map, x - iris.box[1].start, y - iris.box[0].start, cv2.INTER_NEAREST)
    mask = (layers == Layer.USABLE.value) * np.uint8(255)
    sheet, mask = (cv2.resize(plane, None, None, 1 / factor, 1 / factor, cv2.INTER_AREA) for plane in (sheet, mask))
    return sheet, (mask > 127) * np.uint8(255)
