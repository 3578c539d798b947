import io
from contextlib import suppress

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

import limbal
from benchmarks.images import encode_image
from limbal.errors import InputError, InvalidParameter, TooLarge, UnreadableImage, UnsupportedFormat
from limbal.formats.images.decoders import DECODERS
from limbal.formats.images.decoding import decode_array, decode_image
from limbal.formats.images.frames import FrameIndex
from limbal.formats.images.headers import HEADER_READERS
from limbal.schemas.options import FORMATS
from tests.support.eyes import load_eye
from tests.support.files import build_png_with_declared_size
from tests.support.image_files import (
    HEIC_DIRECTORY,
    encode_pnm,
    encode_tiff,
    encode_tiff_pages,
    insert_png_chunk,
    scale_samples,
)

PILLOW_FORMATS = ["PNG", "JPEG", "BMP", "TIFF", "JPEG2000", "WEBP", "PPM", "AVIF"]
COLOUR = np.ascontiguousarray(load_eye("colour").image[::4, ::4])
GREY = np.ascontiguousarray(COLOUR[..., 0])


def convert_mode(pixels, mode):
    return Image.fromarray(pixels).convert(mode)


def build_exif(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def compute_mean_error(pixels, expected):
    assert pixels.shape[:2] == expected.shape[:2]
    return np.abs(np.atleast_3d(pixels).astype(int) - np.atleast_3d(expected)).mean()


def encode_sample_file(name):
    return (HEIC_DIRECTORY / "colour.heic").read_bytes() if name == "HEIC" else encode_image(COLOUR, name)


def select_photometric(pixels):
    return "rgb" if pixels.ndim == 3 else "minisblack"


def add_alpha(samples):
    return np.dstack([samples, np.ones(samples.shape[:2], samples.dtype)])


EXACT_ENCODERS = {
    **{name: lambda p, name=name: encode_image(p, name) for name in ("PNG", "BMP", "TIFF", "JPEG2000", "PPM")},
    **{f"{name} alpha": lambda p, name=name: encode_image(add_alpha(p), name) for name in ("PNG", "TIFF", "JPEG2000")},
    "png without IEND": lambda p: encode_image(p)[:-12],
    "png 16-bit alpha": lambda p: imagecodecs.png_encode(add_alpha(scale_samples(p, 16))),
    "bare codestream": lambda p: encode_image(p, "JPEG2000", no_jp2=True),
    "tiled jp2": lambda p: encode_image(p, "JPEG2000", tile_size=(64, 64)),
    "signed jp2": lambda p: imagecodecs.jpeg2k_encode((p - 128).view(np.int8)),
    "webp": lambda p: encode_image(p, "WEBP", lossless=True),
    "animated webp": lambda p: encode_image(
        p, "WEBP", lossless=True, save_all=True, append_images=[Image.fromarray(~p)]
    ),
    "animated png": lambda p: encode_image(p, "PNG", save_all=True, append_images=[Image.fromarray(~p)]),
    "lossless jpeg": lambda p: imagecodecs.jpeg8_encode(p, lossless=True),
    "plain pnm": lambda p: (
        b"P%d %d %d 255\n# text\n" % (p.ndim, *p.shape[1::-1]) + " ".join(map(str, p.ravel())).encode() + b"\n"
    ),
    "pnm with a maximum of 1000": lambda p: encode_pnm(np.rint(p / 255 * 1000), 1000),
    "big-endian bigtiff": lambda p: encode_tiff_pages((scale_samples(p, 16), {}), bigtiff=True, byteorder=">"),
    "tiled lzw tiff": lambda p: encode_tiff(p, tile=(32, 32), compression="lzw", predictor=True),
    "packed 12-bit tiff": lambda p: encode_tiff(scale_samples(p, 12), bitspersample=12),
    "uint32 tiff": lambda p: encode_tiff(scale_samples(p, 32, np.uint32), photometric=select_photometric(p)),
    "int16 tiff": lambda p: encode_tiff(scale_samples(p, 15, np.int16), photometric=select_photometric(p)),
    "float32 tiff": lambda p: encode_tiff(p / np.float32(255), photometric=select_photometric(p)),
    "float16 tiff": lambda p: encode_tiff(p / np.float16(255), photometric=select_photometric(p)),
    "float64 tiff to 255": lambda p: encode_tiff(p.astype(float), photometric=select_photometric(p)),
    "thumbnail first": lambda p: encode_tiff_pages((p[::4, ::4], {"subfiletype": 1}), (p, {})),
    **{
        f"{depth} bits in {name}": lambda p, depth=depth, encode=encode: encode(scale_samples(p, depth))
        for depth in (8, 10, 12, 14, 16)
        for name, encode in {
            "png": imagecodecs.png_encode,
            "tiff": encode_tiff,
            "pnm": lambda samples: encode_pnm(samples, 65535),
            "jp2": lambda samples: imagecodecs.jpeg2k_encode(samples, bitspersample=16),
        }.items()
    },
}
GREY_ENCODERS = {
    **{f"palette {name}": lambda name=name: encode_image(convert_mode(GREY, "P"), name) for name in ("PNG", "TIFF")},
    "min-is-white": lambda: encode_tiff(~GREY, photometric="miniswhite"),
    "min-is-white 16-bit": lambda: encode_tiff(~scale_samples(GREY, 16), photometric="miniswhite"),
}
COLOUR_ENCODERS = {
    "planar": lambda: encode_tiff(np.moveaxis(scale_samples(COLOUR, 16), 2, 0), photometric="rgb", planarconfig=2),
    "cmyk tiff": lambda: encode_image(convert_mode(COLOUR, "CMYK"), "TIFF"),
    "cmyk jp2": lambda: encode_image(convert_mode(COLOUR, "CMYK"), "JPEG2000"),
}
LOSSY_ENCODERS = {
    "baseline": lambda: encode_image(COLOUR, "JPEG", quality=95),
    "progressive": lambda: encode_image(COLOUR, "JPEG", quality=95, progressive=True),
    "cmyk": lambda: encode_image(convert_mode(COLOUR, "CMYK"), "JPEG", quality=95),
    "rgb jpeg": lambda: encode_image(COLOUR, "JPEG", quality=95, keep_rgb=True),
    "mpo": lambda: encode_image(COLOUR, "MPO", quality=95, save_all=True, append_images=[Image.new("RGB", (64, 64))]),
    "12-bit jpeg": lambda: imagecodecs.jpeg8_encode(scale_samples(COLOUR, 12), 95, bitspersample=12),
    "webp": lambda: encode_image(COLOUR, "WEBP", quality=95),
    "webp alpha": lambda: encode_image(add_alpha(COLOUR), "WEBP", quality=95),
    "animated webp": lambda: encode_image(
        COLOUR, "WEBP", quality=95, save_all=True, append_images=[Image.fromarray(~COLOUR)]
    ),
    "jp2": lambda: encode_image(COLOUR, "JPEG2000", irreversible=True, quality_layers=[4]),
    "rgb jpeg in tiff": lambda: encode_image(COLOUR, "TIFF", compression="jpeg", quality=95),
    "ycbcr jpeg in tiff": lambda: encode_tiff(COLOUR, compression="jpeg", compressionargs={"level": 95}),
    "avif": lambda: encode_image(COLOUR, "AVIF", quality=95),
    "10-bit avif": lambda: imagecodecs.avif_encode(scale_samples(COLOUR, 10), 95, bitspersample=10, speed=10),
}


def test_every_listed_format_has_a_header_reader_and_a_decoder():
    assert HEADER_READERS.keys() == DECODERS.keys() <= set(FORMATS)


@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize("form", EXACT_ENCODERS)
def test_lossless_forms_give_the_same_pixels(form, pixels):
    image = decode_image(bytes(EXACT_ENCODERS[form](pixels)))
    assert compute_mean_error(image.pixels, pixels) == 0
    assert image.pixels.flags.c_contiguous
    assert image.pixels.dtype == np.uint8
    assert not image.is_lossy


@pytest.mark.parametrize("form", GREY_ENCODERS | COLOUR_ENCODERS)
def test_other_photometric_interpretations_give_the_same_pixels(form):
    expected = GREY if form in GREY_ENCODERS else COLOUR
    assert compute_mean_error(decode_image((GREY_ENCODERS | COLOUR_ENCODERS)[form]()).pixels, expected) == 0


@pytest.mark.parametrize("name", ["PNG", "BMP", "TIFF"])
def test_bilevel_images_span_the_full_range(name):
    assert np.array_equal(decode_image(encode_image(GREY > 128, name)).pixels, (GREY > 128) * 255)


@pytest.mark.parametrize("form", LOSSY_ENCODERS)
def test_lossy_forms_give_similar_pixels_and_are_reported_lossy(form):
    image = decode_image(bytes(LOSSY_ENCODERS[form]()))
    assert compute_mean_error(image.pixels, COLOUR) < 3
    assert image.is_lossy is True


@pytest.mark.parametrize(("name", "bit_depth"), [("colour", 8), ("colour_rotated", 8), ("colour_10_bit", 10)])
def test_heic_is_decoded_upright(name, bit_depth):
    image = decode_image((HEIC_DIRECTORY / f"{name}.heic").read_bytes())
    assert compute_mean_error(image.pixels, load_eye("colour").image) < 3
    assert (image.bit_depth, image.is_lossy) == (bit_depth, True)


def test_heic_pixels_outlive_the_decoder():
    pixels = decode_image(encode_sample_file("HEIC")).pixels
    assert pixels.flags.owndata or pixels.base.flags.owndata


@pytest.mark.parametrize(
    "options", [{}, {"mct": 1}, {"tile_size": (128, 128)}, {"offset": (1, 3), "tile_size": (999, 999)}]
)
@pytest.mark.parametrize("name", ["grey", "colour"])
def test_loss_is_detected_in_jpeg_2000_with_the_reversible_wavelet(name, options):
    pixels = load_eye(name).image[120:360, 200:440]
    lossless = encode_image(pixels, "JPEG2000", **options)
    assert decode_image(lossless).is_lossy is False
    for size_fraction in (0.8, 0.1):
        ratio = pixels.size / len(lossless) / size_fraction
        assert decode_image(encode_image(pixels, "JPEG2000", quality_layers=[ratio], **options)).is_lossy is True


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (64, 64)])
def test_loss_is_unknown_in_a_reversible_jpeg_2000_without_detail(shape):
    assert decode_image(encode_image(np.full(shape, 9, np.uint8), "JPEG2000")).is_lossy is None


