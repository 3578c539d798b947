"""The iris code: the signs of four 2-D Gabor filters on the rubber sheet (after Daugman 2004)."""

import math

import cv2
import numpy as np

from limbal.geometry import Ellipse
from limbal.imaging.decimation import decimate_iris
from limbal.imaging.sampling import Window, sample_points
from limbal.recognition.normalization import compute_rubber_sheet_grid
from limbal.recognition.template import Template
from limbal.results import Segmentation

# The sheet's size. Every length below is in rings or rays.
RING_COUNT, RAY_COUNT = 32, 256
# Sixteen positions and four filters make one 64-bit word for each ray.
CODE_RINGS = np.linspace(1, 29, 16)
ANGULAR_WAVELENGTH, ANGULAR_SIGMA, ANGULAR_RADIUS = 8, 1.9, 6
RADIAL_WAVELENGTH, RADIAL_ODD_SIGMA, RADIAL_EVEN_SIGMA = 5, 1.25, 0.8
# Rings by rays: the box whose mean is the illumination, and the erosion of the mask.
ILLUMINATION_BOX, EROSION_BOX = (15, 31), (3, 7)
# Added before the logarithm, which would otherwise amplify the noise of dark pixels.
BLACK_OFFSET = 10
SATURATED_LEVEL = 250


def _build_angular_kernels() -> list[np.ndarray]:
    """The even and the odd (2 ANGULAR_RADIUS + 1, 1) Gabor kernels, both of zero mean."""
    offsets = np.arange(-ANGULAR_RADIUS, ANGULAR_RADIUS + 1)[:, None]
    envelope = np.exp(-(offsets**2) / (2 * ANGULAR_SIGMA**2))
    kernel = envelope * np.exp(2j * np.pi * offsets / ANGULAR_WAVELENGTH)
    kernel -= envelope * kernel.sum() / envelope.sum()
    return [kernel.real.astype(np.float32), kernel.imag.astype(np.float32)]


def _build_radial_filters() -> np.ndarray:
    """(RING_COUNT, 2 len(CODE_RINGS)): a Gaussian at each position, then an odd Gabor kernel at each."""
    offsets = np.arange(RING_COUNT)[:, None] - CODE_RINGS
    even, odd = (np.exp(-(offsets**2) / (2 * sigma**2)) for sigma in (RADIAL_EVEN_SIGMA, RADIAL_ODD_SIGMA))
    return np.hstack([even, odd * np.sin(2 * np.pi * offsets / RADIAL_WAVELENGTH)]).astype(np.float32)


_ANGULAR_KERNELS, _RADIAL_FILTERS = _build_angular_kernels(), _build_radial_filters()
_LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + BLACK_OFFSET)
_EROSION_KERNEL = np.ones(EROSION_BOX[::-1], np.uint8)
_MASK_RINGS = np.tile(CODE_RINGS.round().astype(int), 4)
# In a flattened code: the offsets of the next three positions on a ray, and of the next six rays.
_FLAT_LAGS = range(1, 4), range(64, 7 * 64, 64)
# The sheet wraps around by the angular kernels' radius.
_PADDED_RAYS = np.arange(-ANGULAR_RADIUS, RAY_COUNT + ANGULAR_RADIUS)
_UNPADDED = slice(ANGULAR_RADIUS, -ANGULAR_RADIUS)


def encode_iris(result: Segmentation) -> Template:
    """The template of the iris as an upright, unmirrored camera would see it."""
    iris, rays, roll_degrees = result.iris, _PADDED_RAYS, result.roll_degrees or 0.0
    is_upside_down = result.capture.vertical_orientation == "flipped"
    for is_flipped, mirror_ray in ((result.mirrored, RAY_COUNT // 2), (is_upside_down, 0)):
        if is_flipped:
            rays, roll_degrees = mirror_ray - rays, -roll_degrees
    window, crop, mask = decimate_iris(result.source, iris)
    pupil, limbus = (_map_to_window(ellipse, window) for ellipse in (iris.pupil_ellipse, iris.limbus_ellipse))
    x, y = compute_rubber_sheet_grid(pupil, limbus, RING_COUNT, RAY_COUNT).swapaxes(1, 2).take(rays, 1, mode="wrap")
    sheet = sample_points(cv2.LUT(crop, _LOG_LEVELS), x, y)
    # Clipped pixels have no texture, and would give the same bits in every iris.
    mask &= (crop < SATURATED_LEVEL) & (crop > 0)
    is_valid = cv2.erode(cv2.remap(mask, x, y, cv2.INTER_NEAREST), _EROSION_KERNEL)
    # Normalized convolution: occluded samples take the local mean, so that they add no edges.
    weights = is_valid.astype(np.float32)
    illumination = cv2.blur(sheet * weights, ILLUMINATION_BOX) / (cv2.blur(weights, ILLUMINATION_BOX) + 1e-6)
    responses = ((sheet - illumination) * weights) @ _RADIAL_FILTERS
    bits = np.hstack([cv2.filter2D(responses, -1, kernel)[_UNPADDED] > 0 for kernel in _ANGULAR_KERNELS])
    bit_mask = is_valid[_UNPADDED].take(_MASK_RINGS, 1)
    area = _estimate_correlation_area(bits, bit_mask)
    return Template(np.packbits(bits).tobytes(), np.packbits(bit_mask).tobytes(), area, roll_degrees)


def _estimate_correlation_area(bits: np.ndarray, mask: np.ndarray) -> float:
    """The sum of the squared autocorrelation, taken as separable, of (RAY_COUNT, 64) bool `bits` under a 0/1 `mask`."""
    signs = ((2 * bits.view(np.int8) - 1) * mask.view(np.int8)).astype(np.float32).ravel()
    valid_count = max(float(signs @ signs), 1)
    return math.prod(
        1 + 2 * sum((float(signs[:-lag] @ signs[lag:]) / valid_count) ** 2 for lag in lags) for lags in _FLAT_LAGS
    )


def _map_to_window(ellipse: Ellipse, window: Window) -> Ellipse:
    centre = window.map_circle_from_image(ellipse.circle)
    return Ellipse(centre.x, centre.y, ellipse.major / window.scale, ellipse.minor / window.scale, ellipse.angle)
