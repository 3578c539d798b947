import imagecodecs
import numpy as np
import pytest

from benchmarks.images import encode_image
from limbal.formats.images.decoding import decode_array, decode_image
from tests.support.eyes import load_eye
from tests.support.image_files import encode_pnm, encode_tiff, insert_png_chunk, scale_samples

COLOUR = load_eye("colour").image
GREY = load_eye("grey").image
DIM = GREY // 5
LINEAR_RGB, LINEAR_GREY = imagecodecs.cms_profile("linearrgb"), imagecodecs.cms_profile("gray", gamma=1.0)


def linearize_srgb(pixels):
    """Linear intensities from 0 to 255 (IEC 61966-2-1)."""
    values = pixels / 255
    return 255 * np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


@pytest.mark.parametrize("bit_depth", [8, 10, 12, 14])
def test_hot_pixels_clusters_and_lines_do_not_change_the_inferred_depth(bit_depth):
    samples = scale_samples(GREY, bit_depth)
    is_hot = np.random.default_rng(0).random(GREY.shape) < 0.002
    is_hot[:3, :3] = is_hot[100:103, 100:103] = is_hot[-1] = is_hot[:, 7] = True
    samples[is_hot] = 65535
    image = decode_image(encode_image(samples))
    assert image.bit_depth == bit_depth
    assert np.array_equal(image.pixels, np.where(is_hot, 255, GREY))


def test_a_small_reflection_keeps_a_dim_image_at_its_depth():
    pixels = DIM.copy()
    pixels[200:205, 300:305] = 255
    assert np.array_equal(decode_image(encode_image(scale_samples(pixels, 16))).pixels, pixels)


def test_signed_samples_are_offset_only_if_they_span_their_type():
    assert np.array_equal(decode_array((scale_samples(GREY, 16) ^ 0x8000).view(np.int16)).pixels, GREY)
    samples = scale_samples(GREY, 12, np.int16)
    samples[:100], samples[0, 0] = -30, -32768
    assert np.array_equal(decode_array(samples).pixels[100:], GREY[100:])


@pytest.mark.parametrize("white_level", [1, 255, 4095])
def test_floats_may_overshoot(white_level):
    samples = GREY / 255 * white_level
    samples[:20, :20], samples[-20:, -20:] = 1.1 * white_level, -0.1 * white_level
    assert np.array_equal(decode_array(samples).pixels[20:-20], GREY[20:-20])


@pytest.mark.parametrize(
    "encode",
    [
        lambda samples: encode_pnm(samples, 4095),
        lambda samples: imagecodecs.jpeg2k_encode(samples, bitspersample=12),
        lambda samples: imagecodecs.jpeg8_encode(samples, lossless=True, bitspersample=12),
        lambda samples: encode_tiff(samples, bitspersample=12),
        lambda samples: encode_tiff(samples, extratags=[(281, "H", 1, 4095)]),
        lambda samples: insert_png_chunk(encode_image(samples), b"sBIT", b"\x0c"),
        lambda samples: insert_png_chunk(encode_image(samples * 16), b"sBIT", b"\x0c"),
    ],
)
@pytest.mark.parametrize("bit_depth", [None, 10])
def test_a_declared_depth_keeps_a_dim_image_dim(encode, bit_depth):
    image = decode_image(bytes(encode(scale_samples(DIM, 12))), bit_depth=bit_depth)
    assert np.array_equal(image.pixels, DIM)


@pytest.mark.parametrize("bit_depth", [9, 12, 16])
def test_bit_depth_scales_undeclared_samples(bit_depth):
    samples = scale_samples(DIM, bit_depth)
    for image in (decode_image(encode_image(samples), bit_depth=bit_depth), decode_array(samples, bit_depth=bit_depth)):
        assert image.bit_depth == bit_depth
        assert np.array_equal(image.pixels, DIM)


def test_bit_depth_does_not_change_an_8_bit_file():
    image = decode_image(encode_image(GREY), bit_depth=12)
    assert image.bit_depth == 8
    assert np.array_equal(image.pixels, GREY)


def test_an_array_of_fewer_than_8_bits_is_scaled_up():
    assert decode_array(np.array([[0, 21, 63]], np.uint8), bit_depth=6).pixels.tolist() == [[0, 85, 255]]


@pytest.mark.parametrize("profile", [LINEAR_RGB, LINEAR_GREY], ids=["rgb profile", "grey profile"])
@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
def test_a_linear_profile_is_applied_before_samples_are_reduced_to_8_bits(pixels, profile):
    image = decode_image(encode_tiff(scale_samples(linearize_srgb(pixels), 16), iccprofile=profile))
    assert np.abs(image.pixels.astype(int) - pixels).max() <= 1


@pytest.mark.parametrize("name", ["PNG", "JPEG", "TIFF", "WEBP", "AVIF"])
def test_a_linear_profile_is_found_in_each_format(name):
    pixels = COLOUR[::4, ::4]
    file = encode_image(np.rint(linearize_srgb(pixels)).astype(np.uint8), name, icc_profile=LINEAR_RGB, quality=98)
    assert np.abs(decode_image(file).pixels.astype(int) - pixels).mean() < 3


@pytest.mark.parametrize(
    "profile",
    [*map(imagecodecs.cms_profile, ["srgb", "displayp3", "adobergb", "lab4"]), b"not a profile", LINEAR_RGB[:200]],
    ids=["srgb", "displayp3", "adobergb", "lab", "invalid", "truncated"],
)
def test_a_profile_near_srgb_or_unusable_leaves_the_pixels_unchanged(profile):
    assert np.array_equal(decode_image(encode_image(COLOUR, "TIFF", icc_profile=profile)).pixels, COLOUR)
