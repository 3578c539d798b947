"""Occluders for real and synthetic eyes. Each function returns float32 coverage (height, width), from 0 to 1."""

from collections.abc import Callable

import cv2
import numpy as np

from limbal.geometry import Circle
from training.synthetic.fields import Rng, Shape, blur_image, sample_log_uniform

# Maps positions along a lid, from -1 to 1, to (x, y) points.
LidEdge = Callable[[np.ndarray], np.ndarray]

FRACTION_BITS = 4


def trace_curves(roots: np.ndarray, angle: np.ndarray, curl: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Arcs (count, 10, 2) that leave `roots` (count, 2) near `angle` and rotate by `curl`, both in radians."""
    direction = angle[:, None] + curl[:, None] * np.linspace(-0.3, 0.7, 10)
    steps = np.stack([np.cos(direction), np.sin(direction)], 2) * length[:, None, None] / 9
    return roots[:, None] + steps.cumsum(1) - steps[:, :1]


def draw_strands(shape: Shape, curves: np.ndarray, width: float) -> np.ndarray:
    """`curves` (count, 10, 2), in pixels, that taper from `width` pixels at the root."""
    zoom = 2
    canvas = np.zeros((shape[0] * zoom, shape[1] * zoom), np.uint8)
    points = np.round(((curves + 0.5) * zoom - 0.5) * 2**FRACTION_BITS).astype(np.int32)
    for start, taper, opacity in ((6, 0.35, 170), (3, 0.7, 230), (0, 1.0, 255)):
        segments = list(np.ascontiguousarray(points[:, start : start + 4]))
        thickness = width * zoom * taper
        # A strand thinner than a canvas pixel covers only part of it.
        value = opacity * min(thickness + 0.3, 1)
        cv2.polylines(canvas, segments, False, value, max(round(thickness), 1), cv2.LINE_8, FRACTION_BITS)
    return cv2.resize(canvas, shape[::-1], interpolation=cv2.INTER_AREA) * np.float32(1 / 255)


def trace_lashes(rng: Rng, edge: LidEdge, radius: float, heading: float, count: int, length: float) -> np.ndarray:
    """Curves (count, 10, 2) that leave `edge` towards `heading` (radians), about `length` times `radius` long."""
    position = rng.uniform(-1, 1, count)
    cluster_count = max(count // int(rng.integers(1, 5)), 1)
    cluster_position = (position + 1) / 2 * cluster_count
    cluster = cluster_position.astype(int)
    # Lashes diverge from the middle of the lid, and those of one cluster converge at their tips.
    sign = np.sign(np.sin(heading))
    divergence = -sign * rng.uniform(0.1, 1.0) * (position - rng.uniform(-0.6, 0.6))
    convergence = sign * (cluster_position - cluster - 0.5) * min(6 / cluster_count / length, 0.7)
    jitter = rng.normal(0, 0.15) + rng.normal(0, 0.17, cluster_count)[cluster] + rng.normal(0, 0.08, count)
    curl = rng.normal(0, 0.35) + divergence * rng.uniform(0, 1) + rng.normal(0, 0.3, count)
    roots = edge(position) + rng.normal(0, 0.02 * radius, (count, 2))
    angle = heading + divergence + convergence + jitter
    return trace_curves(roots, angle, curl, radius * length * rng.uniform(0.4, 1.2, count))


def draw_lashes(
    rng: Rng, shape: Shape, edge: LidEdge, radius: float, heading: float, count: int, length: float
) -> np.ndarray:
    """A row of lashes as `trace_lashes` defines it, for an iris of `radius` pixels."""
    curves = trace_lashes(rng, edge, radius, heading, count, length)
    return draw_strands(shape, curves, radius * sample_log_uniform(rng, 0.008, 0.032))


def draw_stray_hair(rng: Rng, shape: Shape, limbus: Circle) -> np.ndarray:
    """Scalp hair that crosses the eye."""
    centre = rng.uniform(-1.5, 1.5)

    def locate_roots(position: np.ndarray) -> np.ndarray:
        x = limbus.x + limbus.r * (centre + position)
        return np.stack([x, np.full_like(x, limbus.y - 2.2 * limbus.r)], 1)

    return draw_lashes(rng, shape, locate_roots, limbus.r, np.pi / 2, int(rng.integers(1, 14)), 3.5)


def draw_reflections(rng: Rng, shape: Shape, limbus: Circle) -> np.ndarray:
    """Specular reflections on a cornea or a lens: lamps, a ring of LEDs, a window or glare."""
    canvas = np.zeros(shape, np.uint8)
    radius = limbus.r
    kind = rng.choice(["lamps", "ring", "window", "glare"], p=[0.62, 0.14, 0.17, 0.07])
    centre = np.array([limbus.x, limbus.y]) + rng.normal(0, rng.choice([0.15, 0.4]) * radius, 2)
    if kind == "ring":
        return draw_led_ring(rng, shape, Circle(centre[0].item(), centre[1].item(), rng.uniform(0.12, 0.3) * radius))
    if kind == "window":
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * rng.uniform(0.05, 0.28, 2) * radius
        polygon = (centre + corners * rng.uniform(0.7, 1.2, (4, 2))).astype(np.int32)
        cv2.fillConvexPoly(canvas, polygon, 255, cv2.LINE_AA)
        for offset in rng.normal(0, 0.07 * radius, (int(rng.integers(0, 3)), 2)):
            direction = corners[1] - corners[rng.choice([0, 2])]
            start, end = (np.round(centre + offset + sign * direction).astype(int).tolist() for sign in (-1, 1))
            cv2.line(canvas, start, end, 40, max(round(0.03 * radius), 1), cv2.LINE_AA)
    else:
        spots: np.ndarray = centre + rng.normal(0, 0.2 * radius, (int(rng.choice([1, 1, 2, 2, 3])), 2))
        size = sample_log_uniform(rng, 0.025, 0.13) if kind == "lamps" else rng.uniform(0.12, 0.3)
        for spot in spots.tolist():
            axes = (rng.uniform(0.7, 1.3, 2) * (2 * size * radius)).tolist()
            cv2.ellipse(canvas, (spot, axes, rng.uniform(0, 180)), 255, -1, cv2.LINE_AA)
    sigma = radius * sample_log_uniform(rng, 0.004, 0.05 if kind == "glare" else 0.02)
    return blur_image(canvas * np.float32(1 / 255), sigma)


def draw_led_ring(rng: Rng, shape: Shape, ring: Circle) -> np.ndarray:
    """The reflections of LEDs that are evenly spaced on `ring`."""
    canvas = np.zeros(shape, np.uint8)
    angles = np.linspace(0, 2 * np.pi, int(rng.integers(6, 13)), endpoint=False) + rng.random()
    diameter = ring.r * (angles[1] - angles[0]) * rng.uniform(0.35, 0.7)
    for angle in angles.tolist():
        centre = ring.x + ring.r * np.cos(angle), ring.y + ring.r * np.sin(angle)
        axes = (rng.uniform(0.8, 1.2, 2) * diameter).tolist()
        cv2.ellipse(canvas, (centre, axes, 0), 255, -1, cv2.LINE_AA)
    return blur_image(canvas * np.float32(1 / 255), ring.r * sample_log_uniform(rng, 0.02, 0.08))


def draw_spectacle_frame(rng: Rng, shape: Shape, limbus: Circle) -> np.ndarray:
    """An elliptical frame that passes near the iris."""
    canvas = np.zeros(shape, np.uint8)
    centre = np.array([limbus.x, limbus.y]) + rng.normal(0, 0.5 * limbus.r, 2)
    axes = limbus.r * np.array([rng.uniform(7, 11), rng.uniform(3.6, 7)])
    thickness = max(round(limbus.r * rng.uniform(0.08, 0.45)), 1)
    cv2.ellipse(canvas, (tuple(centre), tuple(axes), rng.normal(0, 8)), 255, thickness)
    return blur_image(canvas * np.float32(1 / 255), 0.02 * limbus.r)
