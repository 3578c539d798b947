"""Whatever lies over the iris between the eyelids, recognized by its grey level or its lack of texture."""

import cv2
import numpy as np

from limbal.methods.unsupervised.opaque_objects import find_opaque_objects

# An eyelash is darker than these fractions of its horizontal neighbourhood and of the iris's median.
LASH_LOCAL_RATIO, LASH_IRIS_RATIO = 0.82, 0.8
# A glint is brighter than the iris's median by this fraction of the distance to white, and by this many levels.
GLINT_RATIO, MIN_GLINT_DIFFERENCE = 0.55, 30


def compute_occluder_maps(
    crop: np.ndarray, ring: np.ndarray, radius: float, iris_level: float
) -> tuple[np.ndarray, np.ndarray]:
    """(H, W) float32 maps that are positive on dark occluders, such as eyelashes, and on bright ones, such as glare.

    Args:
        crop: (H, W) uint8, in which the limbus has `radius` pixels.
        ring: (H, W) float32, positive on the iris between the eyelids.
    """
    levels = crop.astype(np.float32)
    without_lashes = cv2.morphologyEx(levels, cv2.MORPH_CLOSE, np.ones((1, 9), np.uint8))
    dark = np.minimum(LASH_LOCAL_RATIO * without_lashes, LASH_IRIS_RATIO * iris_level) - levels
    glint_level = iris_level + max(GLINT_RATIO * (255 - iris_level), MIN_GLINT_DIFFERENCE)
    bright = cv2.dilate(levels, np.ones((3, 3), np.uint8)) - glint_level
    if masks := find_opaque_objects(crop, ring, radius):
        dark[masks[0]] = bright[masks[1]] = 255
    return dark, bright
