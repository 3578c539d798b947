"""Reservations under the default budget, for files whose headers declare 64 megapixels."""

import struct

import pytest
from PIL import Image

from benchmarks.images import encode_image
from limbal.errors import TooLarge
from limbal.formats.capture import Capture
from limbal.operations.compare import CompareIrises
from limbal.operations.record import BuildRecord
from limbal.operations.segment import SegmentIris, SegmentIrises
from limbal.schemas.options import MAX_PIXELS
from limbal.schemas.parameters import SegmentParameters
from limbal.settings import load_settings
from limbal.workers.admission import compute_reservation
from tests.support.files import build_png_with_declared_size

BUDGET_BYTES = load_settings(workers=2).memory_budget_bytes
LARGEST_PNG = build_png_with_declared_size(8000, 8000)
FULL_SIZE_OUTPUTS = ("image", "overlay")


class SegmentFrames(SegmentIris):
    def describe_footprint(self):
        return super().describe_footprint()._replace(accumulates_outputs=True)


def compute_default_reservation(operation, files, include=()):
    footprint = operation(SegmentParameters(include=include)).describe_footprint()
    return compute_reservation(footprint, [Capture(file) for file in files], MAX_PIXELS, BUDGET_BYTES)


@pytest.mark.parametrize("operation", [SegmentIris, SegmentFrames, CompareIrises])
def test_an_ordinary_or_unreadable_file_needs_no_reservation(png, operation):
    assert compute_default_reservation(operation, [png, b"junk"], FULL_SIZE_OUTPUTS) == 0


def test_the_largest_jpeg_2000_with_alpha_is_admitted_but_not_twice():
    small_file = encode_image(Image.new("RGBA", (99, 99)), "JPEG2000")
    file = small_file.replace(struct.pack(">II", 99, 99), struct.pack(">II", 8000, 8000))
    assert BUDGET_BYTES / 2 < compute_default_reservation(SegmentIris, [file]) < BUDGET_BYTES


def test_the_largest_response_is_admitted_but_not_twice():
    assert BUDGET_BYTES / 2 < compute_default_reservation(SegmentIris, [LARGEST_PNG], FULL_SIZE_OUTPUTS) < BUDGET_BYTES


@pytest.mark.parametrize(
    ("operation", "capture_count", "include", "cause"),
    [
        (SegmentIrises, 1, FULL_SIZE_OUTPUTS, "`include`"),
        (SegmentFrames, 3, ("image",), "`include`"),
        (BuildRecord, 16, (), "budget"),
    ],
)
def test_a_job_that_cannot_fit_is_refused(operation, capture_count, include, cause):
    with pytest.raises(TooLarge, match=cause):
        compute_default_reservation(operation, [LARGEST_PNG] * capture_count, include)
