"""Whether an eye is upright, from a small network on a wide, coarse crop about its iris."""

import numpy as np

from limbal.geometry import Circle
from limbal.imaging.source import SourceImage
from limbal.inference.preprocessing import ORIENTATION_CROP
from limbal.inference.session import ModelSession

# An eye is upright above this probability, rotated below its complement, and in doubt between them.
MIN_UPRIGHT_PROBABILITY = 0.9


def predict_orientation_logits(model: ModelSession, image: SourceImage, limbus: Circle) -> np.ndarray:
    """(4,) logits of 0 to 3 clockwise quarter turns. Those of one face's two eyes can be added."""
    return model.predict(image.sample_grey(ORIENTATION_CROP.build_window(limbus)))[0]


def decide_orientation_degrees(logits: np.ndarray) -> int | None:
    upright_probability = 1 / np.exp(logits.astype(float) - logits[0]).sum()
    if 1 - MIN_UPRIGHT_PROBABILITY < upright_probability < MIN_UPRIGHT_PROBABILITY:
        return None
    return 90 * int(logits.argmax())
