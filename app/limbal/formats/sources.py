"""The kinds of image argument that the library and the client accept."""

import os
import sys
from collections.abc import Buffer, Iterable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from limbal.errors import InvalidParameter, UnreadableImage

if TYPE_CHECKING:
    import numpy as np
    from PIL import Image

type Source = str | os.PathLike[str] | Buffer | IO[bytes] | Image.Image | np.ndarray
type Sources = Source | Iterable[Source]


def list_sources(sources: Sources) -> Iterable[Source]:
    """One image, or the images of an iterable. A path, a file and an array are iterable too, but are each one image."""
    is_image = isinstance(sources, str | Buffer) or hasattr(sources, "read") or hasattr(sources, "__array__")
    return sources if isinstance(sources, Iterable) and not is_image else [cast(Source, sources)]


def iterate_parts(**groups: Sources) -> Iterator[tuple[str, bytes | np.ndarray]]:
    """Each image with its group's name. Arrays are copied: a camera's generator may reuse one buffer for each frame."""
    for name, sources in groups.items():
        for content in map(read_source, list_sources(sources)):
            yield name, content if isinstance(content, bytes) else content.copy()


def read_source(source: Source) -> bytes | np.ndarray:
    """Return a file's content, or the pixels of an array or a PIL image. A file object is read from its position."""
    if isinstance(source, bytes):
        return source
    if isinstance(source, str | os.PathLike):
        return Path(source).read_bytes()
    # A caller who holds a PIL image has imported Pillow.
    if (pillow := sys.modules.get("PIL.Image")) and isinstance(source, pillow.Image):
        return _read_pillow_image(source)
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
