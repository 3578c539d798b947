"""Shapes, in pixels: (0, 0) is the centre of the top-left pixel and y grows downwards."""

import math
from dataclasses import dataclass

Point = tuple[float, float]
Box = tuple[slice, slice]  # rows, columns


@dataclass(frozen=True, slots=True)
class Circle:
    x: float
    y: float
    r: float

    def compute_centre_distance(self, other: Circle) -> float:
        return math.hypot(self.x - other.x, self.y - other.y)

    def compute_max_distance(self, other: Circle) -> float:
        """The Hausdorff distance between the two circles."""
        return self.compute_centre_distance(other) + abs(self.r - other.r)


@dataclass(frozen=True, slots=True)
class Ellipse:
    """`major` and `minor` are semi-axes; `angle` rotates the major axis from +x towards +y, in degrees."""

    x: float
    y: float
    major: float
    minor: float
    angle: float

    @classmethod
    def from_circle(cls, circle: Circle) -> Ellipse:
        return cls(circle.x, circle.y, circle.r, circle.r, 0.0)

    @property
    def circle(self) -> Circle:
        """The circle of the same centre and area."""
        return Circle(self.x, self.y, math.sqrt(self.major * self.minor))


@dataclass(frozen=True, slots=True)
class Eyelid:
    """An eyelid's edge. `line` and `curve`, points on a parabola, span the limbus from left to right."""

    line: tuple[Point, Point]
    curve: tuple[Point, ...]
    cut_y: float


@dataclass(frozen=True, slots=True)
class Eyelids:
    """An eyelid is None where it does not occlude the iris."""

    upper: Eyelid | None = None
    lower: Eyelid | None = None
