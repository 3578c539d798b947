"""Limbus proposals: the circular Hough transform of the whole image at every scale. They decide where to cluster."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from limbal.geometry import Circle
from limbal.imaging.sampling import ImagePyramid, Window, sample_points
from limbal.methods.unsupervised.hough import (
    SIDE_VOTE_FLOOR,
    CircleGrid,
    compute_contrast,
    compute_limbus_accumulator,
    detect_canny_edges,
)
from limbal.methods.unsupervised.sectors import SIDE_DIRECTIONS

# The finest pyramid level has this area, so a frame of two eyes gets a usable resolution for each.
OVERVIEW_AREA = 160 * 120
MAX_OVERVIEW_SIDE = 320
# The radii that are searched, in a level's pixels, and the side of an accumulator cell: on the finest level only,
# and on every level.
SMALL_RADII, SMALL_CELL_SIZE = np.linspace(5.8, 11.5, 5), 1.15
OCTAVE_RADII, OCTAVE_CELL_SIZE = np.geomspace(13, 26, 9, endpoint=False), 1.25
PEAKS_PER_LEVEL = 3
PEAK_SUPPRESSION_RADIUS = 4  # cells
PEAK_COUNT = 5
MIN_PUPIL_RATIO, MAX_PUPIL_RATIO = 0.16, 0.76  # of the limbus's radius
HALF_WEIGHT_SLOPE = 0.08  # of the level's contrast, per pixel
# In radii: two proposals within this Hausdorff distance are duplicates.
DUPLICATE_DISTANCE = 0.2
# The search around a pupil. A step spans this many ray samples on each side of a radius.
STEP_SAMPLE_COUNT = 2
HALF_WEIGHT_STEP = 0.4  # of the overview's contrast
CUT_SIDE_WEIGHT = 0.4
OFFSET_SCALE = 0.2  # in iris radii: the offset from the pupil's centre that halves the votes

_RAY_RADII = np.geomspace(1 / MAX_PUPIL_RATIO, 1.07 / MIN_PUPIL_RATIO, 48)  # in pupil radii


class Proposal(NamedTuple):
    """`votes` runs from 0 to about 1, which is a strong edge along both side arcs.

    `encloses_peak` marks a circle that was found around a peak of the accumulator, whose votes have their own scale.
    """

    limbus: Circle
    votes: float
    encloses_peak: bool = False


def build_overview_window(rows: slice, columns: slice) -> Window:
    height, width = rows.stop - rows.start, columns.stop - columns.start
    size = math.sqrt(OVERVIEW_AREA * max(width, height) / min(width, height))
    return Window.from_shape((height, width), min(round(size), MAX_OVERVIEW_SIDE)).translate(columns.start, rows.start)


def generate_proposals(overview: np.ndarray, window: Window) -> list[Proposal]:
    """Circles in image pixels, the strongest first, from an (H, W) uint8 `overview` that was sampled on `window`.

    In infrared the strongest circles are pupils, so the best circle around each is proposed too.
    """
    peaks = list(islice(_suppress_duplicates(_find_accumulator_peaks(overview)), PEAK_COUNT))
    enclosing = _find_enclosing_circles(overview, [peak.limbus for peak in peaks]) if peaks else []
    proposals = [*peaks, *_suppress_duplicates(enclosing)]
    return [proposal._replace(limbus=window.map_circle_to_image(proposal.limbus)) for proposal in proposals]


def _find_accumulator_peaks(overview: np.ndarray) -> Iterator[Proposal]:
    pyramid, level = ImagePyramid(overview), Window(0, 0, 1, *overview.shape[::-1])
    searches = [(SMALL_RADII, SMALL_CELL_SIZE), (OCTAVE_RADII, OCTAVE_CELL_SIZE)]
    while min(level.width, level.height) >= 1.8 * OCTAVE_RADII[0]:
        image = cv2.medianBlur(pyramid.sample(level), 3)
        edges = detect_canny_edges(image, 1.0, HALF_WEIGHT_SLOPE * compute_contrast(image))
        for radii, cell_size in searches:
            cells = level.resize(1 / cell_size)
            grid = CircleGrid(radii / cell_size, range(cells.height), range(cells.width))
            votes = compute_limbus_accumulator(edges.downscale(cell_size), grid)
            max_votes = votes.max(0)
            for _ in range(PEAKS_PER_LEVEL):
                _, peak_votes, _, (x, y) = cv2.minMaxLoc(max_votes)
                circle = Circle(x, y, float(grid.radii[votes[:, y, x].argmax()]))
                yield Proposal(cells.map_circle_to_image(circle), peak_votes)
                cv2.circle(max_votes, (x, y), PEAK_SUPPRESSION_RADIUS, 0, cv2.FILLED)
        level, searches = level.resize(0.5), searches[-1:]


def _find_enclosing_circles(overview: np.ndarray, pupils: list[Circle]) -> Iterator[Proposal]:
    """The best limbus for each of `pupils`, from the rise in grey level along rays to its left and right.

    An infrared limbus is often too diffuse for Canny, and with a known centre the search has one dimension a side.
    """
    centres = np.array([complex(pupil.x, pupil.y) for pupil in pupils])[:, None, None]
    radii = np.outer([pupil.r for pupil in pupils], _RAY_RADII)
    points = (centres + radii[..., None] * SIDE_DIRECTIONS.ravel()).reshape(-1, SIDE_DIRECTIONS.size)
    rays = sample_points(cv2.blur(overview, (3, 3)), points.real, points.imag).astype(np.float32)
    rays = rays.reshape(*radii.shape, *SIDE_DIRECTIONS.shape)
    span = STEP_SAMPLE_COUNT
    steps = rays[:, 2 * span :] - rays[:, : -2 * span]
    side_votes = np.maximum((steps / (abs(steps) + HALF_WEIGHT_STEP * compute_contrast(overview))).mean(3), 0)
    radii = radii[:, span:-span]
    left_radii, right_radii = radii[:, :, None], radii[:, None]
    left, right = side_votes[:, :, None, 0], side_votes[:, None, :, 1]
    # Where the frame cuts off one side, the other stands in for it.
    left, right = (
        np.where(centres.real - left_radii < 1, CUT_SIDE_WEIGHT * right, left),
        np.where(centres.real + right_radii > overview.shape[1] - 2, CUT_SIDE_WEIGHT * left, right),
    )
    offsets = (right_radii - left_radii) / (right_radii + left_radii)
    votes = np.sqrt((left + SIDE_VOTE_FLOOR) * (right + SIDE_VOTE_FLOOR)) / (1 + (offsets / OFFSET_SCALE) ** 2)
    for rank, (pupil, pupil_votes, pupil_radii) in enumerate(zip(pupils, votes, radii.tolist(), strict=True)):
        for _ in range(2 if rank < 2 else 1):
            _, peak_votes, _, (right_index, left_index) = cv2.minMaxLoc(pupil_votes)
            left_radius, right_radius = pupil_radii[left_index], pupil_radii[right_index]
            circle = Circle(pupil.x + (right_radius - left_radius) / 2, pupil.y, (right_radius + left_radius) / 2)
            yield Proposal(circle, peak_votes - SIDE_VOTE_FLOOR, encloses_peak=True)
            cv2.circle(pupil_votes, (right_index, left_index), 4 * span, 0, cv2.FILLED)


def _suppress_duplicates(proposals: Iterable[Proposal]) -> Iterator[Proposal]:
    """Non-maximum suppression, in descending order of votes."""
    kept: list[Circle] = []
    for proposal in sorted(proposals, key=lambda proposal: -proposal.votes):
        is_distinct = all(proposal.limbus.compute_max_distance(other) > DUPLICATE_DISTANCE * other.r for other in kept)
        if proposal.votes > 0 and is_distinct:
            kept.append(proposal.limbus)
            yield proposal
