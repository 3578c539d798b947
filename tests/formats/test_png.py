import io

import numpy as np
import pytest
from PIL import Image

from limbal.formats.images.png import encode_png


@pytest.mark.parametrize("shape", [(1, 1), (33, 7), (20, 30, 3), (1500, 1501)])
@pytest.mark.parametrize("use_up_filter", [False, True])
def test_encoded_png_round_trips(shape, use_up_filter):
    pixels = np.random.default_rng(1).integers(0, 256, shape, np.uint8)
    assert np.array_equal(Image.open(io.BytesIO(encode_png(pixels, use_up_filter=use_up_filter))), pixels)
