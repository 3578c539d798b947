"""The decoded image, as the methods and the quality measures sample it."""

import numpy as np

from limbal.geometry import Circle
from limbal.imaging.colour import compute_chroma, convert_to_grey
from limbal.imaging.padding import find_content_box
from limbal.imaging.sampling import ImagePyramid, Window, warp_affine


class SourceImage:
    """Sampling treats padding as outside the image.

    Attributes:
        pixels: (H, W) grey or (H, W, 3) RGB, uint8.
        grey: its (H, W) luma.
        content_box: the rows and columns that are not padding.
        expected_limbus: where a cropped record's geometry puts the iris.
        quarter_turns: clockwise, by which its eyes are known to be rotated. Networks then see them upright.
    """

    def __init__(self, pixels: np.ndarray, expected_limbus: Circle | None = None, quarter_turns: int = 0) -> None:
        self.pixels, self.grey, self.expected_limbus = pixels, convert_to_grey(pixels), expected_limbus
        self.quarter_turns = quarter_turns
        self.content_box = find_content_box(self.grey)
        self._pyramid = ImagePyramid(self.grey[self.content_box])

    def sample_grey(self, window: Window) -> np.ndarray:
        """(height, width) uint8, anti-aliased."""
        return self._pyramid.sample(self._map_to_content(window))

    def sample_chroma(self, window: Window) -> np.ndarray | None:
        """(2, height, width) float32, or None for a grey image."""
        if self.pixels.ndim == 2:
            return None
        # Chroma has little high-frequency content, so it needs no pyramid.
        matrix = self._map_to_content(window).matrix
        return compute_chroma(warp_affine(self.pixels[self.content_box], matrix, window.width, window.height))

    def _map_to_content(self, window: Window) -> Window:
        rows, columns = self.content_box
        return window.translate(-columns.start, -rows.start)
