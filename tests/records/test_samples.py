"""Records that other implementations wrote. These run when LIMBAL_DATA names the data directory."""

import os
from pathlib import Path

import pytest

from limbal.formats.containers import decode_capture, read_captures
from limbal.schemas.options import MAX_PIXELS

pytestmark = pytest.mark.skipif(not os.environ.get("LIMBAL_DATA"), reason="LIMBAL_DATA is not set")

EXPECTED_CAPTURES = {
    "39794-6.der": [("right", 640, 480)],
    "biomdi-2005-two-eyes.iso": [("left", 640, 480), ("right", 640, 480)],
    "biomdi-2011.iso": [("left", 76, 47)],
    "type-17.an2": [(None, 449, 312)],
    "type-17-mandatory-only.an2": [(None, 449, 312)],
}


@pytest.mark.parametrize("name", EXPECTED_CAPTURES)
def test_sample_record_is_decoded(name):
    captures = read_captures(Path(os.environ["LIMBAL_DATA"], "records/val/images", name).read_bytes())
    decoded = [(capture.eye, *decode_capture(capture, MAX_PIXELS).pixels.shape[1::-1]) for capture in captures]
    assert decoded == EXPECTED_CAPTURES[name]
