"""Objects in front of the iris, and pixels that replace it. None of them moves the pupil or the limbus."""

import string
from dataclasses import replace

import cv2
import numpy as np

from limbal.imaging.sampling import ImagePyramid
from training.augmentation.views import View, build_rotation
from training.data.samples import (
    LASH,
    LIMBUS,
    OCCLUDERS,
    PAINTED,
    PUPIL,
    REFLECTION,
    VISIBLE,
    EyeState,
    Parabola,
    get_unknown_bits,
)
from training.synthetic.drawing import draw_lashes, draw_reflections, draw_spectacle_frame, draw_stray_hair
from training.synthetic.fields import Rng, blur_image, generate_noise, sample_bernoulli, sample_log_uniform

# The grey levels of ISO/IEC 19794-6 image type 7.
MASKED_EYELID_LEVEL, MASKED_SCLERA_LEVEL = 128, 200
# An occluder within this ratio of the iris's grey level is labelled in both planes, so that one of them is positive.
SIMILAR_LEVEL_RATIO = 1.15
TEXT_CHARACTERS = string.ascii_letters + 3 * string.digits + ":-/.   "


def add_reflections(rng: Rng, view: View) -> None:
    alpha = draw_reflections(rng, view.image.shape, view.limbus)
    view.paint(300 if sample_bernoulli(rng, 0.6) else view.measure_iris_level() + rng.uniform(50, 150), alpha)
    view.label_occluder(REFLECTION, (alpha > 0.25) & _find_ring(view), alpha > 0.08)


def add_lashes(rng: Rng, view: View, eyelids: tuple[Parabola, Parabola]) -> None:
    radius, shape = view.limbus.r, view.image.shape
    down_angle = float(np.arctan2(view.to_view[1, 1], view.to_view[0, 1]))

    def draw_row(eyelid: Parabola, direction: int, count: int, length: float) -> np.ndarray:
        centre, spread = (0, 1.5) if sample_bernoulli(rng, 0.6) else (rng.uniform(-0.8, 0.8), rng.uniform(0.3, 0.8))
        root_offset = direction * rng.uniform(0.02, 0.16)

        def locate_roots(positions: np.ndarray) -> np.ndarray:
            u = centre + spread * positions
            return np.stack([u, np.polyval(eyelid, u) - root_offset, np.ones_like(u)], 1) @ view.to_view[:2].T

        heading = down_angle if direction > 0 else down_angle + np.pi
        return draw_lashes(rng, shape, locate_roots, radius, heading, max(round(count * spread / 1.5), 1), length)

    alpha = draw_row(eyelids[0], 1, int(sample_log_uniform(rng, 8, 80)), rng.uniform(0.25, 0.8))
    if sample_bernoulli(rng, 0.2):
        alpha = np.maximum(alpha, draw_row(eyelids[1], -1, int(rng.integers(4, 25)), rng.uniform(0.2, 0.4)))
    if sample_bernoulli(rng, 0.12):
        alpha = np.maximum(alpha, draw_stray_hair(rng, shape, view.limbus))
    alpha = blur_image(alpha, radius * sample_log_uniform(rng, 0.005, 0.022)) * rng.uniform(0.55, 1)
    view.image *= 1 - alpha * rng.uniform(0.65, 1)
    view.label_occluder(LASH, (alpha > 0.16) & _find_ring(view), alpha > 0.07)


def add_spectacle_frame(rng: Rng, view: View) -> None:
    _paint_occluder(view, rng.uniform(0, 200), draw_spectacle_frame(rng, view.image.shape, view.limbus))


