"""Reads the frames of a video file with FFmpeg, which may open nothing but that file."""

import os
import struct
from collections.abc import Iterator
from heapq import heappop, heappush
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from limbal.errors import UnreadableImage, UnsupportedFormat
from limbal.formats.capture import Capture
from limbal.formats.images.headers import check_size
from limbal.formats.images.samples import apply_exif_orientation

# None of these demuxers follows a reference. Playlists (HLS, DASH, concat) and file name patterns are not among them.
OPEN_OPTIONS = {"format_whitelist": "mov,avi,matroska,asf,mpegts,mpjpeg,mjpeg", "protocol_whitelist": "none"}
# Bare sequences of JPEG images. FFmpeg assumes 25 frames a second for them, which the file does not state.
JPEG_DEMUXERS = ("mjpeg", "mpjpeg")
# The EXIF orientation for the signs of a, b, c and d in a display matrix (ISO/IEC 14496-12, 6.2.2).
MATRIX_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
PLANAR_8_BIT_FORMATS = {f"yuv{scale}{sampling}p" for scale in ("", "j") for sampling in (420, 422, 444)}
NEUTRAL_CHROMA, MAX_GREY_CHROMA = 128, 2
MATROSKA_SEGMENT_ID = b"\x18\x53\x80\x67"

type TimedFrame = tuple[int | None, av.VideoFrame | None]


class Frame(NamedTuple):
    """`capture` is None if the frame's data is corrupt. `name` identifies it in a directory."""

    capture: Capture | None
    time_seconds: float | None = None
    name: str | None = None


def open_video(path: Path, max_pixels: int, thread_count: int) -> tuple[Iterator[Frame], int | None]:
    """The frames, and their count if the file states it. A truncated file raises `UnreadableImage` after its last."""
    with path.open("rb") as file:
        is_truncated = _is_truncated(file)
        with _open_container(file, is_truncated) as container:
            stream = _select_stream(container)
            check_size(stream.cctx.width, stream.cctx.height, max_pixels)
            frame_count = stream.frames or None
    return _read_frames(path, is_truncated, max_pixels, thread_count), frame_count


def _open_container(file: BinaryIO, is_truncated: bool) -> InputContainer:
    file.seek(0)
    demuxer = "mjpeg" if file.read(3) == b"\xff\xd8\xff" else None
    file.seek(0)
    try:
        return av.open(file, "r", demuxer, container_options=OPEN_OPTIONS)
    except av.FFmpegError:
        if is_truncated:
            raise UnreadableImage("The video is truncated before its index, so no frame can be read.") from None
        raise UnsupportedFormat(
            "The file is no readable MP4, MOV, AVI, MKV, WebM, WMV, MPEG-TS or MJPEG video, and no image. "
            "A recording that was never finalized may lack its index; a playlist is not followed."
        ) from None


def _select_stream(container: InputContainer) -> av.VideoStream:
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or stream.cctx is None:
        raise UnsupportedFormat("The file holds no video stream in a supported codec.")
    return stream


def _read_frames(path: Path, is_truncated: bool, max_pixels: int, thread_count: int) -> Iterator[Frame]:
    with path.open("rb") as file, _open_container(file, is_truncated) as container:
        stream = _select_stream(container)
        stream.cctx.options = {"max_pixels": str(2 * max_pixels)}  # FFmpeg counts its padding too
        stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", thread_count
        packets = container.demux(stream)
        try:
            if container.format.name in JPEG_DEMUXERS:
                yield from (Frame(Capture(bytes(packet))) for packet in packets if packet.size)
            else:
                yield from _convert_frames(
                    _decode_packets(packets, stream, is_avi=container.format.name == "avi"), stream
                )
        except av.FFmpegError as error:
            raise UnreadableImage(f"The video is truncated or corrupt: {error.strerror}.") from None
    if is_truncated:
        raise UnreadableImage("The video is truncated: the file is shorter than its container declares.")


def _convert_frames(frames: Iterator[TimedFrame], stream: av.VideoStream) -> Iterator[Frame]:
    """FFmpeg conceals lost data with pixels of other frames, so no frame counts from there to the next key frame."""
    reformatter, time_base = VideoReformatter(), float(stream.time_base)
    pixel_aspect_ratio = float(stream.sample_aspect_ratio or 1)
    first_timestamp, is_damaged = None, False
    for timestamp, frame in frames:
        first_timestamp = timestamp if first_timestamp is None else first_timestamp
        time_seconds = None if timestamp is None else (timestamp - (first_timestamp or 0)) * time_base
        is_damaged = (
            not frame or frame.is_corrupt or bool(frame.decode_error_flags) or (is_damaged and not frame.key_frame)
        )
        capture = Capture(_convert_frame(frame, reformatter, pixel_aspect_ratio)) if frame and not is_damaged else None
        yield Frame(capture, time_seconds)


