"""Proposals of irises and closed eyes, from the detection model's output grid."""

import math
from typing import NamedTuple

import numpy as np

from limbal.geometry import Box, Circle
from limbal.imaging.sampling import CropSpec, Window
from limbal.imaging.source import SourceImage
from limbal.inference.preprocessing import ANCHOR_RADIUS, DETECTOR_SIZE_MULTIPLE, DETECTOR_STRIDE
from limbal.inference.session import ModelSession

MIN_IRIS_LOGIT, MIN_CLOSED_EYE_LOGIT = -4.0, 0.0
MAX_PROPOSAL_COUNT = 64
# In radii of the strongest cell: the cells that are averaged with it, and those that it suppresses.
VOTING_DISTANCE, SUPPRESSION_DISTANCE = 0.6, 1.5
MIN_SUPPRESSION_DISTANCE = 6.0  # input pixels
MAGNIFIED_CROP = CropSpec(64, 13.0)


class Proposal(NamedTuple):
    logit: float
    limbus: Circle


class _Cell(NamedTuple):
    logit: float
    centre: complex
    radius: float


def build_detection_window(box: Box, size: int) -> Window:
    """The smallest valid input that holds `box` with `size` pixels along its longer side."""
    rows, columns = box
    extents = columns.stop - columns.start, rows.stop - rows.start
    scale = max(extents) / size
    width, height = (
        max(DETECTOR_SIZE_MULTIPLE * math.ceil(extent / scale / DETECTOR_SIZE_MULTIPLE - 1e-6), 64)
        for extent in extents
    )
    x, y = (columns.start + columns.stop - 1) / 2, (rows.start + rows.stop - 1) / 2
    return Window(x - scale * (width - 1) / 2, y - scale * (height - 1) / 2, scale, width, height)


def generate_proposals(
    model: ModelSession, image: SourceImage, window: Window
) -> tuple[list[Proposal], list[Proposal]]:
    """The irises and the closed eyes on `window`, each in descending order of logit."""
    output = model.predict(image.sample_grey(window))[0]
    irises = _suppress_non_maxima(_decode_cells(output, output[0], MIN_IRIS_LOGIT), window)
    # The closed-eye channel is optional.
    closed_cells = [cell for logits in output[4:] for cell in _decode_cells(output, logits, MIN_CLOSED_EYE_LOGIT)]
    return irises, _suppress_non_maxima(closed_cells, window)


def magnify_proposal(model: ModelSession, image: SourceImage, proposal: Proposal) -> Proposal:
    """Detect the iris again on a small window about `proposal`. The two logits are averaged."""
    logit, limbus = proposal
    irises, _ = generate_proposals(model, image, MAGNIFIED_CROP.build_window(limbus))
    for match in irises:
        if match.limbus.compute_centre_distance(limbus) < SUPPRESSION_DISTANCE * limbus.r:
            return Proposal((logit + match.logit) / 2, match.limbus)
    return Proposal((logit + MIN_IRIS_LOGIT) / 2, limbus)


def _decode_cells(output: np.ndarray, logits: np.ndarray, min_logit: float) -> list[_Cell]:
    """The cells of the (C, rows, columns) `output` whose (rows, columns) `logits` pass `min_logit`.

    Few do, so plain Python is faster than arrays.
    """
    cells = []
    for index in (logits.ravel() > min_logit).nonzero()[0].tolist():
        row, column = divmod(index, output.shape[2])
        dx, dy, log_radius = output[1:4, row, column].tolist()
        anchor = complex(column + 0.5, row + 0.5) * DETECTOR_STRIDE - (0.5 + 0.5j)
        centre = anchor + ANCHOR_RADIUS * complex(dx, dy)
        cells.append(_Cell(logits.item(index), centre, ANCHOR_RADIUS * math.exp(log_radius)))
    return cells


def _suppress_non_maxima(cells: list[_Cell], window: Window) -> list[Proposal]:
    """Non-maximum suppression with box voting."""
    proposals: list[Proposal] = []
    while cells and len(proposals) < MAX_PROPOSAL_COUNT:
        best = max(cells, key=lambda cell: cell.logit)
        neighbours = [cell for cell in cells if abs(cell.centre - best.centre) < VOTING_DISTANCE * best.radius]
        proposals.append(Proposal(best.logit, window.map_circle_to_image(_average_circles(neighbours))))
        distance = max(SUPPRESSION_DISTANCE * best.radius, MIN_SUPPRESSION_DISTANCE)
        cells = [cell for cell in cells if abs(cell.centre - best.centre) > distance]
    return proposals


def _average_circles(cells: list[_Cell]) -> Circle:
    """Weighted by each cell's squared probability."""
    weighted = [((1 + math.exp(-cell.logit)) ** -2, cell) for cell in cells]
    total = sum(weight for weight, _ in weighted)
    centre = sum(weight * cell.centre for weight, cell in weighted) / total
    return Circle(centre.real, centre.imag, sum(weight * cell.radius for weight, cell in weighted) / total)
