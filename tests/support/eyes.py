"""The committed synthetic eyes. An open one is 640x480, with its limbus at (320, 240) and a radius of 110."""

import json
from dataclasses import dataclass
from functools import cache

import numpy as np

from benchmarks.images import EYES_DIRECTORY, read_labelled_eye
from limbal import Ellipse

SUBJECTS = ["subject_1", "subject_3", "subject_5", "subject_9", "grey"]  # five different irises
CLOSED_EYES = ["closed", "closed_0", "closed_1", "closed_2", "closed_3"]


@dataclass(frozen=True)
class LabelledEye:
    """The masks are bits 0 to 4 of NAME.labels.png; `visible` is the iris and pupil between the eyelids."""

    image: np.ndarray
    pupil: Ellipse
    limbus: Ellipse
    visible: np.ndarray
    pupil_mask: np.ndarray
    lash: np.ndarray
    reflection: np.ndarray
    sclera: np.ndarray

    @property
    def ring(self) -> np.ndarray:
        return self.visible & ~self.pupil_mask

    @property
    def usable(self) -> np.ndarray:
        return self.ring & ~self.lash & ~self.reflection


@cache
def load_eye(name: str) -> LabelledEye:
    ellipses = json.loads((EYES_DIRECTORY / "ellipses.json").read_text())[name]
    image, masks = read_labelled_eye(name)
    return LabelledEye(image, Ellipse(*ellipses["pupil"]), Ellipse(*ellipses["limbus"]), *masks)
