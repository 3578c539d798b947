"""The frames of a recording, one at a time: a video, a multi-frame image, a directory or a caller's iterable."""

import os
from collections.abc import Buffer, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from limbal.errors import InputError, InvalidParameter, TooLarge, UnreadableImage
from limbal.formats.capture import Capture
from limbal.formats.containers import read_captures
from limbal.formats.files import sort_naturally
from limbal.formats.images.headers import DECODE_ERRORS, TiffTag, check_size, detect_format
from limbal.formats.sources import Source, read_source
from limbal.formats.video import Frame, open_video
from limbal.schemas.options import IMAGE_SUFFIXES

type Recording = str | os.PathLike[str] | Iterable[Source]

# Pillow reads these from the file frame by frame, so a stack may be of any length.
STREAMED_FORMATS = ("TIFF", "PNG", "WEBP", "AVIF", "GIF")
SIGNATURE_LENGTH = 64


class FrameSequence(NamedTuple):
    """`frame_count` is an estimate, for a progress bar."""

    frames: Iterator[Frame]
    frame_count: int | None = None


def open_recording(
    recording: Recording, max_pixels: int, thread_count: int = 1, excluded_paths: Collection[Path] = ()
) -> FrameSequence:
    """`excluded_paths` are resolved paths that do not count as frames of a directory."""
    if not isinstance(recording, str | os.PathLike):
        _check_iterable(recording)
        return FrameSequence(frame for source in recording for frame in _read_source_frames(source))
    path = Path(recording)
    if path.is_dir():
        paths = _list_frame_files(path.resolve(), excluded_paths)
        return FrameSequence(_read_frame_files(paths, max_pixels), len(paths))
    _check_regular_file(path)
    with path.open("rb") as file:
        signature = file.read(SIGNATURE_LENGTH)
    with suppress(InputError):
        # A file that starts as a JPEG may be an MJPEG video of any length.
        if signature.startswith(b"GIF8") or detect_format(signature) != "JPEG":
            return FrameSequence(_read_image_frames(path, max_pixels))
    return FrameSequence(*open_video(path, max_pixels, thread_count))


def _check_iterable(recording: object) -> None:
    if isinstance(recording, np.ndarray):
        if recording.ndim < 3 or (recording.ndim == 3 and recording.shape[2] <= 4):
            raise InvalidParameter(f"An array of shape {recording.shape} is one frame. Pass a list of frames.")
    elif isinstance(recording, Buffer) or hasattr(recording, "read") or not isinstance(recording, Iterable):
        raise InvalidParameter(f"`source` must be a path or an iterable of frames, not {type(recording).__name__}.")


def _check_regular_file(path: Path) -> None:
    if path.stat() and not path.is_file():
        raise UnreadableImage("The path is a pipe or a device, not a regular file.")


def _read_source_frames(source: Source) -> list[Frame]:
    content: Any = read_source(source)
    if isinstance(content, bytes):
        return [Frame(capture) for capture in read_captures(content, all_pages=True)]
    # An array is copied, because a camera's generator may reuse its buffer.
    return [Frame(content if isinstance(content, Capture) else Capture(content.copy()))]


def _list_frame_files(directory: Path, excluded_paths: Collection[Path]) -> list[Path]:
    names = [name for name in os.listdir(directory) if name.lower().endswith(IMAGE_SUFFIXES) and name[0] != "."]
    paths = [directory / name for name in sort_naturally(names)]
    if not (paths := [path for path in paths if path not in excluded_paths and not path.is_dir()]):
        raise InvalidParameter("The directory holds no file that is named like an image. Subdirectories are not read.")
    return paths


def _read_frame_files(paths: list[Path], max_pixels: int) -> Iterator[Frame]:
    for path in paths:
        try:
            _check_regular_file(path)
            for frame in _read_image_frames(path, max_pixels):
                yield Frame(frame.capture, name=path.name)
        except UnreadableImage, OSError:
            yield Frame(None, name=path.name)


def _read_image_frames(path: Path, max_pixels: int) -> Iterator[Frame]:
    if image := _open_multi_frame_image(path):
        with image:
            yield from _stream_frames(image, max_pixels)
    else:
        yield from _read_source_frames(path)


def _open_multi_frame_image(path: Path) -> Image.Image | None:
    try:
        image = Image.open(path, formats=STREAMED_FORMATS)
    except Image.DecompressionBombError as error:
        raise TooLarge(str(error)) from None
    except DECODE_ERRORS:
        return None
    if image.format == "GIF" or getattr(image, "is_animated", False):
        return image
    image.close()
    return None


def _stream_frames(image: Any, max_pixels: int) -> Iterator[Frame]:
    """An animation's times are the sums of its frames' durations. An APNG's default image is no part of it."""
    milliseconds = 0.0
    for index in count(int(image.info.get("default_image", False))):
        try:
            image.seek(index)
        except DECODE_ERRORS as error:
            if isinstance(error, EOFError) and index >= image.n_frames:
                return
            raise UnreadableImage(f"The {image.format} file is truncated or corrupt at frame {index}.") from None
        if image.format == "TIFF" and image.tag_v2.get(TiffTag.NEW_SUBFILE_TYPE, 0) & 0b101:  # a thumbnail or a mask
            continue
        check_size(image.width, image.height, max_pixels)
        capture = _read_source_frames(image)[0].capture
        duration = image.info.get("duration")
        yield Frame(capture, milliseconds / 1000 if duration or milliseconds else None)
        milliseconds += duration or 0
