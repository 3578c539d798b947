import os
import struct
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.images import encode_image
from limbal.errors import TooLarge
from limbal.formats.images.decoding import decode_image
from limbal.formats.images.frames import FrameIndex
from limbal.formats.images.headers import estimate_image_cost
from limbal.formats.images.segments import MAX_TIFF_DIRECTORY_COUNT
from tests.support.files import build_png_with_declared_size
from tests.support.image_files import HEIC_DIRECTORY, encode_tiff, encode_tiff_pages

PIXELS = np.zeros((480, 640, 3), np.uint8)
FILES = {name: encode_image(PIXELS, name) for name in ("PNG", "JPEG", "BMP", "TIFF", "JPEG2000", "WEBP", "PPM", "AVIF")}
FILES["HEIC"] = (HEIC_DIRECTORY / "colour.heic").read_bytes()
# Prints the growth of the peak resident memory during a decode, after a small file has loaded the library.
MEASURE_PEAK_SCRIPT = """
import re, sys
from pathlib import Path
from limbal.formats.images.decoding import decode_image
def read_status(name):
    return 1024 * int(re.search(name + r":\\s+(\\d+)", Path("/proc/self/status").read_text())[1])
decode_image(Path(sys.argv[1]).read_bytes())
data, baseline = Path(sys.argv[2]).read_bytes(), read_status("VmRSS")
decode_image(data)
print(read_status("VmHWM") - baseline)
"""


def estimate_peak_bytes(file):
    return estimate_image_cost(file)[1]


def run_python(script, *arguments, **environment):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | environment).stdout


def build_jpeg2000_with_declared_size(samples, side):
    codestream = imagecodecs.jpeg2k_encode(samples, codecformat="j2k")
    return codestream[:8] + struct.pack(">6I", side, side, 0, 0, side, side) + codestream[32:]


@pytest.mark.parametrize("name", FILES)
def test_the_header_gives_the_pixel_count_and_enforces_the_limit(name):
    pixel_count, peak_bytes = estimate_image_cost(FILES[name])
    assert (pixel_count, FrameIndex(FILES[name]).frame_count) == (640 * 480, 1)
    assert peak_bytes > PIXELS.nbytes
    with pytest.raises(TooLarge, match="640x480"):
        decode_image(FILES[name], pixel_count - 1)


@pytest.mark.parametrize("file", [b"", b"text", FILES["PNG"][:20], build_png_with_declared_size(9000, 9000)])
def test_a_file_that_is_refused_by_its_header_costs_nothing(file):
    assert (estimate_peak_bytes(file), FrameIndex(file).frame_count) == (0, 1)


@given(st.sampled_from(list(FILES)), st.integers(0, 400), st.binary(max_size=8), st.integers(0, 800))
def test_the_estimate_never_raises(name, index, replacement, length):
    file = bytearray(FILES[name][:length])
    file[index : index + len(replacement)] = replacement
    assert 0 <= estimate_peak_bytes(bytes(file)) < 1.5 * 2**30


def test_each_tiff_page_has_its_own_cost():
    file = encode_tiff_pages((PIXELS[:10, :10], {}), (PIXELS, {}))
    assert [estimate_image_cost(file, page=page)[0] for page in range(3)] == [100, 640 * 480, 0]


def test_a_tiff_whose_directory_links_to_itself_has_one_page():
    file = bytearray(encode_tiff(PIXELS))
    struct.pack_into("<I", file, 10 + 12 * file[8], 8)
    assert FrameIndex(bytes(file)).frame_count == 1


def test_a_tiff_with_too_many_pages_is_too_large():
    directories = (struct.pack("<HI", 0, 14 + 6 * index) for index in range(MAX_TIFF_DIRECTORY_COUNT + 2))
    with pytest.raises(TooLarge, match="1,024 pages"):
        decode_image(b"II*\0\x08\0\0\0" + b"".join(directories))


def test_a_decode_that_needs_too_much_memory_is_refused():
    rgba = np.zeros((8, 8, 4), np.uint8)
    assert 2**30 < estimate_peak_bytes(build_jpeg2000_with_declared_size(rgba, 8000)) < 1.32 * 2**30
    with pytest.raises(TooLarge, match="4 channels of 16 bits needs"):
        decode_image(build_jpeg2000_with_declared_size(rgba.astype(np.uint16), 8000))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("name", "channel_count", "options"),
    [
        ("JPEG", 3, {"progressive": True, "subsampling": 0}),
        ("PNG", 4, {"compress_level": 1}),
        ("JPEG2000", 4, {}),
        ("WEBP", 4, {"lossless": True, "method": 0}),
        ("TIFF", 4, {"compression": "tiff_lzw"}),
    ],
)
def test_the_estimate_bounds_the_peak_memory(name, channel_count, options, tmp_path):
    (small := tmp_path / "small").write_bytes(encode_image(PIXELS[:8, :8], name))
    (large := tmp_path / "large").write_bytes(
        encode_image(np.full((2000, 3000, channel_count), 9, np.uint8), name, **options)
    )
    peak_bytes = int(run_python(MEASURE_PEAK_SCRIPT, small, large))
    assert peak_bytes <= estimate_peak_bytes(large.read_bytes()) <= 2 * peak_bytes


def test_headers_and_plain_jpeg_import_no_other_library(tmp_path):
    (path := tmp_path / "eye.jpg").write_bytes(FILES["JPEG"])
    script = """
import sys
from limbal.formats.images import headers
from limbal.formats import sources
data = sources.read_source(sys.argv[1])
headers.estimate_image_cost(data)
print(sys.modules.keys() & {"numpy", "cv2", "PIL"})
from limbal.formats.images.decoding import decode_image
decode_image(data)
print(sys.modules.keys() & {"PIL", "imagecodecs", "pillow_heif"})
"""
    assert run_python(script, path).split() == ["set()", "set()"]


def test_no_decoder_writes_a_temporary_file(tmp_path):
    for name, file in FILES.items():
        (tmp_path / name).write_bytes(file)
    # With a file size limit of zero, the first write to any regular file terminates the process.
    script = """
import resource, signal, sys
from pathlib import Path
from limbal.formats.images.decoding import decode_image
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
print(sum(decode_image(path.read_bytes()).pixels.shape == (480, 640, 3) for path in Path(sys.argv[1]).iterdir()))
"""
    assert int(run_python(script, tmp_path, PYTHONDONTWRITEBYTECODE="1")) == len(FILES)
