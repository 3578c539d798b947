"""Constricted pupils that carry the glint of a flash, under a low upper eyelid."""

import cv2
import numpy as np
import pytest

import limbal
from limbal import Circle, NoIris
from limbal.methods.unsupervised.glints import find_central_glint, remove_glints
from limbal.methods.unsupervised.pupil import find_constricted_pupil
from training.unsupervised.evaluate import is_eye_located
from training.unsupervised.flash import render_flash_eye

LIMBUS, PUPIL, GLINT = Circle(66, 66, 54), Circle(69, 64, 11), Circle(70, 63, 6)
PUPIL_LEVEL = 40


@pytest.fixture
def crop():
    """The border of the pupillary zone has a larger grey-level step than the pupil's edge."""
    image = np.full((132, 132), 220, np.uint8)
    for circle, level in ((LIMBUS, 130), (Circle(67, 65, 23), 75), (PUPIL, PUPIL_LEVEL), (GLINT, 255)):
        cv2.circle(image, (circle.x, circle.y), circle.r, level, cv2.FILLED)
    return cv2.GaussianBlur(image, (0, 0), 0.8)


def test_a_saturated_glint_takes_the_level_of_the_pupil(crop):
    without_glints = remove_glints(crop, LIMBUS)
    glint, height = find_central_glint(crop, without_glints, LIMBUS)
    assert int(without_glints[GLINT.y, GLINT.x]) == pytest.approx(PUPIL_LEVEL, abs=8)
    assert glint.compute_centre_distance(GLINT) < 2
    assert height > 180


def test_the_pupillary_zone_is_not_taken_for_a_constricted_pupil(crop):
    pupil, _ = find_constricted_pupil(remove_glints(crop, LIMBUS), LIMBUS, GLINT)
    assert pupil.compute_max_distance(PUPIL) < 2


def test_rendered_flash_eyes_are_located():
    rng = np.random.default_rng(2)
    assert sum(is_eye_located(render_flash_eye(rng)) for _ in range(30)) >= 28


@pytest.mark.parametrize("seed", range(4))
def test_a_glint_on_a_closed_eyelid_gives_no_iris(seed):
    with pytest.raises(NoIris):
        limbal.segment(render_flash_eye(np.random.default_rng(seed), is_closed=True).image, "unsupervised")
