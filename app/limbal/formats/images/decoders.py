"""One decoder for each image format. All decode in memory, and import their library on first use."""

import io
import logging
import re
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from limbal.errors import UnsupportedFormat
from limbal.formats.capture import HISTORY_COMMENTS
from limbal.formats.images.frames import FrameIndex
from limbal.formats.images.headers import (
    JPEG2000_CODESTREAM_SIGNATURE,
    ImageHeader,
    TiffTag,
    find_jpeg2000_codestream,
    find_jpeg2000_coding_style,
    is_tiff_grey_or_rgb,
    list_tiff_pages,
    match_pnm_header,
)
from limbal.formats.images.jpeg import decode_jpeg
from limbal.formats.images.samples import StoredImage, convert_cmyk_to_rgb, iterate_bands, read_exif_orientation
from limbal.formats.images.segments import TiffDirectory, read_boxes, read_png_chunks, read_webp_chunks
from limbal.formats.images.wavelet import detect_dropped_bit_planes

if TYPE_CHECKING:
    from PIL import Image

# Whether a TIFF compression is lossy, where it can be: old JPEG, JPEG, LERC and WebP.
TIFF_LOSSY_COMPRESSIONS = {6: True, 7: True, 34887: None, 50001: None}
JPEG2000_IRREVERSIBLE_WAVELET = 0
JP2_ICC_METHODS = (b"\2", b"\3")
JP2_CMYK, JP2_SYCC = (12).to_bytes(4), (18).to_bytes(4)

# imagecodecs logs libpng's warnings about harmless metadata, which would otherwise reach standard error.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def _decode_png(data: bytes, header: ImageHeader, page: int) -> StoredImage:
    import imagecodecs

    image, chunks = StoredImage(imagecodecs.png_decode(data)), read_png_chunks(data)
    significant_bits = chunks[b"sBIT"][0] if b"sBIT" in chunks else 16
    if header.bit_depth == 16 and 8 <= significant_bits < 16:
        # The standard scales such samples to 16 bits, but some cameras leave them unscaled.
        image.white_levels = (2**significant_bits - 1, 2**16 - 1)
    if chunks.keys() & {b"iCCP", b"zTXt", b"iTXt"}:
        from PIL import Image, PngImagePlugin

        metadata = PngImagePlugin.PngImageFile(io.BytesIO(data))
        image.icc_profile = metadata.info.get("icc_profile")
        # The subclass's getexif would decode the pixels again.
        image.orientation = Image.Image.getexif(metadata).get(TiffTag.ORIENTATION, 1)
    if history := HISTORY_COMMENTS.get(bytes(chunks.get(b"tEXt", b"")).removeprefix(b"Comment\0")):
        image.is_lossy = True if history == "lossy" else None
    if b"eXIf" in chunks:
        image.orientation = read_exif_orientation(chunks[b"eXIf"])
    return image


def _decode_tiff(data: bytes, header: ImageHeader, page: int) -> StoredImage:
    directory = list_tiff_pages(data)[page]
    decode_page = _decode_tiff_samples if is_tiff_grey_or_rgb(directory) else _decode_tiff_with_colour_conversion
    image = decode_page(data, header, directory)
    image.is_lossy = TIFF_LOSSY_COMPRESSIONS.get(directory.get_integer(TiffTag.COMPRESSION), False)
    image.icc_profile = bytes(directory.get_bytes(TiffTag.ICC_PROFILE))
    return image


def _decode_tiff_with_colour_conversion(data: bytes, header: ImageHeader, directory: TiffDirectory) -> StoredImage:
    """Pillow also applies the orientation. imagecodecs' own conversion to RGB would conceal missing strips."""
    from PIL import TiffImagePlugin

    image = TiffImagePlugin.TiffImageFile(io.BytesIO(data))
    image.seek(directory.index)
    if image.width * image.height != header.width * header.height:
        raise ValueError("conflicting size tags")
    return StoredImage(_copy_pillow_pixels(image))


