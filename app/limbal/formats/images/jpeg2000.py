"""Encodes record payloads as JP2 files."""

import io
import struct

import numpy as np

from limbal.errors import InvalidParameter

BOX_HEADER = struct.Struct(">I4s")  # length, type
MIN_LOSSY_BYTES = 512


def _encode_jp2(grey: np.ndarray, **options: object) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(grey).save(file, "JPEG2000", **options)
    return file.getvalue()


def encode_lossless_jp2(grey: np.ndarray) -> bytes:
    """Encode (H, W) uint8 with the reversible 5/3 wavelet."""
    return _encode_jp2(grey)


def encode_lossy_jp2(grey: np.ndarray, *, max_bytes: int, min_bytes: int = 0) -> bytes:
    """Encode (H, W) uint8 with the irreversible 9/7 wavelet, at the highest rate that fits `max_bytes`.

    `max_bytes` is at least `MIN_LOSSY_BYTES`, and exceeds `min_bytes` by a box header.
    """
    target_bytes = max_bytes
    while True:
        payload = _encode_jp2(grey, irreversible=True, quality_layers=[max(grey.size / target_bytes, 1)])
        if len(payload) <= max_bytes:
            break
        # OpenJPEG's rate control can overshoot by a few bytes.
        target_bytes -= len(payload) - max_bytes + max_bytes // 100
        if target_bytes <= 0:
            raise InvalidParameter(f"`max_bytes` leaves {max_bytes} bytes for an image that needs {len(payload)}.")
    if len(payload) >= min_bytes:
        return payload
    # A smooth image can stay below `min_bytes` with every coding pass included. Decoders skip a `free` box.
    box_length = max(min_bytes - len(payload), BOX_HEADER.size)
    offset = payload.index(b"jp2c") - 4
    return payload[:offset] + BOX_HEADER.pack(box_length, b"free").ljust(box_length, b"\0") + payload[offset:]
