"""A sample and its labels, resampled to the grid that a network sees."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from limbal.geometry import Circle
from limbal.imaging.colour import compute_red_weighted_grey, convert_to_grey
from limbal.imaging.sampling import ImagePyramid, warp_affine
from training.data.samples import OCCLUDERS, PUPIL, REGIONS, VISIBLE, Eye, Sample, get_unknown_bits
from training.synthetic.fields import Rng, Shape, blur_image, sample_bernoulli

# Half of the views are barely augmented, which keeps the finest cues to each boundary in the training data.
WEAK_STRENGTH, WEAK_FRACTION = 0.05, 0.5
# In grey levels. Strong augmentation would erase the iris of a view with less contrast.
MIN_CONTRAST = 14


@dataclass
class View:
    """An image that augmentations change in place.

    Attributes:
        image: (H, W) float32 grey levels.
        labels: (H, W) uint16 label bits of the first eye.
        to_view: (3, 3) map from iris coordinates (u, v) to pixels. See `Parabola`.
        colours: (H / 4, W / 4, 3) uint8 RGB before any augmentation, or None for a grey sample.
    """

    image: np.ndarray
    labels: np.ndarray
    eyes: list[Eye]
    to_view: np.ndarray
    colours: np.ndarray | None

    @property
    def limbus(self) -> Circle:
        return self.eyes[0].limbus

    def get_region(self, bits: int, sigma: float = 0.0) -> np.ndarray:
        """Return the float32 mask of the pixels that have all `bits`, blurred by `sigma` limbus radii."""
        return blur_image(((self.labels & bits) == bits).astype(np.float32), sigma * self.limbus.r)

    def compute_offsets(self, centre: Circle) -> tuple[np.ndarray, np.ndarray]:
        """Return a row of dx and a column of dy from `centre`, in pixels."""
        y, x = (np.arange(count, dtype=np.float32) for count in self.image.shape)
        return x[None] - np.float32(centre.x), y[:, None] - np.float32(centre.y)

    def compute_iris_coordinates(self) -> tuple[np.ndarray, np.ndarray]:
        x, y = self.compute_offsets(Circle(0, 0, 0))
        u, v = (a * x + (b * y + c) for a, b, c in np.linalg.inv(self.to_view)[:2].tolist())
        return u, v

    def measure_iris_level(self) -> float:
        ring = (self.labels[::3, ::3] & (VISIBLE | PUPIL)) == VISIBLE
        return float(self.image[::3, ::3][ring].mean() if ring.any() else self.image[::3, ::3].mean())

    def limit_strength(self, strength: float) -> float:
        return WEAK_STRENGTH if self.image[::4, ::4].std() < MIN_CONTRAST else strength

    def blend(self, level: float | np.ndarray, alpha: np.ndarray) -> None:
        self.image += (level - self.image) * alpha

    def paint(self, level: float | np.ndarray, alpha: np.ndarray) -> None:
        """Blend in a colourless layer."""
        self.blend(level, alpha)
        if self.colours is not None:
            weight = cv2.resize(alpha, self.colours.shape[1::-1])
            grey = cv2.cvtColor(convert_to_grey(self.colours), cv2.COLOR_GRAY2RGB)
            self.colours = cv2.blendLinear(grey, self.colours, weight, 1 - weight)

    def label_occluder(self, bits: int, is_certain: np.ndarray, is_possible: np.ndarray) -> None:
        """Set the occluder `bits` where `is_certain`. The rest of `is_possible` becomes unknown in both planes."""
        self.labels |= is_possible * np.uint16(get_unknown_bits(OCCLUDERS))
        self.labels[is_certain] = self.labels[is_certain] & ~np.uint16(get_unknown_bits(bits) | OCCLUDERS) | bits


def sample_strength(rng: Rng) -> float:
    """Return the factor on the probability of each optional augmentation."""
    return WEAK_STRENGTH if sample_bernoulli(rng, WEAK_FRACTION) else 1.0


def sample_orientation(rng: Rng, strength: float) -> np.ndarray:
    """Return a (2, 2) roll, stretch and mirror with a determinant of 1 or -1."""
    roll = rng.normal(0, 0.38 if sample_bernoulli(rng, 0.1 + 0.3 * strength) else 0.07)
    roll += rng.integers(1, 4) * np.pi / 2 * sample_bernoulli(rng, 0.07)
    stretch = np.exp(rng.normal(0, 0.12 if sample_bernoulli(rng, 0.25 * strength) else 0.012))
    axis = build_rotation(rng.normal(0, 0.6))
    return build_rotation(roll) @ axis @ np.diag([stretch, 1 / stretch]) @ axis.T @ np.diag([rng.choice([-1, 1]), 1])


def build_rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def create_view(rng: Rng, sample: Sample, target: Circle, orientation: np.ndarray, shape: Shape) -> View:
    """Resample `sample` so that its first limbus lies at `target`, in the pixels of a view of this `shape`."""
    (height, width), limbus = shape, sample.limbus
    to_view = np.eye(3)
    to_view[:2, :2], to_view[:2, 2] = orientation * target.r, (target.x, target.y)
    to_sample = np.array([[limbus.r, 0, limbus.x], [0, limbus.r, limbus.y], [0, 0, 1]]) @ np.linalg.inv(to_view)
    fill = (0, 0, 128, 255, rng.uniform(0, 255))[rng.integers(5)] if sample_bernoulli(rng, 0.3) else None
    pixels = ImagePyramid(sample.image).warp_affine(to_sample[:2], width, height, fill)
    colours = cv2.resize(pixels, None, fx=0.25, fy=0.25) if pixels.ndim == 3 else None
    # The fast method passes luminance, and the hybrid method intensity.
    image = (convert_to_grey if sample_bernoulli(rng, 0.75) else compute_red_weighted_grey)(pixels).astype(np.float32)
    if sample.labels is None:
        labels = np.full(shape, get_unknown_bits(REGIONS | OCCLUDERS), np.uint16)
    else:
        to_labels = np.linalg.inv(np.vstack([sample.label_window.matrix, (0, 0, 1)])) @ to_sample
        labels = warp_affine(
            sample.labels, to_labels[:2], width, height, cv2.INTER_NEAREST, get_unknown_bits(OCCLUDERS)
        )

    def transform_eye(eye: Eye) -> Eye:
        x, y, _ = np.linalg.solve(to_sample, (eye.limbus.x, eye.limbus.y, 1)).tolist()
        return replace(eye, limbus=Circle(x, y, eye.limbus.r * target.r / limbus.r))

    return View(image, labels, [transform_eye(eye) for eye in sample.eyes], to_view, colours)