def add_opaque_object(rng: Rng, view: View) -> None:
    """Cover part of the iris with a patch, a bar, a fingertip or a half-plane: flat, shaded or striped like hair."""
    radius = view.limbus.r
    dx, dy = view.compute_offsets(view.limbus)
    angle = rng.integers(4) * np.pi / 2 if sample_bernoulli(rng, 0.35) else rng.uniform(0, 2 * np.pi)
    u, v = (a * dx + b * dy for a, b in (build_rotation(angle) / radius).tolist())
    # `distance` is the signed distance to the object's edge in limbus radii, negative inside.
    match rng.choice(["ellipse", "rectangle", "bar", "fingertip", "half_plane"], p=[0.35, 0.2, 0.15, 0.15, 0.15]):
        case "ellipse":
            size, aspect = sample_log_uniform(rng, 0.1, 0.5), sample_log_uniform(rng, 0.6, 1.6)
            u, v = (u - rng.uniform(0.35, 0.95)) * aspect, (v - rng.normal(0, 0.3)) / aspect
            distance = np.sqrt(u * u + v * v) - size
        case "rectangle":
            u, v = u - rng.uniform(0.4, 0.95), v - rng.normal(0, 0.35)
            distance = np.maximum(abs(u) - rng.uniform(0.08, 0.4), abs(v) - rng.uniform(0.08, 0.6))
        case "bar":
            distance = abs(u - rng.uniform(0.1, 0.95) - rng.normal(0, 0.1) * v * v) - rng.uniform(0.03, 0.2)
        case "fingertip":
            size = rng.uniform(0.4, 1.2)
            u, v = np.minimum(u - rng.uniform(0.2, 0.8) - size, 0), v - rng.normal(0, 0.3)
            distance = np.sqrt(u * u + v * v) - size
        case _:
            distance = rng.uniform(0.3, 0.85) - u
    edge_width = sample_log_uniform(rng, 0.005, 0.08)
    level: float | np.ndarray = _sample_level(rng, view)
    if sample_bernoulli(rng, 0.35):
        column_count = rng.uniform(30, 80) if sample_bernoulli(rng, 0.3) else rng.uniform(3, 10)
        level *= 1 + rng.uniform(0.02, 0.2) * generate_noise(rng, view.image.shape, 4, column_count)
    _paint_occluder(view, level, (0.5 - distance / edge_width).clip(0, 1))


def add_glare(rng: Rng, view: View) -> None:
    """Add a broad reflection on a spectacle lens, whose soft edge hides the iris gradually."""
    dx, dy = view.compute_offsets(view.limbus)
    u, v = (a * dx + b * dy for a, b in (build_rotation(rng.uniform(0, 2 * np.pi)) / view.limbus.r).tolist())
    size, aspect = sample_log_uniform(rng, 0.15, 0.6), sample_log_uniform(rng, 0.6, 1.6)
    u, v = (u - rng.uniform(0.4, 1)) * aspect, v / aspect
    alpha = (0.5 + (size - np.sqrt(u * u + v * v)) / (size * rng.uniform(0.2, 1))).clip(0, 1)
    view.paint(rng.uniform(min(view.measure_iris_level() + 30, 255), 300), alpha)
    view.label_occluder(REFLECTION, (alpha > 0.6) & (view.labels & LIMBUS > 0), alpha > 0.15)


def add_text(rng: Rng, view: View) -> None:
    """Burn a line of text into the iris. The iris between its strokes is too fragmented to use, and is labelled too."""
    (height, width), limbus = view.image.shape, view.limbus
    canvas = np.zeros((40, 640), np.uint8)
    text = "".join(rng.choice(list(TEXT_CHARACTERS), rng.integers(3, 24)))
    font = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_COMPLEX)[rng.integers(3)]
    cv2.putText(canvas, text, (4, 30), font, 1, 255, int(rng.integers(1, 4)))
    left, top, text_width, text_height = cv2.boundingRect(canvas)
    if not text_width:
        return
    angle = rng.uniform(-np.pi, np.pi) * sample_bernoulli(rng, 0.15)
    linear = build_rotation(angle) * (22 / limbus.r / sample_log_uniform(rng, 0.1, 0.45))
    centre = np.array([limbus.x, limbus.y]) + rng.uniform(-0.8, 0.8, 2) * limbus.r
    matrix = np.column_stack([linear, (left + text_width / 2, top + text_height / 2) - linear @ centre])
    alpha = ImagePyramid(canvas).warp_affine(matrix, width, height, fill=0) * np.float32(1 / 255)
    size = 2 * round(0.04 * limbus.r) + 1
    extent = cv2.morphologyEx(alpha, cv2.MORPH_CLOSE, np.ones((size, size), np.uint8))
    _paint_occluder(view, _sample_level(rng, view), alpha, cv2.dilate(extent, np.ones((2, 2), np.uint8)))


def add_timestamp(rng: Rng, view: View) -> None:
    """Print digits along the top or the bottom edge, as a camera's firmware does. In a dark frame they dominate."""
    height, width = view.image.shape
    text = np.zeros((24, 200), np.uint8)
    cv2.putText(text, "{}-{} {}".format(*rng.integers(1000, 9999, 3)), (2, 19), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2)
    scale = rng.uniform(0.25, 0.7) * min(width, 2 * height) / text.shape[1]
    alpha = cv2.resize(text * np.float32(1 / 255), None, fx=scale, fy=max(scale, 0.05), interpolation=cv2.INTER_AREA)
    rows, columns = height - len(alpha), width - alpha.shape[1]
    top, left = round(rows * rng.choice([0.03, 0.96])), int(rng.integers(columns + 1))
    view.blend(255, np.pad(alpha, ((top, rows - top), (left, columns - left))))


