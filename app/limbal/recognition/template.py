"""An iris template. A process without NumPy can unpickle it."""

import math
import struct
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

if TYPE_CHECKING:
    import numpy as np

    from limbal.recognition.correlation import Spectra

# Above these, a pattern lies over the iris. Clean irises stay below 0.08 and 6.
MAX_PERIODIC_FRACTION, MAX_SYMMETRY = 0.1, 6.5
_HEADER = struct.Struct("<3H5d")


class Calibration(NamedTuple):
    """Fitted to one encoder, and stored in its model file.

    Attributes:
        threshold_score: the score that maps to the distance MATCH_THRESHOLD.
        pattern_model: the JSON of `limbal.recognition.evidence`'s model.
    """

    threshold_score: float
    pattern_model: str


@dataclass(frozen=True)
class Template:
    """An iris code. It identifies a person, so no interface returns it. Only those of one encoder can be matched.

    Attributes:
        shape: the code's channels, rings and angles.
        bits: the packed bits that are +1, then those that are -1.
        pupil_patch: that of its sheet, as is `periodic_fraction`.
        correlation_area: the number of bits for each independent one.
        symmetry: the code's best score against its own mirror image or a rotation of itself.
        inner_contrast, outer_contrast: the logarithms of the texture's relative amplitude in those rings.
    """

    shape: tuple[int, int, int]
    bits: bytes = field(repr=False)
    pupil_patch: bytes = field(repr=False)
    correlation_area: float
    symmetry: float
    periodic_fraction: float
    inner_contrast: float
    outer_contrast: float
    calibration: Calibration = field(repr=False)

    @property
    def has_pattern(self) -> bool:
        return self.periodic_fraction > MAX_PERIODIC_FRACTION or self.symmetry > MAX_SYMMETRY

    @property
    def code(self) -> np.ndarray:
        """int8: +1, -1, or 0 where masked. Rings run outwards, and angles clockwise around the whole circle."""
        import numpy as np

        planes = np.unpackbits(np.frombuffer(self.bits, np.uint8)).view(np.int8).reshape(2, *self.shape)
        return planes[0] - planes[1]

    @cached_property
    def spectra(self) -> Spectra:
        from limbal.recognition.correlation import compute_spectra

        return compute_spectra(self.code, self.correlation_area)

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves out the cached spectra."""
        return Template, tuple(getattr(self, attribute.name) for attribute in fields(self))

    def to_bytes(self) -> bytes:
        """For a cache under the encoder's `identity`: unlike a sheet's, this format may change."""
        scalars = self.correlation_area, self.symmetry, self.periodic_fraction, self.inner_contrast, self.outer_contrast
        return _HEADER.pack(*self.shape, *scalars) + self.bits + self.pupil_patch

    @classmethod
    def from_bytes(cls, content: bytes, calibration: Calibration) -> Self:
        values = _HEADER.unpack_from(content)
        end = _HEADER.size + math.prod(values[:3]) // 4
        return cls(values[:3], content[_HEADER.size : end], content[end:], *values[3:], calibration)  # type: ignore[call-arg]