def _decode_tiff_samples(data: bytes, header: ImageHeader, directory: TiffDirectory) -> StoredImage:
    import imagecodecs

    image = StoredImage(
        imagecodecs.tiff_decode(data, directory.index),
        is_min_white=directory.get_integer(TiffTag.PHOTOMETRIC, 1) == 0,
        orientation=directory.get_integer(TiffTag.ORIENTATION, 1),
    )
    if image.samples.dtype.kind == "c" or image.samples.ndim != 2 + (header.channel_count > 1):
        raise UnsupportedFormat("The TIFF file holds complex numbers or a volume, not an image.")
    if image.samples.ndim == 3 and directory.get_integer(TiffTag.PLANAR_CONFIGURATION) == 2:
        image.samples = np.moveaxis(image.samples, 0, 2)
    max_value = directory.get_integer(TiffTag.MAX_SAMPLE_VALUE)
    if image.samples.dtype.kind in "ub" and header.bit_depth not in (8, 16, 32, 64):
        image.white_levels = (2**header.bit_depth - 1,)
    elif header.bit_depth == 16 and max_value in (2**depth - 1 for depth in range(8, 16)):
        image.white_levels = (max_value,)
    return image


def _decode_jpeg2000(data: bytes, header: ImageHeader, page: int) -> StoredImage:
    import imagecodecs

    samples = imagecodecs.jpeg2k_decode(data, planar=False, applyicc=False, numthreads=1)
    if samples.dtype.kind == "i":
        samples = samples.view(f"u{samples.itemsize}")
        samples += 2 ** (header.bit_depth - 1)
    boxes = {} if data.startswith(JPEG2000_CODESTREAM_SIGNATURE) else read_boxes(data)
    colour = bytes(boxes[b"colr"][0]) if b"colr" in boxes else b""
    image = StoredImage(samples, icc_profile=colour[3:] if colour[:1] in JP2_ICC_METHODS else None)
    codestream = find_jpeg2000_codestream(data)
    style = find_jpeg2000_coding_style(codestream)
    if style[9] == JPEG2000_IRREVERSIBLE_WAVELET:
        image.is_lossy = True
    elif b"pclr" in boxes or colour[3:] == JP2_SYCC:
        image.is_lossy = None  # the decoder has converted the coded samples
    else:
        left, top = struct.unpack_from(">II", codestream, 16)
        image.is_lossy = detect_dropped_bit_planes(samples, (top, left), has_colour_transform=bool(style[4]))
    if header.bit_depth != 16 and b"pclr" not in boxes:
        image.white_levels = (2**header.bit_depth - 1,)
    if colour[3:] == JP2_CMYK and header.channel_count == 4:
        convert_cmyk_to_rgb(np.invert(samples, out=samples))
    return image


def _decode_webp(data: bytes, header: ImageHeader, page: int) -> StoredImage:
    import imagecodecs

    chunks = read_webp_chunks(data)
    return StoredImage(
        imagecodecs.webp_decode(data, 0),
        is_lossy=b"VP8 " in chunks,
        icc_profile=bytes(chunks.get(b"ICCP", b"")),
        orientation=read_exif_orientation(bytes(chunks.get(b"EXIF", b"")).removeprefix(b"Exif\0\0")),
    )


def _decode_pnm(data: bytes, header: ImageHeader, page: int) -> StoredImage:
    match = match_pnm_header(data)
    max_value, sample_count = int(match[4]), header.height * header.width * header.channel_count
    if match[1] in b"23":
        samples = np.fromstring(re.sub(rb"#[^\r\n]*", b"", data[match.end() :]), np.uint16, sep=" ")[:sample_count]
    else:
        samples = np.frombuffer(data, "u1" if max_value < 256 else ">u2", sample_count, match.end())
    shape = (header.height, header.width, header.channel_count)
    return StoredImage(samples.reshape(shape), white_levels=(max_value,) if max_value < 2**16 - 1 else ())


