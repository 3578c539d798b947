import numpy as np
import pytest

from training.synthetic.negatives import render_negative


@pytest.mark.parametrize("seed", range(20))
def test_negative_is_a_deterministic_grey_image(seed):
    (image, circle), (repeated, _) = (render_negative(np.random.default_rng(seed)) for _ in range(2))
    assert (image.dtype, image.shape) == (np.uint8, (320, 320))
    assert np.array_equal(image, repeated)
    assert circle.r < min(circle.x, circle.y)
