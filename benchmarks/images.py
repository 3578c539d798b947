"""Inputs of any size and format, made from the tests' synthetic eyes."""

import io
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

EYES_DIRECTORY = Path(__file__).parents[1] / "tests/fixtures/eyes"


def encode_image(pixels: np.ndarray | Image.Image, file_format: str = "PNG", **options: Any) -> bytes:
    file = io.BytesIO()
    (Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels).save(file, file_format, **options)
    return file.getvalue()


def read_labelled_eye(name: str) -> tuple[np.ndarray, list[np.ndarray]]:
    """The image, and the masks of the visible iris and pupil, the pupil, eyelashes, reflections and the sclera."""
    image, labels = (np.asarray(Image.open(EYES_DIRECTORY / f"{name}.{suffix}")) for suffix in ("jpg", "labels.png"))
    return image, [labels & 1 << bit > 0 for bit in range(5)]


def build_eye_image(width: int, height: int, colour: bool = False, seed: int = 7, name: str = "grey") -> np.ndarray:
    """An eye that fills the frame, with fresh sensor noise so that a large image does not compress unduly well."""
    eye = np.asarray(Image.open(EYES_DIRECTORY / ("colour.jpg" if colour else f"{name}.jpg")))
    half_width = min(round(480 * width / height), 640) // 2
    image = cv2.resize(eye[:, 320 - half_width : 320 + half_width], (width, height), interpolation=cv2.INTER_CUBIC)
    return cv2.add(image, np.random.default_rng(seed).integers(0, 4, image.shape, np.uint8))
