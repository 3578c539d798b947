"""The matcher's rubber sheet: all that an encoder reads of a capture, and so the form in which an iris is stored."""

import struct
from dataclasses import dataclass, field, replace
from typing import Self

import cv2
import numpy as np
from isal import isal_zlib

from limbal.geometry import Ellipse
from limbal.imaging.decimation import decimate_iris
from limbal.imaging.sampling import sample_points
from limbal.recognition.normalization import compute_rubber_sheet_grid
from limbal.recognition.overlay import PATCH_SIZE, extract_pupil_patch
from limbal.recognition.periodic import remove_periodic_pattern
from limbal.results import Segmentation

RING_COUNT, RAY_COUNT = 32, 256
SATURATED_LEVEL = 250
FORMAT_VERSION = 1
_HEADER = struct.Struct("<Bd")  # the version and `periodic_fraction`; zlib data of `levels` and `pupil_patch` follow


@dataclass(frozen=True, eq=False)
class Sheet:
    """An iris as an unmirrored camera sees it. It identifies a person, so no interface returns it.

    Attributes:
        levels: (RING_COUNT, RAY_COUNT) uint8 grey levels, 0 where masked. Rays run clockwise from +x.
        pupil_patch: see `extract_pupil_patch`.
        periodic_fraction: the fraction of the texture's power that was removed as a periodic pattern.
    """

    levels: np.ndarray = field(repr=False)
    pupil_patch: np.ndarray = field(repr=False, default_factory=lambda: np.zeros((PATCH_SIZE, PATCH_SIZE), np.int8))
    periodic_fraction: float = 0.0

    def mirror(self, *, is_vertical: bool = False) -> Self:
        """The sheet of the image flipped from left to right, or from top to bottom."""
        rays = (0 if is_vertical else RAY_COUNT // 2) - np.arange(RAY_COUNT)
        patch = np.flip(self.pupil_patch, 0 if is_vertical else 1)
        return replace(self, levels=self.levels.take(rays, 1, mode="wrap"), pupil_patch=patch)

    def to_bytes(self) -> bytes:
        planes = isal_zlib.compress(self.levels.tobytes() + self.pupil_patch.tobytes())
        return _HEADER.pack(FORMAT_VERSION, self.periodic_fraction) + planes

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        version, periodic_fraction = _HEADER.unpack_from(content)
        if version != FORMAT_VERSION:
            raise ValueError(f"The sheet has format version {version}; expected {FORMAT_VERSION}.")
        planes = np.frombuffer(isal_zlib.decompress(content[_HEADER.size :]), np.uint8)
        levels, patch = np.split(planes, [RING_COUNT * RAY_COUNT])
        return cls(levels.reshape(RING_COUNT, -1), patch.view(np.int8).reshape(PATCH_SIZE, -1), periodic_fraction)


def extract_sheet(result: Segmentation) -> Sheet:
    iris = result.iris
    window, crop, mask = decimate_iris(result.source, iris)
    pupil, limbus = (window.map_ellipse_from_image(ellipse) for ellipse in (iris.pupil_ellipse, iris.limbus_ellipse))
    sheet = unwrap_crop(crop, mask, pupil, limbus)
    if result.mirrored:
        sheet = sheet.mirror()
    return sheet.mirror(is_vertical=True) if result.capture.vertical_orientation == "flipped" else sheet


def unwrap_crop(crop: np.ndarray, mask: np.ndarray, pupil: Ellipse, limbus: Ellipse) -> Sheet:
    """`crop` and `mask` are (H, W) uint8; the mask is 255 on usable texture."""
    # Clipped pixels have no texture, and would give the same bits in every iris.
    mask = mask & cv2.inRange(crop, 1, SATURATED_LEVEL - 1)
    cleaned, periodic_fraction = remove_periodic_pattern(crop, mask)
    x, y = compute_rubber_sheet_grid(pupil, limbus, RING_COUNT, RAY_COUNT)
    levels = np.maximum(sample_points(cleaned, x, y), 1) & cv2.remap(mask, x, y, cv2.INTER_NEAREST)
    return Sheet(levels, extract_pupil_patch(crop, mask, pupil, limbus), periodic_fraction)
