"""Image files in the forms that Pillow cannot write."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import tifffile

# The synthetic eye `colour`, encoded once, because the HEVC encoder x265 is under the GPL.
HEIC_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "images"


def scale_samples(pixels, bit_depth, dtype=np.uint16):
    return np.rint(pixels / 255 * (2**bit_depth - 1)).astype(dtype)


def encode_tiff(samples, **options):
    return encode_tiff_pages((samples, options))


def encode_tiff_pages(*pages, **options):
    """`pages` are (samples, options) pairs."""
    output = io.BytesIO()
    with tifffile.TiffWriter(output, **options) as writer:
        for samples, page_options in pages:
            writer.write(samples, metadata=None, **page_options)
    return output.getvalue()


def encode_pnm(samples, max_value):
    header = b"P%d\n# a camera\n%d %d\n%d\n" % (samples.ndim + 3, samples.shape[1], samples.shape[0], max_value)
    return header + samples.astype("u1" if max_value < 256 else ">u2").tobytes()


def insert_png_chunk(png, chunk_type, payload, offset=33):
    """The default `offset` is the end of IHDR."""
    chunk = struct.pack(">I4s", len(payload), chunk_type) + payload + zlib.crc32(chunk_type + payload).to_bytes(4)
    return png[:offset] + chunk + png[offset:]
