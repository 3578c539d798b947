"""The result for one iris."""

import base64
import io
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from limbal.geometry import Circle, Ellipse, Eyelids, Point
from limbal.schemas.base import Model, define_optional_field
from limbal.schemas.measures import Quality
from limbal.schemas.options import Eye, EyeSource, Method

if TYPE_CHECKING:
    import numpy as np


class ImageInfo(Model):
    width: int
    height: int
    bit_depth: int
    """The depth by which the samples were scaled."""
    frame_count: int = 1
    """The frames or pages in the file. Only a batch and an enrollment read those after the first."""
    eye: Eye | None = define_optional_field()
    """The subject's own left or right, when a record states it."""


class Contours(Model):
    pupil_outline: list[Point]
    pupil_ellipse: Ellipse
    limbus_ellipse: Ellipse


class StageImage(Model):
    name: str
    png: str
    """Base64 PNG, at the method's working size."""


class Result(Model):
    """Coordinates are pixels of the upright image; (0, 0) is the centre of the top-left pixel."""

    index: int | None = define_optional_field()
    """In a batch, the position of the part that this result came from."""
    frame: int | None = define_optional_field()
    """In a batch, the frame of that part, from 0."""
    method: Method
    model_version: str
    image: ImageInfo
    eye: Eye | None
    """The subject's own left or right; null if the side is unknown or in doubt."""
    eye_source: EyeSource | None
    roll_degrees: float | None
    """The angle of the line through both irises, clockwise in the image; null for a lone eye."""
    orientation_degrees: Literal[0, 90, 180, 270] | None = None
    """The eye's clockwise rotation in the image; null when in doubt."""
    off_axis_degrees: float | None
    """The gaze's angle from the camera's axis; null if it cannot be estimated."""
    pupil_visible: bool
    """False when the pupil's circle is an estimate, because no edge shows."""
    pupil: Circle
    limbus: Circle
    eyelids: Eyelids
    confidence: float = Field(ge=0, le=1)
    """Falls when the segmentation is likely to be wrong."""
    other_irises: int
    """How many more irises were seen in the image."""
    mask_png: str
    """Base64 PNG. 255 on usable iris texture, 0 elsewhere."""
    quality: Quality
    timings_ms: dict[str, float]
    layers_png: str | None = define_optional_field(
        "Base64 PNG. 0 background, 1 usable iris, 2 pupil, 3 lash, 4 reflection."
    )
    overlay_png: str | None = define_optional_field("Base64 PNG. The image with the mask, circles and lids drawn.")
    image_png: str | None = define_optional_field(
        "Base64 PNG. The decoded, upright image, for viewers that cannot read the upload."
    )
    polar_png: str | None = define_optional_field("Base64 PNG. The 512x64 rubber sheet, with the pupil at the top.")
    polar_mask_png: str | None = define_optional_field("Base64 PNG. The mask on the rubber sheet.")
    contours: Contours | None = define_optional_field()
    stages: list[StageImage] | None = define_optional_field()

    @property
    def mask(self) -> np.ndarray:
        """True on usable iris texture."""
        return decode_base64_png(self.mask_png) > 0


class Irises(Model):
    irises: list[Result]
    """Ordered by `limbus.x`."""


def decode_base64_png(text: str) -> np.ndarray:
    """The pixels of one of a result's base64 images."""
    import numpy as np
    from PIL import Image

    return np.asarray(Image.open(io.BytesIO(base64.b64decode(text))))
