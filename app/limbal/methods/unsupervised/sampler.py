"""The crops that the method works on."""

import math

import cv2
import numpy as np

from limbal.imaging.sampling import ImagePyramid, Window
from limbal.imaging.source import SourceImage

# Channels that differ by no more than this many grey levels come from a grey sensor.
MAX_GREY_CHROMA = 6

_SQUARE_ROOT_LEVELS = np.rint(np.sqrt(255 * np.arange(256))).astype(np.uint8)


class ContentSampler:
    """Samples an image, without its padding, in colour if it has any."""

    def __init__(self, image: SourceImage) -> None:
        rows, columns = image.content_box
        self._offset = -columns.start, -rows.start
        content = image.pixels[rows, columns]
        self._pyramid = ImagePyramid(content if _has_colour(content) else image.grey[rows, columns])

    def sample(self, window: Window) -> np.ndarray:
        return self._pyramid.sample(window.translate(*self._offset))

    def sample_compressed(self, window: Window) -> np.ndarray:
        return _compress_levels(self.sample(window))


def _has_colour(pixels: np.ndarray) -> bool:
    if pixels.ndim == 2:
        return False
    stride = math.ceil(max(pixels.shape) / 64)
    channels = np.ascontiguousarray(pixels[::stride, ::stride].transpose(2, 0, 1))
    return bool(np.ptp(channels, axis=0).max() > MAX_GREY_CHROMA)


def _compress_levels(pixels: np.ndarray) -> np.ndarray:
    """A gamma of 0.5 on uint8 `pixels`, so that edges in a dark or shaded eye are not outweighed by the skin's."""
    return cv2.LUT(pixels, _SQUARE_ROOT_LEVELS)
