"""The segmentation methods. Each module or package here is named after its method and exports `build_method`."""

from collections.abc import Callable

from limbal.imaging.source import SourceImage
from limbal.results import IrisInstance

# Returns every iris, in descending order of confidence, or raises `NoIris`. Unless the second argument is true, a
# method may leave the eyelids and the pupil's outline empty.
SegmentIrises = Callable[[SourceImage, bool], list[IrisInstance]]
