"""Rendered eyes, faces and backgrounds as training sources."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from training import synthetic
from training.data.cache import compute_cache_key, fill_cache
from training.data.extraction import Annotation, extract_samples
from training.data.labels import label_from_limbus, label_from_masks
from training.data.sampler import Category, PreparedSource
from training.data.samples import Eye, EyeState, Sample
from training.synthetic.eyes import SyntheticEye, render_eye, render_random_eye
from training.synthetic.faces import render_random_face
from training.synthetic.fields import Rng, sample_bernoulli
from training.synthetic.negatives import render_negative
from training.synthetic.specs import narrow_to_slit, sample_eye_spec

CLOSED_EYE_INTERVAL = 7
# Of the closed eyes: those whose lids leave a slit.
BLINK_FRACTION = 0.35
# An iris that shows less of its area is neither a positive nor a negative.
MIN_VISIBLE_FRACTION = 0.12
# Faces and backgrounds, for each rendered eye.
FACE_RATIO, BACKGROUND_RATIO = 0.15, 0.15


def label_synthetic_eye(eye: SyntheticEye) -> Sample:
    return label_from_masks(eye.image, eye.visible, eye.limbus, eye.pupil, eye.lash, eye.reflection)


def _annotate_eye(rng: Rng, index: int) -> Annotation:
    is_closed = index % CLOSED_EYE_INTERVAL == CLOSED_EYE_INTERVAL - 1
    is_blinking = is_closed and sample_bernoulli(rng, BLINK_FRACTION)
    eye = render_eye(narrow_to_slit(rng, sample_eye_spec(rng))) if is_blinking else render_random_eye(rng, is_closed)
    limbus = eye.limbus.circle
    if is_closed or np.count_nonzero(eye.visible) < MIN_VISIBLE_FRACTION * np.pi * limbus.r**2:
        return Annotation(eye.image, other_eyes=[Eye(limbus, EyeState.CLOSED if is_closed else EyeState.IGNORED)])
    return Annotation(eye.image, [label_synthetic_eye(eye)])


def _annotate_face(rng: Rng, _index: int) -> Annotation:
    face = render_random_face(rng)
    irises = [label_from_limbus(face.image, eye.limbus, 0.03) for eye in face.eyes if not eye.closed]
    closed_eyes = [Eye(eye.limbus.circle, EyeState.CLOSED) for eye in face.eyes if eye.closed]
    return Annotation(face.image, irises, closed_eyes, category="face")


def _annotate_background(rng: Rng, _index: int) -> Annotation:
    image, circle = render_negative(rng)
    return Annotation(image, other_eyes=[Eye(circle, EyeState.ABSENT)], category="background")


def _render_samples(
    annotate: Callable[[Rng, int], Annotation], seed: list[int], index: int
) -> Iterator[tuple[Category, Sample]]:
    rng = np.random.default_rng([*seed, index])
    return extract_samples(rng, annotate(rng, index))


def prepare_synthetic_sources(cache: Path, eye_count: int, seed: list[int], worker_count: int) -> list[PreparedSource]:
    renderer_files = sorted(Path(synthetic.__file__).parent.glob("*.py"))
    sources = []
    for number, (name, annotate, count, crop_weight) in enumerate(
        [
            ("eyes", _annotate_eye, eye_count, 1.0),
            ("faces", _annotate_face, round(FACE_RATIO * eye_count) + 1, 0.15),  # their irises have no masks
            ("backgrounds", _annotate_background, round(BACKGROUND_RATIO * eye_count) + 1, 0.7),
        ]
    ):
        directory = cache / f"synthetic-{name}-{compute_cache_key(renderer_files, count, seed)}"
        fill_cache(directory, partial(_render_samples, annotate, [*seed, number]), count, worker_count)
        sources.append(PreparedSource("synthetic", directory, crop_weight, is_synthetic=True))
    return sources
