"""An iris template. Imports only the standard library."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Template:
    """An iris code and the mask of its valid bits. It identifies a person, so no interface returns or stores it.

    `correlation_area` is the number of bits for each independent one.
    """

    code: bytes = field(repr=False)
    mask: bytes = field(repr=False)
    correlation_area: float
    roll_degrees: float
