"""Synthetic irises for a gallery, which need no image."""

import random
from pathlib import Path

import cv2
import numpy as np
from sqlalchemy import insert, update

from limbal.gallery import tables
from limbal.gallery.descriptors import QUANTIZED_LENGTH, SHAPE
from limbal.gallery.registry import Registry
from limbal.gallery.storage import build_subject_row
from limbal.recognition.encoding import IrisEncoder
from limbal.recognition.sheets import RAY_COUNT, RING_COUNT, Sheet
from limbal.schemas.options import EYES

DISTINCT_TEMPLATE_COUNT = 64
SUBJECTS_PER_TRANSACTION = 5000


def generate_sheet(seed: int, noise: float = 0.0, shift: int = 0) -> Sheet:
    """The texture `seed`, plus another of `noise` times its amplitude, rotated by `shift` rays."""
    texture, other = np.random.default_rng([seed, 1]).standard_normal((2, RING_COUNT, RAY_COUNT), np.float32)
    texture = cv2.GaussianBlur(texture + noise * other, (0, 0), 1.2)
    return Sheet(np.roll(np.clip(128 + 15 * texture / texture.std(), 1, 255).astype(np.uint8), shift, 1))


def fill_gallery(location: str | Path, encoder: IrisEncoder, subject_count: int) -> None:
    """Append subjects with random descriptors, one of a few templates for each eye, and no sheets."""
    registry, generator = Registry(str(location), lambda: encoder), np.random.default_rng(subject_count)
    encoder_key = registry.get_replica().encoder_key
    templates = [encoder.encode_sheet(generate_sheet(seed)).to_bytes() for seed in range(DISTINCT_TEMPLATE_COUNT)]
    while (state := registry.storage.read_state()).subject_count < subject_count:
        count = min(subject_count - state.subject_count, SUBJECTS_PER_TRANSACTION)
        keys = range(state.revision + 1, state.revision + 1 + count)
        rows = [{"subject_key": key, "encoder_key": encoder_key, "eye": eye} for key in keys for eye in EYES]
        limit = round(QUANTIZED_LENGTH * (3 / np.prod(SHAPE)) ** 0.5)  # of a uniform distribution
        descriptors = generator.integers(-limit, limit + 1, (len(rows), *SHAPE), np.int8)
        scores = dict.fromkeys(EYES, 80)
        with registry.storage.database.begin_write() as connection:
            connection.execute(insert(tables.subjects), [build_subject_row(key, f"N-{key}", scores) for key in keys])
            connection.execute(
                insert(tables.descriptors),
                [row | {"content": values.tobytes()} for row, values in zip(rows, descriptors, strict=True)],
            )
            connection.execute(
                insert(tables.templates), [row | {"frame": 0, "content": random.choice(templates)} for row in rows]
            )
            connection.execute(
                update(tables.state).values(revision=keys[-1], subject_count=state.subject_count + count)
            )
    registry.close()
