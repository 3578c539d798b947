"""Drawings of a result, independent of the method that produced it."""

from collections.abc import Sequence

import cv2
import numpy as np

from limbal.geometry import Circle, Ellipse, Eyelids
from limbal.imaging.colour import convert_to_rgb
from limbal.results import IrisInstance, Layer, Stage
from limbal.schemas.options import MAX_SIDE

LAYER_COLOURS = {Layer.USABLE: (0, 200, 120), Layer.LASH: (255, 60, 200), Layer.REFLECTION: (255, 220, 0)}
LAYER_OPACITY, STAGE_OPACITY = 0.35, 0.55
BLEND_ROW_COUNT = 128  # at a time, which bounds the memory that a large image needs
CIRCLE_COLOUR, CURVE_COLOUR, LINE_COLOUR = (0, 170, 255), (255, 130, 0), (255, 255, 255)
FRACTION_BITS = 4
ALL_ROWS = slice(0, MAX_SIDE)

_PALETTE = np.zeros((256, 1, 3), np.uint8)
_PALETTE[list(LAYER_COLOURS), 0] = list(LAYER_COLOURS.values())
_HAS_COLOUR = _PALETTE.max(2)


def draw_overlay(pixels: np.ndarray, irises: Sequence[IrisInstance], rows: slice = ALL_ROWS) -> np.ndarray:
    """The `rows` of a grey or RGB uint8 image as RGB, with each iris's layers, circles and eyelids."""
    canvas = convert_to_rgb(pixels[rows])
    for iris in irises:
        box_rows, box_columns = iris.box
        canvas_top, label_top = max(box_rows.start - rows.start, 0), max(rows.start - box_rows.start, 0)
        region = canvas[canvas_top : max(box_rows.stop - rows.start, 0), box_columns]
        _blend_layers(region, iris.label_map[label_top : label_top + len(region)], LAYER_OPACITY)
        _draw_geometry(canvas, (iris.pupil, iris.limbus), iris.eyelids, rows.start)
    return canvas


def draw_tracked_eye(canvas: np.ndarray, ellipses: Sequence[Ellipse], eyelids: Eyelids) -> None:
    """Draw on an (H, W, 3) uint8 `canvas` in place."""
    thickness = _compute_thickness(max(ellipse.major for ellipse in ellipses))
    for ellipse in ellipses:
        centre, axes = _convert_to_fixed_point([(ellipse.x, ellipse.y), (ellipse.major, ellipse.minor)]).tolist()
        cv2.ellipse(canvas, centre, axes, ellipse.angle, 0, 360, CIRCLE_COLOUR, thickness, cv2.LINE_AA, FRACTION_BITS)
    curves = [_convert_to_fixed_point(eyelid.curve) for eyelid in (eyelids.upper, eyelids.lower) if eyelid]
    cv2.polylines(canvas, curves, False, CURVE_COLOUR, thickness, cv2.LINE_AA, FRACTION_BITS)


def draw_stage(stage: Stage) -> np.ndarray:
    """(H, W, 3) uint8."""
    canvas = convert_to_rgb(stage.image)
    if stage.highlight is not None:
        logits = stage.highlight.astype(np.float32) - 0.5 * (stage.highlight.dtype.kind != "f")
        _blend_layers(canvas, (cv2.resize(logits, canvas.shape[1::-1]) > 0).view(np.uint8), STAGE_OPACITY)
    _draw_geometry(canvas, stage.circles, stage.eyelids)
    return canvas


def _blend_layers(canvas: np.ndarray, layers: np.ndarray, opacity: float) -> None:
    """Colour an (H, W, 3) `canvas` in place by (H, W) uint8 `layers`."""
    for top in range(0, len(layers), BLEND_ROW_COUNT):
        band, labels = canvas[top : top + BLEND_ROW_COUNT], layers[top : top + BLEND_ROW_COUNT]
        blended = cv2.addWeighted(band, 1 - opacity, cv2.applyColorMap(labels, _PALETTE), opacity, 0)
        cv2.copyTo(blended, cv2.LUT(labels, _HAS_COLOUR), band)


def _compute_thickness(radius: float) -> int:
    return max(round(radius / 120), 1)


def _convert_to_fixed_point(values: object) -> np.ndarray:
    return np.rint(np.array(values) * 2**FRACTION_BITS).astype(np.int32)


def _draw_geometry(canvas: np.ndarray, circles: tuple[Circle, ...], eyelids: Eyelids, top: int = 0) -> None:
    """`top` is the image row at which `canvas` starts."""
    thickness = _compute_thickness(max((circle.r for circle in circles), default=0))
    # A large image is drawn in bands, and most shapes miss most of them.
    min_y, max_y = top - 2 * thickness, top + len(canvas) + 2 * thickness
    for circle in circles:
        if min_y - circle.r < circle.y < max_y + circle.r:
            x, y, radius = _convert_to_fixed_point([circle.x, circle.y - top, circle.r]).tolist()
            cv2.circle(canvas, (x, y), radius, CIRCLE_COLOUR, thickness, cv2.LINE_AA, FRACTION_BITS)
    for eyelid in filter(None, (eyelids.upper, eyelids.lower)):
        for points, colour in ((eyelid.line, LINE_COLOUR), (eyelid.curve, CURVE_COLOUR)):
            if min(y for _, y in points) < max_y and max(y for _, y in points) > min_y:
                polyline = _convert_to_fixed_point(points) - _convert_to_fixed_point([0, top])
                cv2.polylines(canvas, [polyline], False, colour, thickness, cv2.LINE_AA, FRACTION_BITS)
