"""COCO segmentations, as polygons or run lengths. In COCO, the top-left pixel spans (0, 0) to (1, 1)."""

from typing import Annotated

import cv2
import numpy as np
from pydantic import AfterValidator, Field, FiniteFloat, NonNegativeInt

from limbal.schemas.base import Model

COCO_NAME = "annotations.json"


def _check_pairs(coordinates: list[float]) -> list[float]:
    if len(coordinates) % 2:
        raise ValueError("a polygon needs an even number of coordinates")
    return coordinates


class RunLengths(Model):
    """Alternating runs of background and region, down each column. `size` is the height and the width."""

    size: tuple[int, int]
    counts: str | list[NonNegativeInt]


type Polygons = list[Annotated[list[FiniteFloat], AfterValidator(_check_pairs)]]
type CocoSegmentation = Polygons | RunLengths


class CocoImage(Model):
    id: int | str
    file_name: str
    width: int
    height: int


class CocoCategory(Model):
    id: int | str
    name: str


class CocoAnnotation(Model):
    image_id: int | str
    category_id: int | str
    segmentation: CocoSegmentation | None = None


class CocoDocument(Model):
    """The fields that Limbal reads."""

    images: list[CocoImage] = Field(min_length=1)
    annotations: list[CocoAnnotation]
    categories: list[CocoCategory]


def decode_segmentation(segmentation: CocoSegmentation, height: int, width: int) -> np.ndarray:
    """(height, width) bool. Raises `ValueError` if run lengths do not fit that size."""
    if not isinstance(segmentation, RunLengths):
        mask = np.zeros((height, width), bool)
        for polygon in filter(None, segmentation):
            _fill_polygon(mask, np.reshape(polygon, (-1, 2)))
        return mask
    counts = _decompress_counts(segmentation.counts) if isinstance(segmentation.counts, str) else segmentation.counts
    if segmentation.size != (height, width) or sum(counts) != height * width or min(counts) < 0:
        raise ValueError(f"its run lengths do not cover {width}x{height} pixels")
    return (np.arange(len(counts)) % 2 == 1).repeat(counts).reshape(width, height).T


def _decompress_counts(text: str) -> list[int]:
    """Each count is signed, in groups of 5 bits, lowest first. From the fourth on, it is a delta of index - 2."""
    counts: list[int] = []
    value = shift = 0
    for code in (ord(character) - ord("0") for character in text):
        value, shift = value | (code & 0x1F) << shift, shift + 5
        if shift > 64:
            raise ValueError("a run length has more than 64 bits")
        if not code & 0x20:  # the last group, whose highest bit is the sign
            counts.append(value - (bool(code & 0x10) << shift) + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


def _fill_polygon(mask: np.ndarray, vertices: np.ndarray) -> None:
    """Set the pixels whose centres lie inside the (N, 2) `vertices`, by the even-odd rule."""
    height, width = mask.shape
    edges = np.stack([vertices, np.roll(vertices, -1, 0)]) - 0.5
    # From left to right, so that an edge that is traversed in both directions cancels exactly.
    starts, ends = np.where((edges[0, :, 0] <= edges[1, :, 0])[:, None], edges, edges[::-1])
    first_columns, stop_columns = (np.ceil(points[:, 0].clip(0, width)).astype(int) for points in (starts, ends))
    indices = np.arange(len(vertices)).repeat(stop_columns - first_columns)
    if not len(indices):
        return
    columns = first_columns[indices] + np.arange(len(indices)) - np.searchsorted(indices, indices)
    (x0, y0), (x1, y1) = starts[indices].T, ends[indices].T
    rows = np.ceil((y0 + (columns - x0) / (x1 - x0) * (y1 - y0)).clip(0, height)).astype(int)
    top, left = rows.min(), columns.min()
    crossings = np.zeros((rows.max() + 1 - top, columns.max() + 1 - left), bool)
    np.logical_xor.at(crossings, (rows - top, columns - left), True)
    mask[top : rows.max(), left : columns.max() + 1] |= np.logical_xor.accumulate(crossings)[:-1]


def encode_run_lengths(mask: np.ndarray) -> RunLengths:
    """Uncompressed, which is the form that CVAT writes."""
    boundaries = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    return RunLengths(size=mask.shape, counts=np.diff([0, *boundaries.tolist(), mask.size]).tolist())


def encode_polygons(mask: np.ndarray) -> Polygons:
    """One polygon for each connected part of an (H, W) bool mask, which together cover exactly its pixels.

    COCO polygons have no holes, so each hole is joined to its outline by a cut of zero width.
    """
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return []
    doubled = mask[top : top + height, left : left + width].view(np.uint8).repeat(2, 0).repeat(2, 1)
    contours, hierarchy = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    rings = [_trace_edge_midpoints(contour) + np.array([left, top]) for contour in contours]
    parents = hierarchy[0, :, 3].tolist()
    for hole, parent in zip(rings, parents, strict=True):
        if parent >= 0:
            rings[parent] = _join_hole(rings[parent], hole)
    return [ring.ravel().tolist() for ring, parent in zip(rings, parents, strict=True) if parent < 0]


def _trace_edge_midpoints(contour: np.ndarray) -> np.ndarray:
    """(N, 2) midpoints of the pixel edges along a contour of the doubled mask, without the collinear ones."""
    corners = (contour[:, 0] + 1) // 2
    corners = corners[(corners != np.roll(corners, 1, 0)).any(1)]
    midpoints = (corners + np.roll(corners, -1, 0)) / 2
    steps = midpoints - np.roll(midpoints, 1, 0)
    return midpoints[(steps != np.roll(steps, -1, 0)).any(1)]


def _join_hole(outline: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """Insert `hole` at the vertex of `outline` that is nearest to the hole's first."""
    index = np.square(outline - hole[0]).sum(1).argmin()
    return np.concatenate([outline[: index + 1], hole, hole[:1], outline[index:]])
