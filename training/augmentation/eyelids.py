"""A drooping upper lid, on a sample whose label outlines its lids."""

from dataclasses import replace

import cv2
import numpy as np

from limbal.geometry import Circle
from limbal.imaging.sampling import sample_points
from training.data.samples import LABEL_CROP, OCCLUDERS, VISIBLE, Sample, get_unknown_bits
from training.synthetic.fields import Rng

# In limbus radii: the least opening that remains, and the error of a lid's parabola.
MIN_OPENING, LID_TOLERANCE = 0.55, 0.04
# A lid whose apex is higher does not cut enough of the iris for its parabola to be exact.
MIN_APEX_LEVEL = -0.9


def lower_eyelid(rng: Rng, sample: Sample) -> Sample:
    """Move the upper lid down over a part of the pupil, which few labelled images show. Its label stays whole."""
    eye, limbus = sample.eyes[0], sample.limbus
    if eye.eyelids is None or sample.labels is None:
        return sample
    (a, b, c), lower = eye.eyelids
    shift = min(rng.uniform(-0.35, 0.12), lower[2] - MIN_OPENING) - c
    if c < MIN_APEX_LEVEL or a < 0 or shift < 0.1:
        return sample

    def compute_depth(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The distance below the moved lid."""
        u = u.clip(-1.2, 1.2)
        return v - ((a * u + b) * u + c + shift)

    height, width = sample.image.shape[:2]
    y, x = np.indices((height, width), np.float32, sparse=True)
    depth = compute_depth((x - limbus.x) / limbus.r, (y - limbus.y) / limbus.r)
    # The lid's margin moves as a whole, and the skin above it stretches.
    rows = y - limbus.r * shift * (1 + np.minimum(depth + 0.15, 0) / (shift + 1.5)).clip(0, 1)
    alpha = (0.8 - depth / LID_TOLERANCE).clip(0, 1)
    map_x, map_y = map(np.ascontiguousarray, np.broadcast_arrays(x, rows))
    moved = sample_points(sample.image, map_x, map_y)
    depth = compute_depth(*LABEL_CROP.build_window(Circle(0, 0, 1)).grid)
    labels = np.where(depth < 0, sample.labels & ~np.uint16(VISIBLE | OCCLUDERS), sample.labels)
    labels |= (depth < LID_TOLERANCE) * np.uint16(get_unknown_bits(OCCLUDERS))
    labels |= (abs(depth) < LID_TOLERANCE) * np.uint16(get_unknown_bits(VISIBLE))
    eyes = (replace(eye, eyelids=((a, b, c + shift), lower)), *sample.eyes[1:])
    return replace(sample, image=cv2.blendLinear(moved, sample.image, alpha, 1 - alpha), eyes=eyes, labels=labels)
