import re

import numpy as np
import pytest

from benchmarks.images import encode_image
from limbal.errors import UnreadableImage
from limbal.formats.images.decoding import decode_image
from tests.support.eyes import load_eye

PIXELS = load_eye("colour").image[::2, ::2]
FILES = {
    "grey": encode_image(PIXELS[..., 0], "JPEG", quality=90),
    "baseline": encode_image(PIXELS, "JPEG", quality=90),
    "progressive": encode_image(PIXELS, "JPEG", quality=90, progressive=True),
    "restart markers": encode_image(PIXELS, "JPEG", quality=90, restart_marker_rows=1),
}
HARMLESS_DEFECTS = {
    "no end marker": lambda file: file[:-2],
    "half an end marker": lambda file: file[:-1],
    "zeros instead of the end marker": lambda file: file[:-2] + bytes(100),
    "webcam padding": lambda file: re.sub(rb"(?=\xff[\xd0-\xd7\xd9])", b"padding" * 9, file),
    "bytes between segments": lambda file: file.replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1),
    "unknown JFIF version": lambda file: file.replace(b"JFIF\0\1", b"JFIF\0\7"),
    "trailing data": lambda file: file + b"\xff\xda a video",
}


@pytest.mark.parametrize("defect", HARMLESS_DEFECTS)
@pytest.mark.parametrize("form", FILES)
def test_a_defect_that_loses_no_pixel_data_is_accepted(form, defect):
    assert np.array_equal(decode_image(HARMLESS_DEFECTS[defect](FILES[form])).pixels, decode_image(FILES[form]).pixels)


@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"])
@pytest.mark.parametrize("form", FILES)
def test_truncation_anywhere_is_unreadable(form, ending):
    file = FILES[form]
    for length in [*range(3, len(file) - 8, 293), len(file) - 8]:
        with pytest.raises(UnreadableImage):
            decode_image(file[:length] + ending)


@pytest.mark.parametrize("form", ["progressive", "restart markers"])
def test_truncation_at_a_marker_is_unreadable(form):
    for marker in re.finditer(rb"\xff[\xc4\xda\xd0-\xd7]", FILES[form]):
        with pytest.raises(UnreadableImage):
            decode_image(FILES[form][: marker.start()])


@pytest.mark.parametrize("form", FILES)
def test_a_missing_middle_is_unreadable(form):
    file = FILES[form]
    for start in range(1000, len(file) - 2000, 1000):
        with pytest.raises(UnreadableImage, match="corrupt"):
            decode_image(file[:start] + file[start + 1500 :])


def test_a_shortfall_after_saturated_blocks_is_unreadable():
    pixels = np.random.default_rng(0).integers(0, 256, (64, 256), np.uint8)
    file = encode_image(pixels, "JPEG", quality=100)
    # A DC quantizer of 255 saturates every block, as the wrong DC level after corrupt data does.
    dc_offset = file.index(b"\xff\xdb") + 5
    with pytest.raises(UnreadableImage):
        decode_image(file[:dc_offset] + b"\xff" + file[dc_offset + 1 : -500] + b"\xff\xd9")
