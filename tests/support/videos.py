"""Small recordings, made from the synthetic eyes."""

from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
from PIL import Image

from benchmarks.images import encode_image
from limbal.imaging.colour import convert_to_grey
from tests.support.eyes import load_eye

MILLISECOND = Fraction(1, 1000)


@cache
def load_small_eye(name="grey"):
    """(240, 320) grey. An open eye has its limbus at (159.75, 119.75), with a radius of 55."""
    return cv2.resize(convert_to_grey(load_eye(name).image), (320, 240), interpolation=cv2.INTER_AREA)


def translate_frame(frame, dx, dy=0):
    matrix = np.float32([[1, 0, dx], [0, 1, dy]])
    return cv2.warpAffine(frame, matrix, frame.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def write_video(path, frames, codec="libx264", milliseconds=None, configure=None, pixel_format="yuv420p", **options):
    """At 25 frames a second, unless `milliseconds` gives each frame's time. `configure` is called with the stream."""
    with av.open(path, "w", container_options=options) as container:
        stream = container.add_stream(codec, 25, {"g": "8"} | ({"crf": "12"} if codec == "libx264" else {}))
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.pix_fmt, stream.cctx.bit_rate = pixel_format, 2_000_000
        stream.cctx.time_base = MILLISECOND if milliseconds else Fraction(1, 25)
        if configure:
            configure(stream)
        for index, pixels in enumerate(frames):
            source_format = "rgb24" if pixels.ndim == 3 else "gray" if pixels.itemsize == 1 else "gray16le"
            frame = av.VideoFrame.from_ndarray(pixels, source_format)
            frame.pts, frame.time_base = milliseconds[index] if milliseconds else index, stream.cctx.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def encode_animation(frames, file_format, **options):
    first, *others = map(Image.fromarray, frames)
    return encode_image(first, file_format, save_all=True, append_images=others, **options)
