import io
import pickle

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from benchmarks.images import encode_image
from limbal.errors import TooLarge, UnreadableImage
from limbal.formats.containers import decode_capture, read_captures
from limbal.formats.images.frames import MAX_FRAME_COUNT, FrameIndex
from limbal.schemas.options import MAX_PIXELS
from tests.support.videos import encode_animation

# Each frame changes one stripe, so an encoder stores only that.
FRAMES = [np.tile(np.where(np.arange(64) < 16 * index, 200, 50).astype(np.uint8), (64, 1)) for index in range(4)]
JPEG = encode_image(FRAMES[1], "JPEG")


def encode_heic_collection():
    collection, file = pillow_heif.HeifFile(), io.BytesIO()
    for frame in (FRAMES[1], FRAMES[0], *FRAMES[2:]):
        collection.add_from_pillow(Image.fromarray(frame))
    collection.save(file, primary_index=1, quality=90)
    return file.getvalue()


ENCODERS = {
    **{name: lambda name=name: encode_animation(FRAMES, name) for name in ("TIFF", "PNG", "WEBP", "AVIF", "MPO")},
    "APNG with a default image": lambda: encode_animation(FRAMES, "PNG", default_image=True),
    "MJPEG": lambda: b"\r\n".join(encode_image(frame, "JPEG") for frame in FRAMES),
    "PGM": lambda: b"".join(encode_image(frame, "PPM") for frame in FRAMES),
    "HEIC": encode_heic_collection,
}


@pytest.mark.parametrize("name", ENCODERS)
def test_each_frame_decodes_in_any_order(name):
    captures = read_captures(ENCODERS[name](), all_pages=True)
    assert [capture.frame_count for capture in captures] == [4] * 4
    for index in (0, 1, 3, 2):
        pixels = np.atleast_3d(decode_capture(captures[index], MAX_PIXELS).pixels)[..., 0]
        assert cv2.absdiff(pixels, FRAMES[index]).mean() < 3
    assert pickle.loads(pickle.dumps(captures[1])).frame_count == 4


@pytest.mark.parametrize("name", ["PNG", "MJPEG", "PGM"])
def test_a_truncated_last_frame_fails_only_itself(name):
    *_, third, fourth = read_captures(ENCODERS[name]()[:-30], all_pages=True)
    decode_capture(third, MAX_PIXELS)
    with pytest.raises(UnreadableImage, match="truncated"):
        decode_capture(fourth, MAX_PIXELS)


@pytest.mark.parametrize(
    "file",
    [
        JPEG + encode_image(FRAMES[1][:16, :16], "JPEG"),
        JPEG + encode_image(FRAMES[1], "JPEG", xmp=b'<x hdrgm:Version="1.0"/>'),
        encode_image(FRAMES[1], "JPEG", exif=b"Exif\0\0" + JPEG),
        JPEG + b"\xff\xd8\xff" + bytes(100),
    ],
    ids=["preview", "gain map", "thumbnail", "trailer"],
)
def test_a_photograph_with_further_images_is_one_frame(file):
    assert FrameIndex(file).frame_count == 1


def test_too_many_frames_are_refused():
    with pytest.raises(TooLarge, match="limbal track"):
        read_captures(b"P5 1 1 255 x" * (MAX_FRAME_COUNT + 1), all_pages=True)
