"""Grey levels of the pupil, the iris and the sclera, from one polar resampling."""

import math
from bisect import bisect
from typing import NamedTuple

import cv2
import numpy as np

from limbal.imaging.eyelids import compute_aperture_mask
from limbal.imaging.polar import compute_ring_positions, get_unit_vectors
from limbal.imaging.source import SourceImage
from limbal.results import IrisInstance, Layer

# A region is sampled on rings that are spaced for equal areas.
RING_COUNT, RAY_COUNT = 6, 64
MIN_SAMPLE_COUNT = 8
SATURATED_LEVEL = 245

_REGION_LAYERS = np.array([[Layer.PUPIL], [Layer.USABLE], [Layer.USABLE], [Layer.BACKGROUND]], np.uint8)
# Above and below the iris, an eyelid may cover the sclera's band without touching the iris.
_IS_LATERAL = np.tile(abs(get_unit_vectors(RAY_COUNT)[1]) < 0.52, RING_COUNT)
_UNIT_CIRCLE = np.stack([*get_unit_vectors(RAY_COUNT), np.ones(RAY_COUNT, np.float32)])
_AREA_FRACTIONS = [(ring + 0.5) / RING_COUNT for ring in range(RING_COUNT)]


class RegionLevels(NamedTuple):
    """Median grey levels, None where a region is occluded.

    Attributes:
        saturated_fraction: of the iris's samples, those that lie between the eyelids and are saturated.
    """

    pupil: int | None
    inner_iris: int | None
    outer_iris: int | None
    sclera: int | None
    saturated_fraction: float

    @property
    def iris(self) -> int | None:
        return self.inner_iris if self.outer_iris is None else self.outer_iris


def measure_region_levels(source: SourceImage, iris: IrisInstance) -> RegionLevels:
    x, y = _compute_sample_positions(iris)
    levels = cv2.remap(source.grey, x, y, cv2.INTER_NEAREST)
    labels = cv2.remap(iris.label_map, x - iris.box[1].start, y - iris.box[0].start, cv2.INTER_NEAREST)
    is_valid = labels == _REGION_LAYERS
    is_open = compute_aperture_mask(iris.eyelids, x[1:], y[1:])
    is_valid[3] &= _IS_LATERAL & is_open[2]
    for positions, extent, centre in zip((y[3], x[3]), source.content_box, (iris.limbus.y, iris.limbus.x), strict=True):
        if min(centre - extent.start, extent.stop - 1 - centre) < 1.2 * iris.limbus.r:
            is_valid[3] &= (positions > extent.start - 0.5) & (positions < extent.stop - 0.5)
    pupil, inner, outer, sclera = (
        np.sort(values[selected], kind="stable").tobytes() for values, selected in zip(levels, is_valid, strict=True)
    )
    inner_level = _get_median(inner)
    return RegionLevels(
        _get_median(_remove_glints(pupil, inner_level)),
        inner_level,
        _get_median(outer),
        _get_median(sclera),
        np.count_nonzero((levels[1:3] >= SATURATED_LEVEL) & is_open[:2]) / levels[1:3].size,
    )


def _compute_sample_positions(iris: IrisInstance) -> np.ndarray:
    """(2, 4, N) float32 x and y in the pupil, the inner iris, the outer iris and the sclera (ISO/IEC 29794-6)."""
    pupil, limbus = iris.pupil, iris.limbus
    middle = (pupil.r + limbus.r) / 2
    annuli = (
        (pupil, 0, 0.8 * pupil.r),
        (pupil, 1.1 * pupil.r, middle),
        (limbus, middle, 0.9 * limbus.r),
        (limbus, 1.1 * limbus.r, 1.2 * limbus.r),
    )
    rings = [
        (centre, math.sqrt(inner**2 + fraction * (outer**2 - inner**2)))
        for centre, inner, outer in annuli
        for fraction in _AREA_FRACTIONS
    ]
    return compute_ring_positions(rings, _UNIT_CIRCLE).reshape(2, len(annuli), -1)


def _get_median(sorted_levels: bytes) -> int | None:
    return sorted_levels[len(sorted_levels) // 2] if len(sorted_levels) >= MIN_SAMPLE_COUNT else None


def _remove_glints(pupil: bytes, iris_level: int | None) -> bytes:
    """No layer marks reflections on the pupil, and they can fill most of a small one. A white pupil stays whole."""
    count = bisect(pupil, ((iris_level or 0) + 255) / 2)
    return pupil[:count] if count >= MIN_SAMPLE_COUNT else pupil
