"""Gives a rendered iris the flaws of a real capture. Without them, the pattern model takes those for a pattern."""

from dataclasses import replace

import cv2
import numpy as np

from limbal.imaging.fitting import compute_elliptical_radius
from training.iris_crop import IrisCrop
from training.synthetic.fields import sample_log_uniform

# Rendered texture is strong and even. That of many real irises is faint, most of all in the outer rings.
TEXTURE_GAINS, RADIAL_LOG_GAINS = (0.6, 1.0), (-1.2, 0.3)
NOISE_DEVIATION = 0.8  # grey levels
# The pupil's size has this relative error, and a dilation blurs the rings beside it by up to this many pixels.
PUPIL_LOG_DEVIATION, MAX_INNER_BLUR = 0.015, 1.0


def imitate_sensor(crop: IrisCrop, eye_seed: int, capture_seed: int) -> IrisCrop:
    eye_rng, rng = np.random.default_rng(eye_seed), np.random.default_rng([eye_seed, capture_seed])
    pupil, limbus = crop.pupil, crop.limbus.circle
    weights, levels = crop.mask / np.float32(255), crop.levels.astype(np.float32)
    radii = compute_elliptical_radius(pupil, *np.indices(levels.shape, np.float32)[::-1])
    depths = ((radii - 1) / (limbus.r / pupil.circle.r - 1)).clip(0, 1)
    means = cv2.blur(levels * weights, (13, 13)) / (cv2.blur(weights, (13, 13)) + 1e-6)
    texture = (levels - means) * weights
    blurred = cv2.GaussianBlur(texture, (0, 0), 0.1 + MAX_INNER_BLUR * rng.random() ** 2)
    gains = sample_log_uniform(eye_rng, *TEXTURE_GAINS) * np.exp(eye_rng.uniform(*RADIAL_LOG_GAINS) * depths)
    levels += weights * gains * (texture + (blurred - texture) * (1 - 3 * depths).clip(0, 1)) - texture
    levels += rng.normal(0, NOISE_DEVIATION, levels.shape)
    factor = float(np.exp(rng.normal(0, PUPIL_LOG_DEVIATION)))
    pupil = replace(pupil, major=factor * pupil.major, minor=factor * pupil.minor)
    return replace(crop, levels=np.rint(levels).clip(0, 255).astype(np.uint8), pupil=pupil)
