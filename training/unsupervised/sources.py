"""The images that the score is fitted on: `train` splits and rendered eyes. No `mmu1` or `ubiris-v1` image is used."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import limbal
from limbal.evaluation.datasets import LabelledImage, read_dataset
from limbal.formats.images.decoding import decode_image
from limbal.geometry import Circle
from limbal.imaging.colour import convert_to_grey
from limbal.imaging.sampling import ImagePyramid, Window
from training.synthetic.eyes import render_eye, render_random_eye
from training.synthetic.fields import Rng, sample_bernoulli
from training.synthetic.negatives import render_negative
from training.synthetic.specs import sample_eye_spec
from training.unsupervised.flash import LabelledEye, augment_as_flash_eye, render_flash_eye

# Returns None for an image that cannot be labelled.
LabelImage = Callable[[Rng, LabelledImage, np.ndarray], LabelledEye | None]
# Takes a generator, the directory of the data sets and a count of images.
Source = Callable[[Rng, Path, int], Iterator[LabelledEye]]


def _segment_with_network(image: np.ndarray) -> limbal.Segmentation | None:
    try:
        return limbal.segment(image, "fast")
    except limbal.NoIris:
        return None


def _label_open_eye(_: Rng, entry: LabelledImage, image: np.ndarray) -> LabelledEye | None:
    """An image without circles is model-labelled."""
    circles = entry if entry.limbus else _segment_with_network(image)
    return LabelledEye(image, circles.limbus, circles.pupil) if circles else None


def _add_tint(rng: Rng, entry: LabelledImage, image: np.ndarray) -> LabelledEye | None:
    """Infrared through a colour sensor, where a pupil must not pass for a dark iris."""
    if not (eye := _label_open_eye(rng, entry, image)):
        return None
    levels = convert_to_grey(image)[..., None] * rng.normal(1, 0.04, 3) + rng.normal(0, 4, 3)
    return replace(eye, image=levels.clip(0, 255).astype(np.uint8))


def _label_closed_eye(rng: Rng, _: LabelledImage, image: np.ndarray) -> LabelledEye:
    return LabelledEye(convert_to_grey(image) if sample_bernoulli(rng, 0.3) else image)


def _add_flash(rng: Rng, _: LabelledImage, image: np.ndarray) -> LabelledEye | None:
    result = _segment_with_network(image)
    if not result or not result.pupil_visible:
        return None
    return augment_as_flash_eye(rng, LabelledEye(image, result.limbus, result.pupil), result.eyelids.upper)


def _crop_to_pupil(rng: Rng, _: LabelledImage, image: np.ndarray) -> LabelledEye | None:
    """An infrared pupil with its glints resembles a dark iris under a flash."""
    if not (result := _segment_with_network(image)):
        return None
    window = Window.from_centre(result.pupil.x, result.pupil.y, rng.uniform(1.2, 1.6) * result.limbus.r, 160)
    return LabelledEye(ImagePyramid(image).sample(window))


def _render_open_eye(rng: Rng) -> LabelledEye:
    eye = render_random_eye(rng)
    return LabelledEye(eye.image, eye.limbus.circle, eye.pupil.circle)


def _render_dark_iris(rng: Rng) -> LabelledEye:
    """A frontal colour eye whose pupil does not show."""
    spec = sample_eye_spec(rng, off_axis_probability=0)
    spec = replace(spec, width=200, height=150, limbus=Circle(100, 75, rng.uniform(22, 46)))
    eye = render_eye(replace(spec, colour=True, coaxial_light=False, dim_light=False, glasses=False))
    eye.image[eye.visible & ~eye.reflection] = rng.uniform(10, 40) * np.cumprod([1, *rng.uniform(0.6, 1, 2)])
    return LabelledEye(eye.image, eye.limbus.circle, eye.pupil.circle)


def _render_background(rng: Rng) -> LabelledEye:
    return LabelledEye(cv2.resize(render_negative(rng)[0][:240], (200, 150), interpolation=cv2.INTER_AREA))


def _read_images(name: str, label_image: LabelImage, rng: Rng, root: Path, count: int) -> Iterator[LabelledEye]:
    entries = read_dataset(root / name / "train")
    for index in rng.permutation(len(entries))[:count]:
        if eye := label_image(rng, entries[index], decode_image(entries[index].path.read_bytes()).pixels):
            yield eye


def _render_images(render_image: Callable[[Rng], LabelledEye], rng: Rng, _: Path, count: int) -> Iterator[LabelledEye]:
    return (render_image(rng) for _ in range(count))


_OPEN_COUNTS = {
    "casia-interval": 100,
    "iitd": 80,
    "casia-lamp": 180,
    "casia-thousand": 120,
    "open-infrared": 130,
    "ubiris-v2": 260,
    "wild-eyes": 400,
    "open-colour": 130,
    "eyedataset": 80,
}
CLOSED_COUNTS = {"closed-colour": 220, "closed-infrared": 220, "closed-faces": 60}
_TINT_COUNTS = {"casia-lamp": 70, "casia-thousand": 50, "iitd": 30}
_FLASH_COUNTS = {"casia-interval": 40, "iitd": 50, "ubiris-v2": 70}

# Each source and its count of images.
SOURCES: dict[str, tuple[Source, int]] = {
    **{name: (partial(_read_images, name, _label_open_eye), count) for name, count in _OPEN_COUNTS.items()},
    **{name: (partial(_read_images, name, _label_closed_eye), count) for name, count in CLOSED_COUNTS.items()},
    **{f"flash-{name}": (partial(_read_images, name, _add_flash), count) for name, count in _FLASH_COUNTS.items()},
    **{f"tinted-{name}": (partial(_read_images, name, _add_tint), count) for name, count in _TINT_COUNTS.items()},
    "pupils": (partial(_read_images, "casia-lamp", _crop_to_pupil), 50),
    "rendered": (partial(_render_images, _render_open_eye), 70),
    "rendered-dark": (partial(_render_images, _render_dark_iris), 70),
    "rendered-flash": (partial(_render_images, render_flash_eye), 420),
    "rendered-closed": (partial(_render_images, partial(render_flash_eye, is_closed=True)), 70),
    "rendered-backgrounds": (partial(_render_images, _render_background), 120),
}
