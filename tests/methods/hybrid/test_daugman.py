import numpy as np
import pytest

from limbal import Circle
from limbal.methods.hybrid import daugman


def draw_circles(pupil, limbus):
    y, x = np.indices((256, 256))
    steps = [np.tanh(np.hypot(x - circle.x, y - circle.y) - circle.r) for circle in (pupil, limbus)]
    return (110 + 50 * steps[0] + 25 * steps[1]).astype(np.uint8)


@pytest.mark.parametrize(
    ("pupil", "limbus"),
    [
        (Circle(130.4, 125.7, 37.3), Circle(127.2, 128.5, 104.6)),
        (Circle(104.6, 140.2, 13.4), Circle(118.3, 133.1, 92.2)),
        (Circle(133.1, 122.8, 76.5), Circle(131.7, 125.4, 116.3)),
    ],
)
def test_operator_finds_both_circles_to_sub_pixel_accuracy_across_its_range(pupil, limbus):
    image = draw_circles(pupil, limbus)
    actual_pupil = daugman.locate_pupil(image)
    actual_limbus = daugman.locate_limbus(
        image, actual_pupil, ((len(image) - 1) / 2,) * 2, daugman.compute_side_arcs(image, actual_pupil)
    )
    assert actual_pupil.compute_max_distance(pupil) < 1
    assert actual_limbus.compute_max_distance(limbus) < 2.5


def test_side_arcs_divide_90_degrees_by_quadrant_intensity():
    image = np.kron([[20, 40], [60, 80]], np.ones((50, 50))).astype(np.uint8)
    angles = np.degrees(daugman.compute_side_arcs(image, Circle(50, 50, 10)))
    right, left = angles[angles < 90], angles[angles > 90]
    assert (right.min(), right.max(), left.min(), left.max()) == pytest.approx((-18, 36, 180 - 27, 180 + 9))


def test_polar_canny_follows_an_oval_pupil():
    y, x = np.indices((256, 256)) - 128
    image = (100 + 70 * np.tanh(np.hypot(x, y) - 40 - 3 * np.cos(2 * np.arctan2(y, x)))).astype(np.uint8)
    radii = daugman.refine_pupil_boundary(image, Circle(128, 128, 40))
    assert radii == pytest.approx(40 + 3 * np.cos(4 * np.pi * np.arange(len(radii)) / len(radii)), abs=0.8)
