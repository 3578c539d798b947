"""What a method finds, and the result that callers get."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from limbal.geometry import Box, Circle, Ellipse, Eyelids
from limbal.schemas.measures import Quality
from limbal.schemas.options import Eye, EyeSource, Method

if TYPE_CHECKING:
    from limbal.formats.capture import Capture
    from limbal.imaging.source import SourceImage


class Layer(IntEnum):
    BACKGROUND = 0
    USABLE = 1
    PUPIL = 2
    LASH = 3
    REFLECTION = 4


@dataclass(frozen=True, eq=False)
class Stage:
    """One step of a method, at its working size. `highlight` covers the same area, and is positive on its output."""

    name: str
    image: np.ndarray
    highlight: np.ndarray | None = None
    circles: tuple[Circle, ...] = ()
    eyelids: Eyelids = field(default_factory=Eyelids)


@dataclass(frozen=True, eq=False, kw_only=True)
class IrisInstance:
    """One iris, in image pixels.

    Attributes:
        closed_partner: the subject's other eye, if it was seen closed.
        pupil_outline: (64, 2) x and y.
        label_map: the uint8 `Layer` of each pixel inside `box`; everything outside is background.
        build_stages: called only on request. It must be picklable, as a `partial` of a module's function is.
    """

    pupil: Circle
    limbus: Circle
    eyelids: Eyelids
    confidence: float
    pupil_visible: bool = True
    off_axis_degrees: float | None = None
    closed_partner: Circle | None = field(default=None, repr=False)
    pupil_ellipse: Ellipse = field(repr=False)
    limbus_ellipse: Ellipse = field(repr=False)
    pupil_outline: np.ndarray = field(repr=False)
    box: Box = field(repr=False)
    label_map: np.ndarray = field(repr=False)
    build_stages: Callable[[], list[Stage]] = field(default=list, repr=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class Segmentation:
    """The result for one iris.

    Attributes:
        source: the whole decoded image, which the results of one image share.
        bit_depth: the depth by which its samples were scaled.
        is_lossy: whether its pixels went through lossy compression; None if that is unknown.
    """

    iris: IrisInstance
    method: Method
    model_version: str
    eye: Eye | None
    eye_source: EyeSource | None
    roll_degrees: float | None
    orientation_degrees: int | None
    mirrored: bool = field(repr=False)
    other_irises: int
    quality: Quality = field(repr=False)
    capture: Capture = field(repr=False)
    source: SourceImage = field(repr=False)
    bit_depth: int = field(repr=False)
    is_lossy: bool | None = field(repr=False)
    timings_ms: dict[str, float] = field(repr=False)

    @property
    def pupil(self) -> Circle:
        return self.iris.pupil

    @property
    def limbus(self) -> Circle:
        return self.iris.limbus

    @property
    def eyelids(self) -> Eyelids:
        return self.iris.eyelids

    @property
    def confidence(self) -> float:
        return self.iris.confidence

    @property
    def pupil_visible(self) -> bool:
        return self.iris.pupil_visible

    @property
    def off_axis_degrees(self) -> float | None:
        return self.iris.off_axis_degrees

    @property
    def frame_count(self) -> int:
        """The frames or pages in the file."""
        return self.capture.frame_count

    @property
    def pixels(self) -> np.ndarray:
        """The upright image: (H, W) grey or (H, W, 3) RGB, uint8."""
        return self.source.pixels

    @cached_property
    def stages(self) -> list[Stage]:
        return self.iris.build_stages()

    @cached_property
    def layers(self) -> np.ndarray:
        """The (H, W) uint8 `Layer` of each pixel."""
        return self.pad_to_image(self.iris.label_map)

    @cached_property
    def mask(self) -> np.ndarray:
        """(H, W) bool, True on usable iris texture."""
        return self.pad_to_image(self.iris.label_map == Layer.USABLE.value)

    def pad_to_image(self, values: np.ndarray) -> np.ndarray:
        """Zero-pad an array of the label map's shape to (H, W)."""
        padded = np.zeros(self.source.grey.shape, values.dtype)
        padded[self.iris.box] = values
        return padded
