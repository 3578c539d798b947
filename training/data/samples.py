"""One training sample, whatever kind of label it came from."""

from dataclasses import dataclass, replace
from enum import IntEnum

import cv2
import numpy as np

from limbal.geometry import Circle
from limbal.imaging.sampling import CropSpec, Window

# A label pixel has one bit for each output plane, and a second set of bits that mark the plane as unknown there.
VISIBLE, PUPIL, LIMBUS, LASH, REFLECTION = (1 << bit for bit in range(5))
REGIONS, OCCLUDERS = VISIBLE | PUPIL | LIMBUS, LASH | REFLECTION
# Not an output plane: an occluder that an augmentation painted, whose label is therefore certain.
PAINTED = 1 << 5
UNKNOWN_SHIFT = 8
LABEL_CROP = CropSpec(288, 100.0)

# Coefficients of v(u), highest power first. Both are in limbus radii from the limbus centre, and v grows downwards.
Parabola = tuple[float, float, float]


def get_unknown_bits(bits: int) -> int:
    return bits << UNKNOWN_SHIFT


class EyeState(IntEnum):
    ABSENT = 0  # no eye: the circle only positions the view
    OPEN = 1
    CLOSED = 2
    COVERED = 3  # no iris; the closed-eye logit is not trained
    IGNORED = 4  # neither logit is trained


@dataclass(frozen=True)
class Eye:
    """`eyelids` are the upper and lower lid, or None if the label does not outline them."""

    limbus: Circle
    state: EyeState = EyeState.OPEN
    eyelids: tuple[Parabola, Parabola] | None = None


@dataclass(frozen=True)
class Sample:
    """An image and all its eyes. Views are positioned on the first.

    Attributes:
        image: (H, W) or (H, W, 3) uint8, grey or RGB.
        labels: (288, 288) uint16 label bits on `label_window`; None if the first eye has no mask.
        has_closed_labels: False if the image may show closed eyes that `eyes` does not list.
    """

    image: np.ndarray
    eyes: tuple[Eye, ...]
    labels: np.ndarray | None = None
    has_closed_labels: bool = True

    @property
    def limbus(self) -> Circle:
        return self.eyes[0].limbus

    @property
    def label_window(self) -> Window:
        return LABEL_CROP.build_window(self.limbus)

    def rescale(self, scale: float) -> Sample:
        """Shrink the image by `scale`. A `scale` above 1 changes nothing."""
        if scale >= 1 or scale * min(self.image.shape[:2]) < 2:
            return self
        image = cv2.resize(self.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return self._replace_image(image, -0.5 + 0.5 / scale, -0.5 + 0.5 / scale, scale)

    def crop(self, half_side: float) -> Sample:
        """Keep the square of `half_side` limbus radii about the first eye, as far as the image reaches."""
        (height, width), limbus = self.image.shape[:2], self.limbus
        margins = np.array([-1, 1]) * (half_side * limbus.r + 2)
        left, right = np.clip(limbus.x + margins, (0, 2), (width - 2, width)).astype(int).tolist()
        top, bottom = np.clip(limbus.y + margins, (0, 2), (height - 2, height)).astype(int).tolist()
        return self._replace_image(self.image[top:bottom, left:right].copy(), left, top, 1)

    def _replace_image(self, image: np.ndarray, x: float, y: float, scale: float) -> Sample:
        window = Window(x, y, 1 / scale, image.shape[1], image.shape[0])
        eyes = tuple(replace(eye, limbus=window.map_circle_from_image(eye.limbus)) for eye in self.eyes)
        return replace(self, image=image, eyes=eyes)


def create_negative(image: np.ndarray, circle: Circle | None = None, *, has_closed_labels: bool = True) -> Sample:
    """A sample that has no iris at `circle`, which defaults to the image's centre."""
    height, width = image.shape[:2]
    circle = circle or Circle(width / 2, height / 2, min(width, height) / 6)
    return Sample(image, (Eye(circle, EyeState.ABSENT),), has_closed_labels=has_closed_labels)
