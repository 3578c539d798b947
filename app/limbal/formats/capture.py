"""One image and what its container states about it, independent of the container's format. Imports no NumPy."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from itertools import takewhile
from typing import TYPE_CHECKING, Literal, NamedTuple

from limbal.errors import UnsupportedFormat
from limbal.geometry import Circle
from limbal.schemas.options import Compression, Eye

if TYPE_CHECKING:
    import numpy as np

    from limbal.formats.images.frames import FrameIndex

Orientation = Literal["normal", "flipped"]
CompressionHistory = Literal["unknown", "lossless", "lossy"]
Boundary = Literal["pupil", "limbus", "upper_eyelid", "lower_eyelid"]

# The codes that ISO/IEC 19794-6, ISO/IEC 39794-6 and ANSI/NIST-ITL share. Code 0 is "not stated".
UNCROPPED, VGA, CROPPED, MASKED = IMAGE_TYPES = (1, 2, 3, 7)
CROP_WIDTH, CROP_HEIGHT = 3.2, 2.4  # of a CROPPED or MASKED image, in iris radii
EYE_LABELS: dict[int, Eye] = {1: "right", 2: "left"}
ORIENTATIONS: dict[int, Orientation] = {1: "normal", 2: "flipped"}
COMPRESSION_HISTORIES: dict[int, CompressionHistory] = {1: "lossless", 2: "lossy"}
# For a container without a field for the history: a Type-17 record's comment, or a `Comment` of the client's PNG.
HISTORY_COMMENTS: dict[bytes, CompressionHistory] = {
    b"Compression history: lossy": "lossy",
    b"Compression history: unknown": "unknown",
}
# A roll angle is stored counterclockwise, in units of 1 / 65535 of a turn. The code 65535 itself is "not stated".
UNKNOWN_ANGLE = 0xFFFF


def get_code[T](codes: Mapping[int, T], value: T | None) -> int:
    return next((code for code, candidate in codes.items() if candidate == value), 0)


def encode_roll(roll_degrees: float | None) -> int:
    return UNKNOWN_ANGLE if roll_degrees is None else round(-roll_degrees / 360 * UNKNOWN_ANGLE) % UNKNOWN_ANGLE


def decode_roll(code: int) -> float | None:
    """Clockwise degrees, from -180 to 180."""
    return math.remainder(-code / UNKNOWN_ANGLE * 360, 360) if 0 <= code < UNKNOWN_ANGLE else None


def check_image_type(image_type: int) -> int:
    if image_type not in IMAGE_TYPES:
        raise UnsupportedFormat("The record's image type is none of 1, 2, 3 and 7.")
    return image_type


class CaptureTime(NamedTuple):
    """A UTC time. A record may omit the finer components, which are then None."""

    year: int
    month: int | None = None
    day: int | None = None
    hour: int | None = None
    minute: int | None = None
    second: int | None = None
    millisecond: int | None = None

    @classmethod
    def from_components(cls, components: Iterable[int | None]) -> CaptureTime | None:
        """The components before the first None, or None if those are no valid time."""
        leading = takewhile(lambda component: component is not None, components)
        stated = [component or 0 for component in leading]
        year, month, day, hour, minute, second, millisecond = (*stated, *(0, 1, 1, 0, 0, 0, 0)[len(stated) :])
        try:
            datetime(year, month, day, hour, minute, second, 1000 * millisecond)
        except ValueError, OverflowError:
            return None
        return cls(*stated)


@dataclass(frozen=True)
class RawLayout:
    """The layout of row-major, channel-interleaved samples: one byte each up to 8 bits, else two, big-endian."""

    width: int
    height: int
    channel_count: int = 1


@dataclass(frozen=True)
class Capture:
    """An attribute is None where the container does not state it.

    Attributes:
        payload: an image file, samples in `raw_layout`, or a caller's (H, W) or (H, W, C) array.
        page: the zero-based frame of a payload that has several.
        frames: those of an image file, which its captures share.
        declared_size: the width and height in pixels that a record's header gives.
        bit_depth: the significant bits of each sample.
        compression_history: a record's statement, or that of a PIL image's format; the payload's own encoding may be
            lossy regardless.
        roll_degrees: the clockwise angle of the line through both eyes, in the image as stored.
    """

    payload: bytes | np.ndarray = field(repr=False)
    _: KW_ONLY
    page: int = 0
    frames: FrameIndex | None = field(default=None, repr=False, compare=False)
    eye: Eye | None = None
    captured_at: CaptureTime | None = None
    horizontal_orientation: Orientation | None = None
    vertical_orientation: Orientation | None = None
    image_type: int | None = None
    declared_size: tuple[int, int] | None = None
    bit_depth: int | None = None
    raw_layout: RawLayout | None = None
    compression_history: CompressionHistory | None = None
    roll_degrees: float | None = None

    @property
    def frame_count(self) -> int:
        return self.frames.frame_count if self.frames else 1

    @property
    def mirrored(self) -> bool:
        return self.horizontal_orientation == "flipped"


@dataclass(frozen=True, kw_only=True)
class EncodedCapture(Capture):
    """An 8-bit grey crop, as the codecs write it. Coordinates are in the crop's pixels.

    Attributes:
        boundaries: (x, y) vertices inside the crop.
    """

    payload: bytes = field(repr=False)
    captured_at: CaptureTime = field()
    image_type: int = field()
    declared_size: tuple[int, int] = field()
    compression: Compression
    limbus: Circle
    quality_score: int
    boundaries: Mapping[Boundary, Sequence[tuple[int, int]]] = field(default_factory=dict, repr=False)

    def compute_localization(self) -> list[int]:
        """The minimum and maximum of the iris centre's x, of its y, and of the iris diameter."""
        values = self.limbus.x, self.limbus.y, 2 * self.limbus.r
        return [bound(value) for value in values for bound in (math.floor, math.ceil)]
