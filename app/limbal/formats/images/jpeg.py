"""JPEG decoding that accepts harmless defects and refuses lost data. libjpeg reports both as warnings."""

import re
import zlib
from itertools import pairwise

import numpy as np
import simplejpeg

from limbal.formats.images.headers import JPEG_FRAME_MARKERS, ImageHeader
from limbal.formats.images.samples import StoredImage, convert_cmyk_to_rgb, read_exif_orientation
from limbal.formats.images.segments import JPEG_EOI, JPEG_SOS, iterate_jpeg_segments

APP1, APP2 = 0xE1, 0xE2
PROGRESSIVE_MARKERS, LOSSLESS_MARKERS = (0xC2, 0xCA), (0xC3, 0xCB)
RESTART_MARKER = re.compile(rb"\xff[\xd0-\xd7]")
# Arbitrary entropy-coded data without a marker.
PROBE_BYTES = bytes(range(11, 255, 17))


def decode_jpeg(data: bytes, header: ImageHeader, page: int) -> StoredImage:
    is_lossy, orientation, profile_parts = True, 1, []
    for marker, payload, _ in iterate_jpeg_segments(data):
        if marker == JPEG_SOS:
            break
        if marker in LOSSLESS_MARKERS:
            is_lossy = False
        elif marker == APP1 and payload[:5] == b"Exif\0" and orientation == 1:
            orientation = read_exif_orientation(payload[6:])
        elif marker == APP2 and payload[:12] == b"ICC_PROFILE\0":
            profile_parts.append(payload[14:])
    return StoredImage(
        _decode_samples(data, header),
        is_lossy=is_lossy,
        white_levels=(2**header.bit_depth - 1,) if header.bit_depth != 16 else (),
        icc_profile=b"".join(profile_parts),
        orientation=orientation,
    )


def _decode_samples(data: bytes, header: ImageHeader) -> np.ndarray:
    if header.bit_depth == 8 and header.channel_count in (1, 3):
        try:
            return simplejpeg.decode_jpeg(data, "GRAY" if header.channel_count == 1 else "RGB", strict=True)
        except ValueError, KeyError:
            pass
    samples = _decode_verified(data)
    # Adobe stores CMYK inverted, and every other writer follows it.
    return convert_cmyk_to_rgb(samples) if header.channel_count == 4 else samples


def _decode_verified(data: bytes) -> np.ndarray:
    """Decode in spite of warnings, and raise ValueError if pixel data is missing.

    libjpeg ignores bytes that follow a complete run of entropy-coded data, and consumes those that follow an
    incomplete one. So the data is complete if bytes appended to every run do not change the pixels.
    """
    import imagecodecs

    segments = list(iterate_jpeg_segments(data))
    if segments[-1][0] != JPEG_EOI:
        segments.append((JPEG_EOI, memoryview(b""), len(data.removesuffix(b"\xff"))))
    _check_scan_coverage([(marker, payload) for marker, payload, _ in segments])
    probed, copied_offset = bytearray(), 0
    for (marker, payload, offset), (_, _, next_offset) in pairwise(segments):
        if marker == JPEG_SOS:
            start = offset + 4 + len(payload)
            probed += data[copied_offset:start] + _append_probes(data[start:next_offset])
            copied_offset = next_offset
    probed += b"\xff\xd9"
    probed_checksum = zlib.crc32(imagecodecs.jpeg8_decode(probed))
    samples = imagecodecs.jpeg8_decode(data[:copied_offset] + b"\xff\xd9")
    if zlib.crc32(samples) != probed_checksum:
        raise ValueError("incomplete scan")
    return samples


def _append_probes(scan: bytes) -> bytearray:
    """Append `PROBE_BYTES` to each restart interval of a scan, and one more interval to the scan."""
    probed, start, marker_count = bytearray(), 0, 0
    for marker_count, match in enumerate(RESTART_MARKER.finditer(scan), 1):
        if match[0][1] != 0xD0 + (marker_count - 1) % 8:
            raise ValueError("missing restart interval")
        probed += scan[start : match.start()].rstrip(b"\xff") + PROBE_BYTES + match[0]
        start = match.end()
    # The last probe is longer, to reach past blocks that corrupt data has saturated.
    probed += scan[start:].rstrip(b"\xff") + 64 * PROBE_BYTES
    return probed + bytes([0xFF, 0xD0 + marker_count % 8]) + PROBE_BYTES


def _check_scan_coverage(segments: list[tuple[int, memoryview]]) -> None:
    """Raise ValueError unless the scans hold every bit of every coefficient of every component."""
    frame_marker, frame = next(segment for segment in segments if segment[0] in JPEG_FRAME_MARKERS)
    bit_count = 0
    for scan in (payload for marker, payload in segments if marker == JPEG_SOS):
        first, last, approximation = scan[-3:] if frame_marker in PROGRESSIVE_MARKERS else (0, 63, 0)
        bit_count += scan[0] * (last - first + 1) * ((approximation >> 4 or 16) - (approximation & 15))
    if bit_count < frame[5] * 64 * 16:
        raise ValueError("missing scan")
