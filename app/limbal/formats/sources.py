"""The kinds of image argument that the library and the client accept."""

import os
import sys
from collections.abc import Buffer, Iterable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from limbal.errors import InvalidParameter, UnreadableImage
from limbal.formats.capture import Capture, CompressionHistory

if TYPE_CHECKING:
    import numpy as np
    from PIL import Image

type Source = str | os.PathLike[str] | Buffer | IO[bytes] | Image.Image | np.ndarray | Capture
type Sources = Source | Iterable[Source]
type Content = bytes | np.ndarray | Capture

# By Pillow's name. WebP, JPEG 2000, AVIF and HEIF can be either, and Pillow does not report which.
PILLOW_FORMAT_HISTORIES: dict[str | None, CompressionHistory] = {
    "JPEG": "lossy",
    "MPO": "lossy",
    "PNG": "lossless",
    "BMP": "lossless",
    "DIB": "lossless",
    "PPM": "lossless",
}


def list_sources(sources: Sources) -> Iterable[Source]:
    """One image, or the images of an iterable. A path, a file and an array are iterable too, but are each one image."""
    is_image = isinstance(sources, str | Buffer) or hasattr(sources, "read") or hasattr(sources, "__array__")
    return sources if isinstance(sources, Iterable) and not is_image else [cast(Source, sources)]


def iterate_parts(**groups: Sources) -> Iterator[tuple[str, Content]]:
    """Each image with its group's name."""
    for name, sources in groups.items():
        for source in list_sources(sources):
            yield name, copy_source(source)


def copy_source(source: Source) -> Content:
    """`read_source`, but an array is copied: a camera's generator may reuse one buffer for each frame."""
    content = read_source(source)
    return content if isinstance(content, bytes | Capture) else content.copy()


def read_source(source: Source) -> Content:
    """Return a file's content, an array, or a PIL image's pixels with their compression history.

    A file object is read from its position.
    """
    if isinstance(source, bytes | Capture):
        return source
    if isinstance(source, str | os.PathLike):
        return Path(source).read_bytes()
    # A caller who holds a PIL image has imported Pillow.
    if (pillow := sys.modules.get("PIL.Image")) and isinstance(source, pillow.Image):
        return Capture(_read_pillow_image(source), compression_history=_get_pillow_history(source))
    if hasattr(source, "__array__"):
        import numpy as np

        return np.asarray(source)
    # Before `read`, because a memory map has both and no position that its owner cares about.
    if isinstance(source, Buffer):
        return bytes(source)
    if hasattr(source, "read"):
        return _read_file_object(source)
    raise InvalidParameter(
        f"An image must be a path, bytes, a binary file object, a PIL image or an array, not {type(source).__name__}."
    )


def _read_file_object(file: Any) -> bytes:
    try:
        if isinstance(content := file.read(), Buffer):
            return bytes(content)
    except ValueError:  # closed, write-only, or text that does not decode
        pass
    raise InvalidParameter("A file object must be open for reading in binary mode.")


def _get_pillow_history(image: Image.Image) -> CompressionHistory:
    """An image that Pillow created, converted or cropped has no `format`, and may have come from a JPEG."""
    from limbal.formats.images.decoders import TIFF_LOSSY_COMPRESSIONS
    from limbal.formats.images.headers import TiffTag

    if image.format != "TIFF":
        return PILLOW_FORMAT_HISTORIES.get(image.format, "unknown")
    is_lossy = TIFF_LOSSY_COMPRESSIONS.get(cast(Any, image).tag_v2.get(TiffTag.COMPRESSION), False)
    return "unknown" if is_lossy is None else "lossy" if is_lossy else "lossless"


def _read_pillow_image(image: Image.Image) -> np.ndarray:
    """Convert the current frame as its file would be converted: with its EXIF orientation and its ICC profile."""
    import numpy as np

    from limbal.formats.images.headers import TiffTag
    from limbal.formats.images.samples import StoredImage, apply_exif_orientation, convert_to_8_bit

    is_deep = image.mode.startswith(("I", "F"))
    try:
        image.load()
        converted = image if is_deep else image.convert("L" if image.mode in ("1", "L", "LA") else "RGB")
        samples, orientation = np.asarray(converted), image.getexif().get(TiffTag.ORIENTATION, 1)
    except OSError, SyntaxError, ValueError:
        raise UnreadableImage("The PIL image is closed, or its file is truncated or corrupt.") from None
    if samples.size and (profile := image.info.get("icc_profile")):
        samples, _ = convert_to_8_bit(StoredImage(samples, icc_profile=profile), None)
    return apply_exif_orientation(samples.astype(samples.dtype.newbyteorder("="), copy=False), orientation)
