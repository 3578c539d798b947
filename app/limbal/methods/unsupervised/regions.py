"""The paper's two regions, from the classes of a candidate's pixels: section 2.1 of Ohmaid et al. (2020)."""

from dataclasses import dataclass

import cv2
import numpy as np

from limbal.geometry import Circle
from limbal.imaging.colour import compute_red_weighted_grey
from limbal.imaging.masks import compute_circle_distance_map
from limbal.imaging.sampling import Window
from limbal.methods.unsupervised.clustering import cluster_observations
from limbal.methods.unsupervised.sectors import sample_side_arcs

# The paper's R, for three attributes and for one, and its K. It states no values.
COLOUR_RESOLUTION, GREY_RESOLUTION = 16, 64
NEURON_COUNT = 16
# In iris radii from the candidate's limbus: the bands that are taken as iris and as sclera.
MIN_BAND_DISTANCE, MAX_BAND_DISTANCE = 0.05, 0.38
# In iris radii from the centre: the columns between these hold the pupil and most glints.
PUPIL_HALF_WIDTH = 0.62
CLIPPED_FRACTIONS = (0.02, 0.97)


@dataclass(frozen=True, eq=False)
class Regions:
    """Both arrays are (H, W).

    Attributes:
        class_ranks: each pixel's class, numbered from the darkest.
        iris_mask: True on the region of iris and eyelashes, False on that of sclera and skin.
    """

    class_ranks: np.ndarray
    iris_mask: np.ndarray


def segment_regions(pixels: np.ndarray, limbus: Circle) -> Regions:
    """Cluster an (H, W) grey or (H, W, 3) RGB uint8 crop about the candidate `limbus`, which is in its pixels."""
    grey = compute_red_weighted_grey(pixels)
    observations = _build_observations(pixels, grey, limbus)
    resolution = GREY_RESOLUTION if len(observations) == 1 else COLOUR_RESOLUTION
    classes = cluster_observations(observations, resolution, NEURON_COUNT)
    class_levels = np.bincount(classes, observations.sum(0)) / np.maximum(np.bincount(classes), 1)
    depth = compute_circle_distance_map(limbus, Window(0, 0, 1, *grey.shape[::-1])).ravel() / limbus.r
    inside, outside = (
        np.bincount(classes, band) / band.sum()
        for band in ((distance > MIN_BAND_DISTANCE) & (distance < MAX_BAND_DISTANCE) for distance in (depth, -depth))
    )
    # The iris's classes are more frequent just inside the candidate than just outside, and the eyelashes' are darker.
    is_iris = (inside > outside) | (class_levels < inside @ class_levels)
    classes = classes.reshape(grey.shape)
    return Regions(class_levels.argsort().argsort()[classes], is_iris[classes])


def _build_observations(pixels: np.ndarray, grey: np.ndarray, limbus: Circle) -> np.ndarray:
    """The paper's observation matrix, transposed: (1 or 3, H * W) float32."""
    channels = np.array(cv2.split(pixels))
    # Equation 1 spans the whole range, so the pupil and the glints would leave few hypercubes for iris and sclera.
    offsets = np.arange(grey.shape[1]) - limbus.x
    sides = np.sort(channels[..., abs(offsets) > PUPIL_HALF_WIDTH * limbus.r].reshape(len(channels), -1), kind="stable")
    low, high = (sides[:, int(fraction * sides.shape[1]), None, None] for fraction in CLIPPED_FRACTIONS)
    # Under side light, the shaded sclera would otherwise share a class with the lit side of the iris.
    side_levels = sample_side_arcs(grey, limbus, (0.82, 1.18)).mean((0, 2)) + 5
    illumination = np.interp(offsets / limbus.r, (-PUPIL_HALF_WIDTH, PUPIL_HALF_WIDTH), side_levels)
    return (channels.clip(low, high) / illumination.astype(np.float32)).reshape(len(channels), -1)
