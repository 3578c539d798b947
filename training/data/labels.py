"""Label bits from masks, boxes and circles. What a label does not determine is marked unknown."""

import cv2
import numpy as np

from limbal.geometry import Circle, Ellipse, Eyelid
from limbal.imaging.colour import compute_red_weighted_grey
from limbal.imaging.eyelids import fit_eyelids
from limbal.imaging.fitting import compute_elliptical_radius
from limbal.imaging.sampling import ImagePyramid, Window, warp_affine
from training.data.samples import (
    LABEL_CROP,
    LASH,
    LIMBUS,
    OCCLUDERS,
    PUPIL,
    REFLECTION,
    VISIBLE,
    Eye,
    Parabola,
    Sample,
    get_unknown_bits,
)

# In limbus radii: the edge of a pupil that no label marks lies in this range.
UNLABELLED_PUPIL_RANGE = (0.2, 0.5)
# Lids that do not cut the iris are taken to lie just outside it.
DEFAULT_UPPER_LID, DEFAULT_LOWER_LID = (0.15, 0.0, -1.05), (-0.15, 0.0, 1.05)


def label_from_masks(
    image: np.ndarray,
    visible: np.ndarray,
    limbus: Ellipse,
    pupil: Ellipse | None,
    lash: np.ndarray | None = None,
    reflection: np.ndarray | None = None,
) -> Sample:
    """Label an iris from masks of the image's size. What is None is unknown, unless the image clearly shows it.

    Args:
        visible: (H, W) bool or probability of the iris and pupil between the lids.
        lash, reflection: (H, W) bool.
    """
    window = LABEL_CROP.build_window(limbus.circle)
    patch = ImagePyramid(compute_red_weighted_grey(image)).sample(window)
    radii = compute_elliptical_radius(limbus, *window.grid)
    visible_mask, limbus_mask = _resample_mask(visible, window), radii <= 1
    pupil_mask = _draw_ellipse(pupil, window) if pupil else radii < UNLABELLED_PUPIL_RANGE[0]
    ring = visible_mask & ~pupil_mask
    eyelids = fit_eyelids(visible_mask - 0.5, limbus_mask - 0.5, window, limbus.circle)
    upper = _fit_parabola(eyelids.upper, limbus.circle) if eyelids.upper else DEFAULT_UPPER_LID
    lower = _fit_parabola(eyelids.lower, limbus.circle) if eyelids.lower else DEFAULT_LOWER_LID
    empty = np.zeros_like(ring)
    if lash is None:
        lash, possible_lash = empty, _find_possible_lashes(patch, ring, upper, lower)
    else:
        lash, possible_lash = _resample_mask(lash, window), empty
    if reflection is None:
        reflection, possible_reflection = _find_reflections(patch, ring)
    else:
        reflection, possible_reflection = _resample_mask(reflection, window), empty
    outside_frame = ~_resample_mask(np.ones(visible.shape, bool), window)
    planes = {
        VISIBLE: visible_mask,
        PUPIL: pupil_mask,
        LIMBUS: limbus_mask,
        LASH: lash & ~reflection,
        REFLECTION: reflection,
        get_unknown_bits(VISIBLE): outside_frame & limbus_mask,
        get_unknown_bits(PUPIL): ~pupil_mask & (radii < UNLABELLED_PUPIL_RANGE[1]) & (pupil is None),
        get_unknown_bits(LASH): possible_lash | ~ring | outside_frame,
        get_unknown_bits(REFLECTION): possible_reflection | ~visible_mask | outside_frame,
    }
    return Sample(image, (Eye(limbus.circle, eyelids=(upper, lower)),), _pack_planes(planes))