def test_heic_gives_the_circles_of_the_plain_image():
    expected, result = limbal.segment(load_eye("colour").image), limbal.segment(HEIC_DIRECTORY / "colour.heic")
    assert result.limbus.compute_max_distance(expected.limbus) < 0.02 * expected.limbus.r


@pytest.mark.parametrize("name", ["PNG", "JPEG", "TIFF", "WEBP", "AVIF", "palette TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(orientation, name):
    stored = [GREY, GREY[:, ::-1], GREY[::-1, ::-1], GREY[::-1]]
    stored += [GREY.T, np.rot90(GREY), GREY[::-1, ::-1].T, np.rot90(GREY, -1)]
    image = convert_mode(stored[orientation - 1], "P" if "palette" in name else "L")
    file = encode_image(image, name.split()[-1], exif=build_exif(orientation))
    assert compute_mean_error(decode_image(file).pixels, GREY) < 4


def test_png_orientation_is_found_after_the_pixels_and_in_a_text_chunk():
    exif, text = build_exif(3).tobytes(), PngImagePlugin.PngInfo()
    text.add_text("Raw profile type exif", f"\nexif\n{len(exif)}\n{exif.hex()}", zip=True)
    for file in (insert_png_chunk(encode_image(GREY), b"eXIf", exif[6:], -12), encode_image(GREY, pnginfo=text)):
        assert np.array_equal(decode_image(file).pixels, GREY[::-1, ::-1])


@pytest.mark.parametrize("name", ["PNG", "JPEG", "WEBP"])
def test_corrupt_exif_is_ignored(name):
    file = encode_image(GREY, name, exif=b"Exif\0\0II*\0\xff\xff\0\0")
    assert compute_mean_error(decode_image(file).pixels, GREY) < 4


@pytest.mark.parametrize("name", PILLOW_FORMATS)
def test_pixels_equal_those_of_pillow(name):
    file = encode_image(COLOUR, name)
    assert np.array_equal(decode_image(file).pixels, Image.open(io.BytesIO(file)))


def test_tiff_pages_exclude_thumbnails():
    thumbnail = (GREY[::4, ::4], {"subfiletype": 1})
    file = encode_tiff_pages(thumbnail, (GREY, {}), thumbnail, (COLOUR, {}))
    assert FrameIndex(file).frame_count == 2
    assert np.array_equal(decode_image(file).pixels, GREY)
    assert np.array_equal(decode_image(file, page=1).pixels, COLOUR)
    with pytest.raises(InvalidParameter, match="page count is 2"):
        decode_image(file, page=2)


def test_a_truncated_tiff_page_fails_only_itself():
    file = encode_tiff_pages((GREY, {}), (COLOUR, {}))
    file = file[: file.index(GREY.tobytes()) + GREY.size + 4]
    assert FrameIndex(file).frame_count == 2
    assert np.array_equal(decode_image(file).pixels, GREY)
    with pytest.raises(UnreadableImage, match="truncated"):
        decode_image(file, page=1)


TRUNCATED_FILES = {
    **{name: lambda name=name: encode_sample_file(name) for name in [*PILLOW_FORMATS, "HEIC"]},
    **{f"lossy {form}": encode for form, encode in LOSSY_ENCODERS.items() if form != "animated webp"},
    **GREY_ENCODERS,
    **COLOUR_ENCODERS,
    **{
        form: lambda form=form: EXACT_ENCODERS[form](COLOUR)
        for form in ("bare codestream", "tiled jp2", "lossless jpeg", "plain pnm", "tiled lzw tiff", "12 bits in pnm")
    },
}


@pytest.mark.parametrize("form", TRUNCATED_FILES)
@pytest.mark.parametrize("fraction", [0.005, 0.5, 0.85])
def test_a_truncated_file_is_unreadable(form, fraction):
    file = bytes(TRUNCATED_FILES[form]())
    with pytest.raises(UnreadableImage, match="truncated"):
        decode_image(file[: max(int(len(file) * fraction), 24)])


@pytest.mark.parametrize(
    ("file", "error", "cause"),
    [
        (b"", UnreadableImage, "empty"),
        (encode_image(GREY, "GIF"), UnsupportedFormat, "JPEG 2000"),
        (b"RIFF\0\0\0\0WAVEfmt ", UnsupportedFormat, "WebP"),
        (b"\0\0\0\x18ftypisom\0\0\0\0isommp42", UnsupportedFormat, "HEIC"),
        (build_png_with_declared_size(0, 100), UnreadableImage, "without samples"),
        (build_png_with_declared_size(8001, 8000), TooLarge, "8001x8000"),
        (build_png_with_declared_size(60_000, 60_000), TooLarge, "64,000,000"),
        (build_png_with_declared_size(40_000, 100), TooLarge, "a side"),
        (encode_tiff(np.full((9, 9), np.nan, np.float32)), UnreadableImage, "NaN"),
        (encode_tiff(GREY.astype(np.complex64)), UnsupportedFormat, "complex"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_their_cause(file, error, cause):
    with pytest.raises(error, match=cause):
        decode_image(file)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [*PILLOW_FORMATS, "HEIC"])
def test_a_corrupt_file_gives_pixels_or_an_input_error(name):
    intact = encode_sample_file(name)

    @given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), min_size=1, max_size=4))
    def check_corruption(changes):
        file = bytearray(intact)
        for index, value in changes:
            file[index] = value
        with suppress(InputError):
            assert decode_image(bytes(file), 10**6).pixels.dtype == np.uint8

    check_corruption()


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(GREY),
        GREY[..., None],
        np.dstack([GREY] * 4),
        GREY / 255,
        GREY.astype(int),
        scale_samples(GREY, 12, ">u2"),
    ],
)
def test_arrays_of_any_layout_and_depth_give_the_same_pixels(array):
    image = decode_array(array)
    assert (compute_mean_error(image.pixels, GREY), image.is_lossy) == (0, False)


@pytest.mark.parametrize("array", [np.zeros(5), np.zeros((3, 64, 64)), np.zeros((0, 9)), np.zeros((9, 9), bool)])
def test_arrays_that_are_not_images_are_rejected(array):
    with pytest.raises(InvalidParameter):
        decode_array(array)
