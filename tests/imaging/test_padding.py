import cv2
import numpy as np
import pytest

from benchmarks.degradations import add_bars
from limbal.imaging.padding import find_content_box
from tests.support.eyes import SUBJECTS, load_eye


def get_bounds(grey):
    return [bound for extent in find_content_box(grey) for bound in (extent.start, extent.stop)]


@pytest.mark.parametrize("name", SUBJECTS)
def test_dark_or_saturated_content_is_not_padding(name):
    grey = load_eye(name).image
    vignette = np.outer(np.hanning(480), np.hanning(640))
    for changed in (grey // 12, grey // 30, (grey * vignette).astype(np.uint8), cv2.convertScaleAbs(grey, alpha=2.5)):
        assert get_bounds(changed) == [0, 480, 0, 640]


@pytest.mark.parametrize("divisor", [1, 12])
def test_bars_are_found_around_bright_and_dark_content(divisor):
    padded = add_bars(load_eye("grey").image // divisor)
    assert get_bounds(padded) == get_bounds(255 - padded) == [120, 600, 160, 800]


def test_compressed_bars_are_found_to_within_a_block():
    padded = np.pad(load_eye("grey").image, ((35, 61), (0, 0)), constant_values=16)
    decoded = cv2.imdecode(cv2.imencode(".jpg", padded, [cv2.IMWRITE_JPEG_QUALITY, 50])[1], cv2.IMREAD_GRAYSCALE)
    assert get_bounds(decoded) == pytest.approx([35, 515, 0, 640], abs=7)