def label_from_box(image: np.ndarray, box: tuple[float, ...]) -> Sample:
    """Label an iris from the box (left, top, right, bottom) of its visible part."""
    left, top, right, bottom = box
    radius = max(right - left, bottom - top) / 2
    x, y = (left + right - 1) / 2, (top + bottom - 1) / 2
    # The upper lid hides more than the lower.
    limbus = Circle(x, y - 0.3 * (radius - (bottom - top) / 2), radius)
    window = LABEL_CROP.build_window(limbus)
    box_mask = np.zeros(image.shape[:2], bool)
    box_mask[max(round(top), 0) : round(bottom), max(round(left), 0) : round(right)] = True
    core = _draw_ellipse(Ellipse(x, y, 0.43 * (right - left), 0.42 * (bottom - top), 0), window)
    possible_limbus = _draw_ellipse(Ellipse(limbus.x, limbus.y, 1.25 * radius, 1.05 * radius, 90), window)
    planes = {
        VISIBLE | LIMBUS: core,
        get_unknown_bits(VISIBLE): _resample_mask(box_mask, window) & ~core,
        get_unknown_bits(LIMBUS): possible_limbus & ~core,
        get_unknown_bits(PUPIL): _draw_ellipse(Ellipse(limbus.x, limbus.y, 0.7 * radius, 0.7 * radius, 0), window),
        get_unknown_bits(OCCLUDERS): np.ones_like(core),
    }
    return Sample(image, (Eye(limbus),), _pack_planes(planes))


def label_from_limbus(image: np.ndarray, limbus: Ellipse, tolerance: float) -> Sample:
    """Label an iris from its limbus alone, which is exact to within `tolerance` radii."""
    radii = compute_elliptical_radius(limbus, *LABEL_CROP.build_window(limbus.circle).grid)
    planes = {
        LIMBUS: radii <= 1,
        get_unknown_bits(LIMBUS): abs(radii - 1) < tolerance,
        get_unknown_bits(VISIBLE): radii < 1 + tolerance,
        get_unknown_bits(PUPIL): radii < 0.8,
        get_unknown_bits(OCCLUDERS): np.ones(radii.shape, bool),
    }
    return Sample(image, (Eye(limbus.circle),), _pack_planes(planes))


def _resample_mask(mask: np.ndarray, window: Window) -> np.ndarray:
    return (
        warp_affine((mask * np.uint8(255)).astype(np.uint8), window.matrix, window.width, window.height, fill=0) > 127
    )


def _draw_ellipse(ellipse: Ellipse, window: Window) -> np.ndarray:
    return compute_elliptical_radius(ellipse, *window.grid) <= 1


def _dilate_mask(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)) > 0


def _pack_planes(planes: dict[int, np.ndarray]) -> np.ndarray:
    return np.bitwise_or.reduce([plane * np.uint16(bits) for bits, plane in planes.items()])


def _fit_parabola(eyelid: Eyelid, limbus: Circle) -> Parabola:
    u, v = ((np.array(eyelid.curve) - (limbus.x, limbus.y)) / limbus.r).T
    return tuple(np.polyfit(u, v, 2).tolist())


def _find_possible_lashes(patch: np.ndarray, ring: np.ndarray, upper: Parabola, lower: Parabola) -> np.ndarray:
    """Find dark detail near a lid. The rest of the iris there counts as clean, so that lash masks are not solid."""
    smooth = cv2.GaussianBlur(patch, (0, 0), 1.0)
    closed = cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, np.ones((3, 15), np.uint8)).astype(np.float32)
    iris_level = np.median(smooth[ring]) if ring.any() else 0
    is_dark = (closed - smooth > 0.06 * closed + 1) | (smooth < 0.72 * iris_level)
    u, v = LABEL_CROP.build_window(Circle(0, 0, 1)).grid
    # Lashes hang far below the upper lid, and rise little above the lower.
    is_near_lid = (v < np.polyval(upper, u) + 0.7) | (v > np.polyval(lower, u) - 0.16)
    return _dilate_mask(is_dark, 1) & is_near_lid


def _find_reflections(patch: np.ndarray, ring: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the certain reflections, which are far brighter than their surroundings, and the possible ones."""
    if not ring.any():
        return ring, ring
    level = float(np.median(patch[ring]))
    top_hat = cv2.morphologyEx(patch, cv2.MORPH_TOPHAT, np.ones((25, 25), np.uint8))
    certain = _dilate_mask((top_hat > 65) & (patch > level + 0.7 * (255 - level)) & ~_dilate_mask(~ring, 3), 1)
    possible = (patch > level + min(0.35 * (255 - level), 0.7 * level + 8)) | (patch > 245)
    return certain, _dilate_mask(possible, 3) & ~certain
