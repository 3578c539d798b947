"""Computes the values of `limbal.schemas.measures.Measures` on the image's own pixels, and the verdict's features."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from limbal.geometry import Box, Circle
from limbal.imaging.decimation import decimate_iris
from limbal.imaging.paint import detect_paint
from limbal.imaging.polar import OUTLINE_POINTS
from limbal.imaging.source import SourceImage
from limbal.quality.features import compute_features
from limbal.quality.focus import MIN_SHARPNESS_RADIUS, compute_flat_area, compute_interlace_comb, measure_bands
from limbal.quality.frame import compute_entropy, compute_sharpness
from limbal.quality.regions import RegionLevels, measure_region_levels
from limbal.results import IrisInstance, Layer
from limbal.schemas.measures import MEASURE_DEFINITIONS, Precondition

# In iris radii: the margins that ISO/IEC 29794-6 requires.
VERTICAL_MARGIN, HORIZONTAL_MARGIN = 0.2, 0.6
# Areas are counted on a subsampled label map above this radius in pixels.
MAX_COUNTED_RADIUS = 256

_ANGLES = np.outer(np.arange(1, 17), np.arange(OUTLINE_POINTS)) * 2 * np.pi / OUTLINE_POINTS
_HARMONICS = np.concatenate([np.cos(_ANGLES), np.sin(_ANGLES)])  # DFT terms 1 to 16
_FRAME_MEASURES = WeakKeyDictionary[SourceImage, dict[bool, tuple[float, float | None]]]()


class Measurements(NamedTuple):
    """`values` has every measure but `match_probability`. Where one is None, `missing` has what it lacks."""

    values: dict[str, float | None]
    missing: dict[str, Precondition]
    features: dict[str, float]
    levels: RegionLevels


def compute_measures(
    source: SourceImage, iris: IrisInstance, *, is_masked: bool = False, is_sharpness_exact: bool = True
) -> Measurements:
    pupil, limbus = iris.pupil, iris.limbus
    levels = measure_region_levels(source, iris)
    stride = int(limbus.r // MAX_COUNTED_RADIUS) + 1
    labels = np.ascontiguousarray(iris.label_map[::stride, ::stride])
    ring_area = math.pi * max(limbus.r**2 - pupil.r**2, 1) / stride**2
    usable, lash, reflection = (
        int(np.count_nonzero(labels == layer.value)) / ring_area
        for layer in (Layer.USABLE, Layer.LASH, Layer.REFLECTION)
    )
    window, crop, mask = decimate_iris(source, iris)
    bands = measure_bands(crop, mask, window.map_circle_from_image(pupil), limbus.r / window.scale)
    values: dict[str, float | None] = {
        "usable_iris_area": 100 * min(usable, 1),
        "iris_sclera_contrast": compute_sclera_contrast(levels.pupil, levels.outer_iris, levels.sclera),
        "iris_pupil_contrast": compute_pupil_contrast(levels.pupil, levels.inner_iris),
        "pupil_circularity": compute_circularity(iris.pupil_outline),
        "iris_radius": limbus.r,
        "pupil_dilation": 100 * pupil.r / limbus.r,
        "concentricity": 100 * max(0, 1 - pupil.compute_centre_distance(limbus) / limbus.r),
        "margin_adequacy": compute_margin_adequacy(limbus, source.content_box),
        "clear_iris_area": 100 * min(max(usable - lash, 0), 1),
        "iris_sharpness": None if math.isnan(bands.sharpness) else bands.sharpness,
        "interlace_comb": compute_interlace_comb(source.grey[iris.box]),
        "iris_brightness": levels.iris,
        "iris_noise": None if math.isnan(bands.noise) else bands.noise,
        "flat_iris_area": compute_flat_area(source.grey[iris.box][::stride, ::stride], labels == Layer.USABLE.value),
        # A model may label a wide reflection as iris or as background.
        "glare": 100 * min(max(reflection, levels.saturated_fraction), 1),
        "iris_in_frame": compute_area_in_frame(limbus, source.content_box),
        "off_axis_degrees": iris.off_axis_degrees,
        "confidence": iris.confidence,
    }
    features = compute_features(iris, values, bands, window, crop, mask)
    # Last, because filtering the whole frame evicts everything else from the cache.
    values["grey_scale_utilisation"], values["sharpness"] = _compute_frame_measures(source, is_sharpness_exact)
    is_met = {
        Precondition.UNMASKED: not (is_masked or detect_paint(source.grey, limbus)),
        Precondition.VISIBLE_PUPIL: iris.pupil_visible,
        Precondition.RESOLVED_TEXTURE: limbus.r >= MIN_SHARPNESS_RADIUS,
        Precondition.RESOLVED_LIMBUS: iris.off_axis_degrees is not None,
    }
    missing = {name: Precondition.VISIBLE_REGIONS for name, value in values.items() if value is None}
    for name, definition in MEASURE_DEFINITIONS.items():
        if definition.precondition and not is_met[definition.precondition]:
            missing[name] = definition.precondition
    return Measurements(values | dict.fromkeys(missing), missing, features, levels)


def _compute_frame_measures(source: SourceImage, is_exact: bool) -> tuple[float, float | None]:
    """The entropy and the sharpness, computed once for all the irises of an image."""
    cached = _FRAME_MEASURES.setdefault(source, {})
    if is_exact not in cached:
        frame = source.grey[source.content_box]
        cached[is_exact] = compute_entropy(frame), compute_sharpness(frame, is_exact=is_exact)
    return cached[is_exact]


def compute_sclera_contrast(pupil: int | None, iris: int | None, sclera: int | None) -> float | None:
    if pupil is None or iris is None or sclera is None:
        return None
    return 0.0 if pupil >= min(iris, sclera) else 100 * abs(sclera - iris) / (sclera + iris - 2 * pupil)


def compute_pupil_contrast(pupil: int | None, iris: int | None) -> float | None:
    if pupil is None or iris is None:
        return None
    weber_contrast = abs(iris - pupil) / (20 + pupil)
    return 100 * weber_contrast / (0.75 + weber_contrast)


def compute_circularity(outline: np.ndarray) -> float:
    """`outline` is (OUTLINE_POINTS, 2) x and y in pixels."""
    x, y = outline.T.tolist()
    centre = sum(x) / len(x), sum(y) / len(y)
    radii = [math.dist(point, centre) for point in zip(x, y, strict=True)]
    harmonics = _HARMONICS.dot(radii)
    return max(0.0, 100 - float(harmonics.dot(harmonics)) / len(radii))


def compute_margin_adequacy(limbus: Circle, frame: Box) -> float:
    top, bottom, left, right = (distance - 1 for distance in _compute_edge_distances(limbus, frame))
    return 100 * max(min(min(top, bottom) / VERTICAL_MARGIN, min(left, right) / HORIZONTAL_MARGIN, 1.0), 0.0)


def compute_area_in_frame(limbus: Circle, frame: Box) -> float:
    """The percentage that remains without the circular segment beyond each edge."""
    distances = [max(distance, -1) for distance in _compute_edge_distances(limbus, frame) if distance < 1]
    outside = sum(math.acos(distance) - distance * math.sqrt(1 - distance**2) for distance in distances)
    return 100 * max(1 - outside / math.pi, 0)


def _compute_edge_distances(limbus: Circle, frame: Box) -> list[float]:
    """From the centre to the top, bottom, left and right edges, in iris radii."""
    (rows, columns), x, y = frame, limbus.x, limbus.y
    return [distance / limbus.r for distance in (y - rows.start, rows.stop - y, x - columns.start, columns.stop - x)]
