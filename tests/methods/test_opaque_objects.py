import cv2
import numpy as np
import pytest

import limbal
from limbal.methods.unsupervised.opaque_objects import find_opaque_objects


@pytest.mark.parametrize("method", ["fast", "hybrid", "unsupervised"])
@pytest.mark.parametrize("level", [50, 225])
def test_a_noisy_opaque_object_is_excluded_from_the_mask(eye, method, level):
    image = cv2.convertScaleAbs(eye.image, alpha=150 / np.median(eye.image[eye.usable]))
    is_covered = cv2.circle(np.zeros_like(image), (280, 300), 20, 1, cv2.FILLED) > 0
    image[is_covered] = np.random.default_rng(0).normal(level, 3, is_covered.sum())
    assert limbal.segment(image, method).mask[is_covered].mean() < 0.1


def test_iris_texture_and_an_empty_region_have_no_outliers(eye):
    for is_iris in (eye.usable, np.zeros_like(eye.usable)):
        assert find_opaque_objects(eye.image, is_iris - np.float32(0.5), 110) == []