def _copy_pillow_pixels(image: Image.Image) -> np.ndarray:
    """(H, W) or (H, W, 3) uint8. Converts in bands, because `np.asarray(image)` holds two more copies."""
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    image.load()
    pixels = np.empty((image.height, image.width, len(mode)), np.uint8)
    for rows in iterate_bands(image.height, image.width):
        pixels[rows] = np.atleast_3d(np.asarray(image.crop((0, rows.start, image.width, rows.stop)).convert(mode)))
    return pixels


def _decode_bmp(data: bytes, header: ImageHeader, page: int) -> StoredImage:
    from PIL import BmpImagePlugin

    return StoredImage(_copy_pillow_pixels(BmpImagePlugin.BmpImageFile(io.BytesIO(data))))


def _is_heif_lossy(data: bytes) -> bool | None:
    """YCbCr coding loses data. The identity matrix permits lossless coding, which no header confirms."""
    has_identity_matrix = any(box[:4] == b"nclx" and box[8:10] == b"\0\0" for box in read_boxes(data).get(b"colr", []))
    return None if has_identity_matrix else True


def _decode_avif(data: bytes, header: ImageHeader, page: int) -> StoredImage:
    """Pillow reads only the metadata: its decoder fails on a frame of 48 megapixels."""
    import imagecodecs
    from PIL import AvifImagePlugin

    image = AvifImagePlugin.AvifImageFile(io.BytesIO(data))
    if image.width * image.height > header.width * header.height:
        raise ValueError("the track is larger than every image item")
    return StoredImage(
        imagecodecs.avif_decode(data, index=0, numthreads=1),
        is_lossy=_is_heif_lossy(data),
        white_levels=(2**header.bit_depth - 1,),
        icc_profile=image.info.get("icc_profile"),
        orientation=image.getexif().get(TiffTag.ORIENTATION, 1),
    )


def _decode_heic(data: bytes, header: ImageHeader, page: int) -> StoredImage:
    import pillow_heif

    # libheif applies the container's rotation, which replaces the EXIF orientation.
    file = pillow_heif.open_heif(data)
    image = file[sorted(range(len(file)), key=lambda index: index != file.primary_index)[page]]
    return StoredImage(
        np.array(image),  # a view would not keep libheif's buffer alive
        is_lossy=_is_heif_lossy(data),
        source_depth=image.info["bit_depth"],
        icc_profile=image.info.get("icc_profile"),
    )


# Each takes the file, the checked header of the page, and the page's index.
DECODERS: dict[str, Callable[[bytes, ImageHeader, int], StoredImage]] = {
    "JPEG": decode_jpeg,
    "PNG": _decode_png,
    "BMP": _decode_bmp,
    "TIFF": _decode_tiff,
    "JPEG 2000": _decode_jpeg2000,
    "WebP": _decode_webp,
    "PGM/PPM": _decode_pnm,
    "AVIF": _decode_avif,
    "HEIC": _decode_heic,
}


def decode_page(frames: FrameIndex, format_name: str, header: ImageHeader, page: int) -> StoredImage:
    """`header` is the checked one of that page."""
    if page and format_name in ("JPEG", "PGM/PPM"):
        return DECODERS[format_name](frames.get_frame_bytes(page), header, 0)
    if page and format_name in ("PNG", "WebP", "AVIF"):
        return _decode_animation_frame(frames, format_name, header, page)
    return DECODERS[format_name](frames.data, header, page)


def _decode_animation_frame(frames: FrameIndex, format_name: str, header: ImageHeader, page: int) -> StoredImage:
    """A frame may hold only its changes, which Pillow composes with the frames before it."""
    image = frames.animation
    if image.width * image.height > header.width * header.height:
        raise ValueError("the animation is larger than its header states")
    image.seek(page)
    is_lossy = (
        _is_heif_lossy(frames.data)
        if format_name == "AVIF"
        else format_name == "WebP" and b"VP8 " in read_webp_chunks(frames.data)
    )
    return StoredImage(
        np.array(image) if image.mode.startswith("I") else _copy_pillow_pixels(image),
        is_lossy=is_lossy,
        icc_profile=image.info.get("icc_profile"),
        orientation=image.getexif().get(TiffTag.ORIENTATION, 1),
    )