def _decode_packets(packets: Iterator[av.Packet], stream: av.VideoStream, *, is_avi: bool) -> Iterator[TimedFrame]:
    """In presentation order. After a corrupt packet, decoding resumes at the next key frame, and no index shifts."""
    pending_timestamps: list[int] = []  # a heap, of the packets whose frames were not yet yielded
    is_skipping = False
    for packet in packets:
        if is_skipping and (packet.is_keyframe or not packet.size):
            yield from ((timestamp, None) for timestamp in sorted(pending_timestamps))
            stream.cctx.flush_buffers()
            pending_timestamps, is_skipping = [], False
        # AVI has only decoding times. In their order, they are the times of the reordered frames.
        if (timestamp := packet.dts if is_avi else packet.pts) is not None:
            heappush(pending_timestamps, timestamp)
        if is_skipping:
            continue
        try:
            frames, is_skipping = stream.decode(None if packet.is_corrupt else packet), packet.is_corrupt
        except av.FFmpegError:
            frames, is_skipping = [], True
        for frame in frames:
            timestamp = pending_timestamps[0] if is_avi and pending_timestamps else frame.best_effort_timestamp
            while pending_timestamps and timestamp is not None and pending_timestamps[0] <= timestamp:
                heappop(pending_timestamps)
            yield timestamp, frame
    if is_skipping:
        yield from ((timestamp, None) for timestamp in sorted(pending_timestamps))


def _convert_frame(frame: av.VideoFrame, reformatter: VideoReformatter, pixel_aspect_ratio: float) -> np.ndarray:
    """The frame as a player shows it, upright and with square pixels: (H, W) grey or (H, W, 3) RGB."""
    if len(components := frame.format.components) == 1 and components[0].bits > 8:
        pixel_format = "gray16le"  # a camera may use only the low bits
    else:
        pixel_format = "gray" if _is_grey(frame) else "rgb24"
    width = round(frame.width * pixel_aspect_ratio)
    pixels = cast(np.ndarray, reformatter.reformat(frame, width, format=pixel_format, threads=1).to_ndarray())
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return pixels
    a, b, _, c, d = (round(term / 2**16) for term in struct.unpack_from("=5i", bytes(matrix)))
    return apply_exif_orientation(pixels, MATRIX_ORIENTATIONS.get((a, b, c, d), 1))


def _is_grey(frame: av.VideoFrame) -> bool:
    """Most codecs store an infrared camera's frames in colour, with neutral chroma."""
    if frame.format.name not in PLANAR_8_BIT_FORMATS:
        return frame.format.name == "gray"
    for plane in frame.planes[1:]:
        low, high = cv2.minMaxLoc(np.ndarray((plane.height, plane.width), np.uint8, plane, 0, (plane.line_size, 1)))[:2]
        if max(NEUTRAL_CHROMA - low, high - NEUTRAL_CHROMA) > MAX_GREY_CHROMA:
            return False
    return True


def _is_truncated(file: BinaryIO) -> bool:
    """Whether a top-level element extends past the end of the file. FFmpeg reports that as a normal end."""
    file_size, head = os.fstat(file.fileno()).st_size, file.read(256)
    if head.startswith(b"\x1a\x45\xdf\xa3") and (tail := head.partition(MATROSKA_SEGMENT_ID)[2]):
        length = 9 - tail[0].bit_length()
        unknown_size = 2 ** (7 * length) - 1  # as a live stream has
        size = int.from_bytes(tail[:length]) & unknown_size
        return size != unknown_size and len(head) - len(tail) + length + size > file_size
    offset = 0
    while offset < file_size:
        file.seek(offset)
        header = file.read(16)
        if header.startswith(b"RIFF"):
            size = 8 + int.from_bytes(header[4:8], "little")
        elif header[4:8] in (b"ftyp", b"moov", b"moof", b"mdat", b"free", b"skip", b"wide", b"uuid", b"sidx"):
            size = int.from_bytes(header[8:] if header[:4] == b"\0\0\0\1" else header[:4])
        else:
            break
        if size < 8:
            break
        offset += size
    return offset > file_size
