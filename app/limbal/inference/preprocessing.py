"""The networks' input geometry and normalization, shared by training and inference."""

import cv2
import numpy as np

from limbal.imaging.sampling import CropSpec

# The detection model's input sizes. The coarse one costs a quarter as much, and is enough for a close-up.
COARSE_SIZE, DETECTOR_SIZE = 64, 128
DETECTOR_STRIDE, DETECTOR_SIZE_MULTIPLE = 8, 32
# The radius, in input pixels, at which the log-radius output is 0; also the unit of the offset outputs.
ANCHOR_RADIUS = 16.0
# In grey levels. Keeps the noise of a blank crop from being amplified into texture.
DEVIATION_FLOOR = 3.0
# In standard deviations of the grey crop.
MAX_CHROMA = 3.0

# Wide enough for the eye's corners and the fold of its upper lid.
ORIENTATION_CROP = CropSpec(64, 11.0)


def standardize_inputs(crop: np.ndarray, chroma: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """A network's inputs by name, as float32 batches of one: zero-mean, in standard deviations of `crop`.

    Args:
        crop: (H, W) uint8.
        chroma: (2, h, w) float32 grey levels.
    """
    mean, deviation = cv2.meanStdDev(crop)
    scale = 1 / (deviation.item() + DEVIATION_FLOOR)
    image = crop.astype(np.float32)
    image -= mean.item()
    image *= scale
    if chroma is None:
        return {"image": image[None, None]}
    chroma = chroma.copy()
    for plane in chroma:
        plane -= cv2.mean(plane)[0]
    chroma *= scale
    return {"image": image[None, None], "chroma": np.minimum(np.maximum(chroma, -MAX_CHROMA), MAX_CHROMA)[None]}
