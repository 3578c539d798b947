"""Files built byte by byte from their specifications, and other things that several tests need."""

import os
import struct
import subprocess
import time
import zlib

import numpy as np

from benchmarks.images import encode_image
from benchmarks.servers import LIMBAL_COMMAND
from tests.support.eyes import SUBJECTS, load_eye

BLANK_PNG = encode_image(np.full((120, 160), 128, np.uint8))
RIGHT, LEFT = 1, 2


def compute_iou(first, second):
    return (first & second).sum() / (first | second).sum()


def build_png_with_declared_size(width, height):
    """A tiny file whose header claims this size."""
    header = b"IHDR" + struct.pack(">II", width, height) + BLANK_PNG[24:29]
    return BLANK_PNG[:12] + header + struct.pack(">I", zlib.crc32(header)) + BLANK_PNG[33:]


def build_2011_record(*eyes, image_format=14, size=(640, 480), depth=8, image_type=1, qualities=1):
    """`eyes` are (label, payload) pairs."""
    body = b""
    for number, (label, payload) in enumerate(eyes, 1):
        rest = bytes(14) + bytes([qualities]) + bytes(5 * qualities)
        rest += struct.pack(">HBBBBHHB", number, label, image_type, image_format, 0, *size, depth)
        rest += bytes(18) + struct.pack(">I", len(payload)) + payload
        body += struct.pack(">I", 4 + len(rest)) + rest
    return b"IIR\0" + b"020\0" + struct.pack(">IHBB", 16 + len(body), len(eyes), 0, len(eyes)) + body


def build_2005_record(*eyes, image_format=14, size=(640, 480), depth=8, polar=0):
    body = b"".join(struct.pack(">BHHBHHI", label, 1, 1, 80, 0, 0, len(payload)) + payload for label, payload in eyes)
    header = struct.pack(">IHBHHHHHHBB", 45 + len(body), 0, len(eyes), 45, 0, 0, image_format, *size, depth, polar)
    return b"IIR\0" + b"010\0" + header + bytes(16) + body


def assert_problem(response, status, code, cause=""):
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert (response.status_code, problem["status"], problem["code"]) == (status, status, code)
    assert cause in problem["detail"]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def run_limbal(*arguments, **environment):
    command = [*LIMBAL_COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ | environment)


def write_labelled_directory(directory, count):
    for name in ("images", "labels"):
        (directory / name).mkdir(parents=True)
    for index in range(count):
        eye = load_eye(SUBJECTS[index])
        (directory / f"images/{index}.png").write_bytes(encode_image(eye.image))
        (directory / f"labels/{index}.png").write_bytes(encode_image(eye.ring))
    return directory
