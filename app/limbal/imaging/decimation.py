"""The iris at a bounded resolution, for the focus measure and the encoder."""

import math

import cv2
import numpy as np

from limbal.imaging.sampling import Window, warp_affine
from limbal.imaging.source import SourceImage
from limbal.results import IrisInstance, Layer

MAX_DECIMATED_RADIUS = 72  # pixels


def decimate_iris(source: SourceImage, iris: IrisInstance) -> tuple[Window, np.ndarray, np.ndarray]:
    """Crop the visible iris from a pyramid level, on that level's own grid: interpolation would correlate the noise.

    Returns:
        The window, its uint8 grey levels, and its uint8 mask, which is 255 on usable texture.
    """
    factor = 2 ** max(math.ceil(math.log2(iris.limbus.r / MAX_DECIMATED_RADIUS)), 0)
    (y, height), (x, width) = (
        (extent.start - (extent.start - content.start) % factor + (factor - 1) / 2, size // factor + 1)
        for extent, content, size in zip(iris.box, source.content_box, iris.label_map.shape, strict=True)
    )
    window = Window(x, y, factor, width, height)
    label_matrix = window.translate(-iris.box[1].start, -iris.box[0].start).matrix
    labels = warp_affine(iris.label_map, label_matrix, width, height, cv2.INTER_NEAREST, fill=0)
    return window, source.sample_grey(window), cv2.inRange(labels, Layer.USABLE.value, Layer.USABLE.value)
