import io

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from benchmarks.images import encode_image
from limbal.errors import InvalidParameter, UnreadableImage
from limbal.formats.images.decoding import decode_array, decode_image
from limbal.formats.sources import read_source
from tests.support.eyes import load_eye
from tests.support.image_files import scale_samples

PIXELS = load_eye("colour").image[::4, ::4]
PNG = encode_image(PIXELS)


def test_paths_buffers_and_file_objects_give_the_content(tmp_path):
    (path := tmp_path / "eye.png").write_bytes(PNG)
    with path.open("rb") as file:
        for source in (path, str(path), PNG, bytearray(PNG), memoryview(PNG), io.BytesIO(PNG), file):
            content = read_source(source)
            assert (type(content), content) == (bytes, PNG)


def test_an_array_is_not_copied():
    assert read_source(PIXELS) is PIXELS


@pytest.mark.parametrize("name", ["PNG", "TIFF"])
@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B"])
def test_a_pil_image_gives_the_pixels_of_its_file(mode, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    if mode.startswith("I"):
        image = Image.fromarray(scale_samples(PIXELS[..., 0], 12, ">u2" if mode == "I;16B" else "<u2"))
    else:
        image = Image.fromarray(PIXELS).convert(mode)
    file = encode_image(image, name, exif=exif)
    assert np.array_equal(
        decode_array(read_source(Image.open(io.BytesIO(file))).payload).pixels, decode_image(file).pixels
    )


def test_the_profile_of_a_pil_image_is_applied():
    file = encode_image(PIXELS, icc_profile=imagecodecs.cms_profile("linearrgb"))
    assert np.array_equal(read_source(Image.open(io.BytesIO(file))).payload, decode_image(file).pixels)


def test_a_pil_image_of_a_truncated_file_is_unreadable():
    with pytest.raises(UnreadableImage, match="truncated"):
        read_source(Image.open(io.BytesIO(PNG[:1000])))


def test_text_and_closed_file_objects_are_rejected():
    (closed := io.BytesIO(PNG)).close()
    for file in (io.StringIO("text"), io.TextIOWrapper(io.BytesIO(PNG), "utf-8"), closed):
        with pytest.raises(InvalidParameter, match="binary mode"):
            read_source(file)


@pytest.mark.parametrize("source", [None, 5, [[1, 2]], {}])
def test_other_types_are_rejected_by_name(source):
    with pytest.raises(InvalidParameter, match=type(source).__name__):
        read_source(source)
