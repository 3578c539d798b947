"""The pixels and boundaries of ISO/IEC 19794-6 image types 3 (cropped) and 7 (cropped and masked)."""

import math

import cv2
import numpy as np

from limbal.formats.capture import CROP_HEIGHT, CROP_WIDTH, Boundary
from limbal.geometry import Circle, Ellipse, Eyelid
from limbal.imaging.eyelids import LOWER, UPPER, compute_aperture_mask
from limbal.imaging.paint import PAINTED_LID, PAINTED_SCLERA
from limbal.imaging.sampling import Window, warp_affine
from limbal.results import IrisInstance, Layer

SMOOTHING_KERNEL = (7, 7)
# An eyelid that does not occlude the iris is assumed to touch the limbus, with this curvature in iris radii.
UNOCCLUDING_CURVATURES = {UPPER: 0.3, LOWER: 0.25}
POLYGON_VERTEX_COUNT = 32


def compute_crop_window(limbus: Circle) -> Window:
    """Centred on `limbus` to the nearest pixel, so that the crop is not resampled."""
    width, height = round(CROP_WIDTH * limbus.r), round(CROP_HEIGHT * limbus.r)
    return Window(round(limbus.x - (width - 1) / 2), round(limbus.y - (height - 1) / 2), 1, width, height)


def crop_image(image: np.ndarray, window: Window, fill: int | None = 0) -> np.ndarray:
    """The (height, width) crop of an (H, W) uint8 image. Outside the image it is `fill`, or else replicated."""
    return warp_affine(image, window.matrix, window.width, window.height, cv2.INTER_NEAREST, fill)


def mask_crop(crop: np.ndarray, window: Window, iris: IrisInstance) -> np.ndarray:
    """Paint the eyelids and the sclera of a (height, width) uint8 crop. Every pixel of the iris keeps its value."""
    (x, y), limbus = window.grid, iris.limbus
    is_iris = compute_aperture_mask(iris.eyelids, x, y) & ((x - limbus.x) ** 2 <= limbus.r**2 - (y - limbus.y) ** 2)
    rows, columns = iris.box
    # An elliptical iris extends beyond its circle.
    is_usable = (iris.label_map == Layer.USABLE.value).view(np.uint8)
    iris_mask = is_iris.view(np.uint8) | crop_image(is_usable, window.translate(-columns.start, -rows.start))
    is_aperture = (y >= _compute_eyelid_rows(iris.eyelids.upper, UPPER, limbus, x)) & (
        y <= _compute_eyelid_rows(iris.eyelids.lower, LOWER, limbus, x)
    )
    paint = PAINTED_LID + is_aperture * np.uint8(PAINTED_SCLERA - PAINTED_LID)
    return cv2.copyTo(crop, iris_mask, cv2.GaussianBlur(cv2.copyTo(crop, iris_mask, paint), SMOOTHING_KERNEL, 0))


def _compute_eyelid_rows(eyelid: Eyelid | None, side: int, limbus: Circle, x: np.ndarray) -> np.ndarray:
    """The eyelid's y at each column `x`, in pixels. Its curve spans only the limbus, so the parabola is extended."""
    if eyelid is None:
        return limbus.y + side * (UNOCCLUDING_CURVATURES[side] * (x - limbus.x) ** 2 / limbus.r - limbus.r)
    curve_x, curve_y = np.array(eyelid.curve).T
    return np.polyval(np.polyfit(curve_x - limbus.x, curve_y, 2), x - limbus.x)


def compute_boundaries(
    iris: IrisInstance, window: Window, *, is_upside_down: bool
) -> dict[Boundary, list[tuple[int, int]]]:
    """The distinct integer vertices of each observed boundary that lie inside the crop, in the crop's pixels."""
    upper, lower = (np.array(lid.curve) if lid else None for lid in (iris.eyelids.upper, iris.eyelids.lower))
    curves: dict[Boundary, np.ndarray | None] = {
        "pupil": iris.pupil_outline[:: len(iris.pupil_outline) // POLYGON_VERTEX_COUNT] if iris.pupil_visible else None,
        "limbus": _sample_ellipse(iris.limbus_ellipse),
        "upper_eyelid": lower if is_upside_down else upper,
        "lower_eyelid": upper if is_upside_down else lower,
    }
    return {name: _map_vertices(points, window) for name, points in curves.items() if points is not None}


def _sample_ellipse(ellipse: Ellipse) -> np.ndarray:
    angles = np.linspace(0, math.tau, POLYGON_VERTEX_COUNT, endpoint=False)
    offsets = (ellipse.major * np.cos(angles) + 1j * ellipse.minor * np.sin(angles)) * 1j ** (ellipse.angle / 90)
    return np.column_stack([ellipse.x + offsets.real, ellipse.y + offsets.imag])


def _map_vertices(points: np.ndarray, window: Window) -> list[tuple[int, int]]:
    vertices = np.rint(points - (window.x, window.y)).astype(int).tolist()
    return list(dict.fromkeys((x, y) for x, y in vertices if 0 <= x < window.width and 0 <= y < window.height))
