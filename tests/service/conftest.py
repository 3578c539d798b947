import numpy as np
import pytest

from benchmarks.images import encode_image
from tests.support.eyes import load_eye


@pytest.fixture(scope="session")
def two_eye_png():
    return encode_image(np.hstack([load_eye("subject_1").image, load_eye("subject_3").image]), compress_level=1)
