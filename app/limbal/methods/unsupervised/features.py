"""Measurements that tell an iris from other dark circles. Images are uint8 with a gamma of 0.5."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from limbal.geometry import Circle
from limbal.imaging.colour import compute_red_weighted_grey, convert_to_rgb
from limbal.imaging.sampling import Window, sample_points
from limbal.methods.unsupervised.glints import find_central_glint, remove_glints
from limbal.methods.unsupervised.proposals import Proposal
from limbal.methods.unsupervised.pupil import find_pupil
from limbal.methods.unsupervised.sectors import measure_eye_levels, sample_side_arcs

# In overview pixels. Smaller circles arise by chance among eyelashes, and larger ones follow the eye socket.
TYPICAL_RADIUS = 19.0
TYPICAL_PUPIL_RATIO = 0.4
LEVEL_OFFSET = 10  # grey levels, added before a ratio is taken


def _build_sector(radii: tuple[float, float], degrees: tuple[float, float]) -> np.ndarray:
    return np.outer(np.linspace(*radii, 4), np.exp(1j * np.radians(np.linspace(*degrees, 6)))).ravel()


def _build_box(x: tuple[float, float], y: tuple[float, float]) -> np.ndarray:
    return np.add.outer(1j * np.linspace(*y, 4), np.linspace(*x, 6)).ravel()


# (9, 24) points x + iy, in iris radii from a proposal's centre, in the order in which they are unpacked below.
_CONTEXT_POINTS = np.array(
    [
        _build_sector((0.05, 0.3), (17, 317)),
        _build_sector((0.55, 0.85), (140, 190)),
        _build_sector((0.55, 0.85), (-10, 40)),
        _build_sector((1.12, 1.45), (155, 188)),
        _build_sector((1.12, 1.45), (-8, 25)),
        _build_box((-1.5, -1.1), (-0.9, -0.3)),
        _build_box((1.1, 1.5), (-0.9, -0.3)),
        _build_box((-1, 1), (-1.9, -1.4)),
        _build_box((-1, 1), (1.35, 1.9)),
    ]
)


def compute_context_features(
    overview: np.ndarray, window: Window, proposals: Sequence[Proposal], level_range: tuple[float, float]
) -> dict[str, np.ndarray]:
    """(P,) values for all proposals at once, from the grey or RGB `overview` that was sampled on `window`.

    Args:
        level_range: the overview's darkest grey level, and the span from there to its brightest.
    """
    circles = [window.map_circle_from_image(proposal.limbus) for proposal in proposals]
    x, y, radius = np.array([(circle.x, circle.y, circle.r) for circle in circles]).T
    points = ((x + 1j * y)[:, None] + radius[:, None] * _CONTEXT_POINTS[:, None]).reshape(-1, _CONTEXT_POINTS.shape[1])
    samples = sample_points(overview, points.real, points.imag)
    levels = np.sort(compute_red_weighted_grey(samples)).reshape(len(_CONTEXT_POINTS), len(radius), -1).astype(float)
    low, median, high = levels[..., 3] + LEVEL_OFFSET, levels[..., 12] + LEVEL_OFFSET, levels[..., 20] + LEVEL_OFFSET
    red, green, _ = convert_to_rgb(samples).mean(1).T + 5
    redness = np.log(red / green).reshape(median.shape)
    centre, iris, sclera, lash_line, skin = 0, slice(1, 3), slice(3, 5), slice(5, 7), slice(7, 9)
    iris_level, centre_level = median[iris].mean(0), levels[centre, :, 6] + LEVEL_OFFSET
    votes, encloses_peak = np.array([(proposal.votes, proposal.encloses_peak) for proposal in proposals]).T
    darkest, span = level_range
    size = np.log(radius / TYPICAL_RADIUS)
    return {
        "relative_votes": (1 - encloses_peak) * votes / votes[0],
        "peak_votes": (1 - encloses_peak) * votes,
        "enclosing_votes": encloses_peak * votes,
        "undersize": np.maximum(-size, 0),
        "oversize": np.maximum(size, 0),
        "frame_margin": np.clip(np.minimum(x, window.width - x) / radius, 0, 1.5),
        "iris_asymmetry": abs(np.log(np.divide(*median[iris]))),
        "iris_level": np.clip((iris_level - LEVEL_OFFSET - darkest) / span, 0, 0.3),
        "sclera_contrast": np.clip(np.log(median[sclera] / median[iris]).min(0), -0.1, 0.2),
        "centre_level": np.clip((centre_level - LEVEL_OFFSET - darkest) / span, -0.1, 0.6),
        "centre_contrast": np.clip(np.log(iris_level / centre_level), -0.3, 0.5),
        "lash_line_contrast": np.clip(np.log(median[sclera].max(0) / low[lash_line].max(0)), -0.1, 0.5),
        "skin_contrast": np.clip(np.log(median[skin] / iris_level), -0.3, 0.4).mean(0),
        "sclera_shading": np.clip(np.log(((high - low)[sclera].sum(0) + 6) / span), -3, -1),
        "skin_redness": np.clip(redness[skin][1], -0.05, 0.08),
        "sclera_whiteness": np.clip(redness[skin].mean(0) - redness[sclera].min(0), -0.1, 0.15),
        "sclera_redness": np.minimum(abs(redness[sclera].min(0)), 0.3),
        "iris_colour_contrast": np.clip(redness[skin][1] - redness[iris].mean(0), -0.1, 0.15),
    }


@dataclass(frozen=True, eq=False)
class CropMeasurement:
    """The circles are in image pixels. `pupil` is the best circle inside the limbus, however few its votes."""

    pupil: Circle
    pupil_votes: float
    glint: Circle
    features: dict[str, float]


def measure_crop(crop: np.ndarray, window: Window, proposal: Circle, level_span: float) -> CropMeasurement:
    """Search the (H, W) `crop`, which was sampled on `window`, for the pupil and the glint inside `proposal`."""
    limbus = window.map_circle_from_image(proposal)
    without_glints = remove_glints(crop, limbus)
    pupil, pupil_votes = find_pupil(without_glints, limbus)
    glint, glint_height = find_central_glint(crop, without_glints, limbus)
    levels = measure_eye_levels(without_glints, pupil, limbus)
    eye_contrast = abs(max(levels.sclera.median, levels.iris.median) - levels.pupil.median) + 8
    inner, outer = sample_side_arcs(without_glints, limbus, (0.89, 1.11))
    lower_quartile_step = float(np.sort(outer - inner, None)[inner.size // 4])
    middle = slice(len(crop) // 4, -(len(crop) // 4))
    top_hat = cv2.morphologyEx(crop[middle, middle], cv2.MORPH_TOPHAT, np.ones((7, 7), np.uint8))
    level_under_glint = int(without_glints[int(glint.y), int(glint.x)])
    glint_surround = math.log((levels.iris.median + LEVEL_OFFSET) / (level_under_glint + LEVEL_OFFSET))
    pupil_size = math.log(pupil.r / limbus.r / TYPICAL_PUPIL_RATIO)
    features = {
        "limbus_step": math.log(max(lower_quartile_step, 0) / level_span + 0.01),
        "glint": min(math.log((cv2.minMaxLoc(top_hat)[1] + 5) / (cv2.mean(top_hat)[0] + 2)), 2.3),
        "central_glint": min(glint_height / (265 - level_under_glint), 0.7),
        "glint_offset": glint.compute_centre_distance(limbus) / limbus.r,
        "glint_surround": min(max(glint_surround, -0.1), 0.2),
        "iris_variation": min(max(math.log((levels.iris.high - levels.iris.low + 3) / eye_contrast), -2.5), 1),
        "pupil_votes": math.log(pupil_votes + 0.05),
        "pupil_offset": 10 * (pupil.compute_centre_distance(limbus) / limbus.r) ** 2,
        "pupil_undersize": max(-pupil_size, 0),
        "pupil_oversize": max(pupil_size, 0),
    }
    return CropMeasurement(window.map_circle_to_image(pupil), pupil_votes, window.map_circle_to_image(glint), features)