def cut_frame(rng: Rng, view: View) -> None:
    """End the image near the iris or inside it, and pad it with one grey level or with its last row."""
    quarter_turns = int(rng.integers(4))
    x, y, (height, width) = view.limbus.x, view.limbus.y, view.image.shape
    end = round((y, width - 1 - x, height - 1 - y, x)[quarter_turns] - view.limbus.r * rng.uniform(0.35, 1.2))
    image, labels = np.rot90(view.image, quarter_turns), np.rot90(view.labels, quarter_turns)
    if not 0 < end < len(image):
        return
    if sample_bernoulli(rng, 0.35):
        image[:end] = image[end]
        labels[:end] |= get_unknown_bits(VISIBLE | OCCLUDERS)
    else:
        alpha = np.zeros_like(view.image)
        np.rot90(alpha, quarter_turns)[:end] = 1
        _paint_occluder(view, 0 if sample_bernoulli(rng, 0.2) else _sample_level(rng, view), alpha)


def mask_as_type_7(rng: Rng, view: View, eyelids: tuple[Parabola, Parabola]) -> None:
    """Paint the lids and the sclera as in an ISO/IEC 19794-6 image of type 7. Writers differ in the lids' shape."""
    u, v = view.compute_iris_coordinates()
    span = rng.choice([0.5, 1, 2, 2])
    clipped = u.clip(-span, span)
    upper, lower = ((a * clipped + b) * clipped + c for a, b, c in eyelids)
    is_eyelid = np.zeros(u.shape, bool)
    for is_beyond, parabola in ((v < upper, eyelids[0]), (v > lower, eyelids[1])):
        if abs(parabola[2]) < 1 or sample_bernoulli(rng, 0.7):
            is_eyelid |= is_beyond
    has_mask = bool(np.any(view.labels & LIMBUS))
    is_disc = view.labels & LIMBUS > 0 if has_mask else u * u + v * v <= 1
    is_painted = is_eyelid | ~is_disc
    sigma = view.limbus.r * sample_log_uniform(rng, 0.008, 0.025)
    levels = np.where(is_eyelid, np.float32(MASKED_EYELID_LEVEL), np.float32(MASKED_SCLERA_LEVEL))
    view.paint(blur_image(levels, sigma), blur_image(is_painted.astype(np.float32), sigma))
    view.labels[is_painted] = view.labels[is_painted] & ~np.uint16(VISIBLE | OCCLUDERS | PAINTED) | get_unknown_bits(
        OCCLUDERS
    )


def cover_eye(rng: Rng, view: View, index: int) -> None:
    """Paint over the eye `view.eyes[index]` with a flat rectangle or ellipse."""
    eye = view.eyes[index]
    dx, dy = view.compute_offsets(eye.limbus)
    u, v = dx / (eye.limbus.r * rng.uniform(1.3, 4)), dy / (eye.limbus.r * sample_log_uniform(rng, 1.3, 4))
    is_covered = (abs(u) < 1) & (abs(v) < 1) if sample_bernoulli(rng, 0.6) else u * u + v * v < 1
    level = (0, 128, cv2.mean(view.image, is_covered.view(np.uint8))[0], rng.uniform(0, 255))[rng.integers(4)]
    view.paint(level, blur_image(is_covered.astype(np.float32), 0.5))
    view.eyes[index] = replace(eye, state=EyeState.COVERED)


def _find_ring(view: View) -> np.ndarray:
    return (view.labels & (VISIBLE | PUPIL)) == VISIBLE


def _sample_level(rng: Rng, view: View) -> float:
    """A grey level for an opaque object. Those near the iris's own are the hardest to see."""
    if sample_bernoulli(rng, 0.25):
        return view.measure_iris_level() * rng.uniform(0.75, 1.3)
    return (0, 128, 255, *rng.uniform(0, 255, 5).tolist())[rng.integers(8)]


def _paint_occluder(view: View, level: float | np.ndarray, alpha: np.ndarray, extent: np.ndarray | None = None) -> None:
    """Label the object's `extent`, by default `alpha`, as a reflection if brighter than the iris, else as a lash."""
    ratio = float(np.mean(level)) / max(view.measure_iris_level(), 1)
    bits = REFLECTION * (ratio > 1 / SIMILAR_LEVEL_RATIO) | LASH * (ratio < SIMILAR_LEVEL_RATIO)
    view.paint(level, alpha)
    extent = alpha if extent is None else extent
    # The lids and the pupil behind the object cannot be seen, so the label spans the whole limbus.
    view.label_occluder(bits | PAINTED, (extent > 0.35) & (view.labels & LIMBUS > 0), extent > 0.1)
