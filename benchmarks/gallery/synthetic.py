"""Synthetic irises for a gallery, which need no image."""

from itertools import product
from pathlib import Path

import cv2
import numpy as np
from sqlalchemy import insert, literal, select, update

from limbal.gallery import tables
from limbal.gallery.descriptors import QUANTIZED_LENGTH, SHAPE
from limbal.gallery.registry import Registry
from limbal.gallery.storage import build_subject_row
from limbal.recognition.encoding import IrisEncoder
from limbal.recognition.overlay import PATCH_SIZE
from limbal.recognition.sheets import RAY_COUNT, RING_COUNT, Sheet
from limbal.schemas.options import EYES

SUBJECTS_PER_TRANSACTION = 5000
TEXTURE_DEVIATION = 8  # grey levels


def generate_sheet(seed: int, noise: float = 0.0, shift: int = 0) -> Sheet:
    """The texture `seed`, plus another of `noise` times its amplitude, rotated by `shift` rays."""
    own, other = np.random.default_rng([seed, 1]).standard_normal((2, RING_COUNT, RAY_COUNT), np.float32)
    texture = cv2.GaussianBlur(own + noise * other, (0, 0), 1.2)
    levels = np.clip(128 + TEXTURE_DEVIATION * texture / texture.std(), 1, 255).astype(np.uint8)
    # Without a clean pupil, the matcher could not tell the texture from an overlay.
    pupil_noise = np.random.default_rng([seed, shift, round(100 * noise)]).integers(-4, 5, (PATCH_SIZE,) * 2, np.int8)
    return Sheet(np.roll(levels, shift, 1), pupil_noise)


def fill_gallery(location: str | Path, encoder: IrisEncoder, subject_count: int) -> None:
    """Append subjects with random descriptors, one shared template and no sheets."""
    registry, generator = Registry(str(location), lambda: encoder), np.random.default_rng(subject_count)
    encoder_key, template = registry.get_replica().encoder_key, encoder.encode_sheet(generate_sheet(0)).to_bytes()
    limit = round(QUANTIZED_LENGTH * (3 / np.prod(SHAPE)) ** 0.5)  # of a uniform distribution
    scores, iris_columns = dict.fromkeys(EYES, 80), tables.descriptors.primary_key.columns
    while (state := registry.storage.read_state()).subject_count < subject_count:
        count = min(subject_count - state.subject_count, SUBJECTS_PER_TRANSACTION)
        keys = range(state.revision + 1, state.revision + 1 + count)
        descriptors = generator.integers(-limit, limit + 1, (count * len(EYES), *SHAPE), np.int8)
        rows = [
            {"subject_key": key, "encoder_key": encoder_key, "eye": eye, "content": values.tobytes()}
            for (key, eye), values in zip(product(keys, EYES), descriptors, strict=True)
        ]
        templates = select(*iris_columns, literal(0), literal(template)).where(iris_columns.subject_key >= keys[0])
        with registry.storage.database.begin_write() as connection:
            connection.execute(insert(tables.subjects), [build_subject_row(key, f"N-{key}", scores) for key in keys])
            connection.execute(insert(tables.descriptors), rows)
            connection.execute(insert(tables.templates).from_select(tables.templates.columns.keys(), templates))
            values = {"revision": keys[-1], "subject_count": state.subject_count + count}
            connection.execute(update(tables.state), values)
    registry.close()
