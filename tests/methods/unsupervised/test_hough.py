import numpy as np
import pytest

from limbal import Circle
from limbal.methods.unsupervised.hough import (
    CircleGrid,
    compute_circle_accumulator,
    compute_limbus_accumulator,
    detect_canny_edges,
    find_hough_parabola,
    find_peak_circle,
)

GRID = CircleGrid(np.arange(10, 35.0), range(35, 65), range(35, 65))
DISC = Circle(48.3, 52.6, 21.4)


def draw_dark_disc():
    y, x = np.indices((100, 100), np.float32)
    return 100 + 50 * np.tanh(np.hypot(x - DISC.x, y - DISC.y) - DISC.r)


def test_circular_transform_finds_a_dark_disc_and_no_bright_disc():
    circle, votes = find_peak_circle(compute_circle_accumulator(detect_canny_edges(draw_dark_disc(), 1, 2), GRID), GRID)
    assert circle.compute_max_distance(DISC) < 0.6
    assert votes > 0.6
    assert compute_circle_accumulator(detect_canny_edges(200 - draw_dark_disc(), 1, 2), GRID).max() < 0.05


def test_only_vertical_edges_on_both_sides_vote_for_the_limbus():
    edges = detect_canny_edges(draw_dark_disc(), 1, 2)
    assert compute_limbus_accumulator(edges, GRID).max() > 0.6
    assert compute_limbus_accumulator(edges.select(abs(np.sin(edges.angle)) > 0.9), GRID).max() < 0.01
    assert compute_limbus_accumulator(edges.select(edges.x > DISC.x), GRID).max() < 0.2


def test_parabolic_transform_recovers_the_coefficients():
    v, u = (np.indices((160, 160)) - 80) / 60
    weights = np.exp(-((60 * (v - (0.2 * u**2 - 0.1 * u - 0.7))) ** 2) / 4).astype(np.float32)
    curvatures, slopes = np.linspace(0, 0.4, 9), np.linspace(-0.3, 0.3, 13)
    coefficients, _ = find_hough_parabola(weights, Circle(80, 80, 60), curvatures, slopes, (-1.2, 0))
    assert coefficients == pytest.approx([0.2, -0.1, -0.7], abs=0.02)
