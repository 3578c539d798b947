"""Open eyes changed or framed so that they show no iris."""

from dataclasses import replace

import cv2
import numpy as np

from limbal.geometry import Circle
from limbal.imaging.fitting import fit_moment_ellipse
from training.data.samples import PUPIL, Eye, EyeState, Sample, create_negative
from training.synthetic.fields import Rng, blur_image

# In pixels: `erase_iris` computes its smooth fill at this limbus radius.
FILL_RADIUS = 24
# A wider pupil, framed as an iris, is within the error of a true detection.
MAX_FRAMED_DILATION = 0.5


def erase_iris(rng: Rng, sample: Sample) -> Sample:
    """Fill the iris of a grey sample from its surroundings, as if the eye were rolled up."""
    limbus, eyelids = sample.limbus, sample.eyes[0].eyelids
    assert eyelids is not None
    small = sample.rescale(FILL_RADIUS / limbus.r)
    y, x = np.indices(small.image.shape, np.float32)
    u, v = (x - small.limbus.x) / small.limbus.r, (y - small.limbus.y) / small.limbus.r
    margin = rng.uniform(0.05, 0.2)
    is_between_lids = (v > np.polyval(eyelids[0], u) - margin) & (v < np.polyval(eyelids[1], u) + margin)
    kept: np.ndarray = np.asarray(~is_between_lids | (np.hypot(u, v) >= rng.uniform(1.15, 1.3)), np.float32)
    sigma = small.limbus.r * rng.uniform(0.17, 0.25)
    fill = (blur_image(small.image * kept, sigma) / (blur_image(kept, sigma) + 1e-20)).astype(np.uint8)
    fill, kept = (cv2.resize(plane, sample.image.shape[::-1]) for plane in (fill, kept))
    return Sample(cv2.blendLinear(sample.image, fill, kept, 1 - kept), (Eye(limbus, EyeState.COVERED),))


def frame_pupil(rng: Rng, sample: Sample) -> Sample | None:
    """Position the view on the pupil of a grey sample. With its glints, a pupil resembles a dark iris."""
    if sample.image.ndim == 3 or sample.labels is None:
        return None
    if not (ellipse := fit_moment_ellipse((sample.labels & PUPIL > 0).astype(np.float32))):
        return None
    pupil = sample.label_window.map_circle_to_image(ellipse.circle)
    if pupil.r > MAX_FRAMED_DILATION * sample.limbus.r:
        return None
    return create_negative(sample.image, replace(pupil, r=pupil.r * rng.uniform(0.9, 1.1)))


def close_eyelids(rng: Rng, sample: Sample, index: int = 0) -> Sample:
    """Warp the lids of `sample.eyes[index]` until they meet. An eye without outlined lids stays open."""
    eye = sample.eyes[index]
    if eye.eyelids is None:
        return sample
    limbus, (height, width) = eye.limbus, sample.image.shape[:2]
    left, right = max(int(limbus.x - 4.5 * limbus.r), 0), min(int(limbus.x + 4.5 * limbus.r), width)
    y, x = np.indices((height, right - left), np.float32)
    u = (x[0] + np.float32(left - limbus.x)) / np.float32(limbus.r)
    bend = np.float32(rng.uniform(0.07, 0.12)) * u * u
    (*_, upper_level), (*_, lower_level) = eye.eyelids
    lower = np.float32(limbus.y) + np.float32(limbus.r) * (lower_level + 0.06 - 0.7 * bend)
    upper = np.minimum(np.float32(limbus.y) + np.float32(limbus.r) * (upper_level - 0.06 + bend), lower)
    seam = lower + (upper - lower) * np.float32(rng.uniform(0, 0.4))
    # Each lid's displacement decays with the distance from the seam.
    displacement = np.where(y < seam, upper - seam, lower - seam)
    decay_length = np.float32(limbus.r * rng.uniform(0.7, 2.5)) + abs(displacement)
    rows = y + displacement * np.exp(-abs(y - seam) / decay_length)
    image = sample.image.copy()
    image[:, left:right] = cv2.remap(image[:, left:right], x, rows, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    closed = Eye(Circle(limbus.x, float(seam[abs(u).argmin()]), limbus.r), EyeState.CLOSED)
    return replace(sample, image=image, eyes=(*sample.eyes[:index], closed, *sample.eyes[index + 1 :]), labels=None)
