import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limbal import Circle, Ellipse, Eyelids
from limbal.imaging.eyelids import LOWER, UPPER, build_eyelid, compute_aperture_mask, fit_eyelids
from limbal.imaging.fitting import (
    compute_elliptical_radius,
    extract_boundary_points,
    fit_ellipse,
    fit_moment_ellipse,
    solve_three_equations,
)
from limbal.imaging.masks import compose_label_map, compute_circle_distance_map, keep_largest_component, snap_to_ellipse
from limbal.imaging.polar import trace_pupil_contour
from limbal.imaging.sampling import ImagePyramid, Window

GRID = Window(0, 0, 1, 200, 200)
ellipses = st.builds(
    Ellipse, st.floats(80, 120), st.floats(80, 120), st.floats(50, 70), st.floats(30, 45), st.floats(-80, 80)
)


@given(ellipses)
def test_both_fits_recover_an_ellipse(ellipse):
    region = compute_elliptical_radius(ellipse, *GRID.grid) <= 1
    for fitted in (fit_moment_ellipse(region.astype(np.float32)), fit_ellipse(extract_boundary_points(region))):
        assert fitted.circle.compute_max_distance(ellipse.circle) < 0.4
        assert (fitted.major, fitted.angle) == pytest.approx((ellipse.major, ellipse.angle), abs=2.5)


@given(st.floats(20, 300))
def test_a_window_samples_where_it_says_at_any_scale(side):
    y, x = np.indices((501, 503), np.float32)
    window = Window.from_centre(250.3, 240.7, side, 32)
    dx, dy = window.grid
    assert np.allclose(ImagePyramid(x + 2 * y).sample(window), dx + 2 * dy, atol=0.1)


def test_layers_land_on_the_images_own_pixels():
    circle, window = Circle(400.3, 290.6, 250), Window.from_centre(390, 300, 640, 96)
    box, label_map = compose_label_map((600, 800), (compute_circle_distance_map(circle, window), window), [])
    fitted = fit_moment_ellipse(label_map.astype(np.float32)).circle
    assert Circle(fitted.x + box[1].start, fitted.y + box[0].start, fitted.r).compute_max_distance(circle) < 0.1


def test_only_the_largest_component_is_kept():
    large, small = (compute_circle_distance_map(circle, GRID) for circle in (Circle(60, 60, 40), Circle(160, 160, 9)))
    assert np.array_equal(keep_largest_component(np.maximum(large, small))[0] > 0, large > 0)


@pytest.mark.parametrize("side", [UPPER, LOWER])
@pytest.mark.parametrize("slope", [-0.2, 0, 0.2])
def test_the_cut_meets_the_line_on_the_limbus_nearer_the_pupil(side, slope):
    lid = build_eyelid(np.array([0, slope, -side * 0.6]), Circle(100, 100, 50), side)
    x = np.linspace(50, 150, 10_001)
    y = np.interp(x, *np.array(lid.line).T)
    chord = y[np.hypot(x - 100, y - 100) <= 50]
    assert lid.cut_y == pytest.approx(chord.max() if side == UPPER else chord.min(), abs=0.01)


def test_a_lid_is_fitted_only_where_it_cuts_the_iris():
    limbus, (x, y) = Circle(100, 100, 70), GRID.grid
    limbus_map = compute_circle_distance_map(limbus, GRID)
    lids = fit_eyelids(
        np.minimum(limbus_map, y - (60 + 0.1 * (x - 100) + 0.003 * (x - 100) ** 2)), limbus_map, GRID, limbus
    )
    x, y = np.array(lids.upper.curve).T
    assert y == pytest.approx(60 + 0.1 * (x - 100) + 0.003 * (x - 100) ** 2, abs=0.5)
    assert lids.lower is None


def test_the_outline_follows_the_pupil_and_not_its_fit():
    x, y = Window(-100, -100, 1, 200, 200).grid
    image = (100 + 70 * np.tanh(np.hypot(x, y) - 40 - 3 * np.cos(3 * np.arctan2(y, x)))).astype(np.uint8)
    dx, dy = (trace_pupil_contour(image, Ellipse(100, 100, 40, 40, 0), Eyelids()) - 100).T
    assert np.hypot(dx, dy) == pytest.approx(40 + 3 * np.cos(3 * np.arctan2(dy, dx)), abs=0.7)


def test_a_ripple_snaps_to_the_ellipse_and_a_keyhole_does_not():
    circle = Circle(100, 100, 30)
    exact = compute_circle_distance_map(circle, GRID)
    rippled = exact + 0.6 * GRID.scale * np.sin(GRID.grid[0] / 3)
    keyhole = np.maximum(exact, compute_circle_distance_map(Circle(100, 130, 6), GRID))
    snapped, kept = (snap_to_ellipse(logits, Ellipse.from_circle(circle), GRID) for logits in (rippled, keyhole))
    assert np.mean((snapped > 0) != (exact > 0)) < 0.1 * np.mean((rippled > 0) != (exact > 0))
    assert kept is keyhole


def test_three_equations_are_solved_as_lapack_solves_them():
    rows = np.random.default_rng(0).normal(size=(3, 4))
    assert solve_three_equations(rows.tolist()) == pytest.approx(np.linalg.solve(rows[:, :3], rows[:, 3]))
    assert solve_three_equations([(1, 2, 3, 4), (2, 4, 6, 8), (0, 1, 0, 1)]) == (0, 0, 0)


def test_the_aperture_follows_the_points_of_both_curves():
    limbus, (x, y) = Circle(100.3, 99.6, 70), GRID.grid
    eyelids = Eyelids(build_eyelid((0.3, 0.1, -0.6), limbus, UPPER), build_eyelid((-0.2, 0.05, 0.8), limbus, LOWER))
    top, bottom = (np.interp(x, *np.transpose(eyelid.curve)) for eyelid in (eyelids.upper, eyelids.lower))
    distances = np.minimum(y - top, bottom - y)
    assert np.array_equal(
        compute_aperture_mask(eyelids, x, y)[abs(distances) > 0.05], distances[abs(distances) > 0.05] > 0
    )
