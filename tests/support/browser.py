"""Chromium with a fake camera that plays the synthetic eyes."""

import shutil
from contextlib import contextmanager

import numpy as np
from playwright.sync_api import sync_playwright

from tests.support.eyes import load_eye

INSECURE_HOST = "station.test"  # resolves to loopback, but is not a secure context


def join_eyes(right="subject_1", left="subject_3"):
    """A scanner's two-eye frame, in which the subject's right eye is on the left."""
    return np.hstack([load_eye(right).image, load_eye(left).image])


class FakeCamera:
    """Chromium opens the video file when the camera starts, and reads each frame as it plays."""

    def __init__(self, path):
        self.path = path

    def show_frame(self, grey):
        """Play an (H, W) uint8 image. A running camera follows if the size is unchanged."""
        height, width = grey.shape
        luma = np.rint(16 + grey * (219 / 255)).astype(np.uint8)
        header = f"YUV4MPEG2 W{width} H{height} F8:1 Ip A1:1 C420jpeg\nFRAME\n".encode()
        self.path.touch()
        with self.path.open("r+b") as file:  # in place, so that a running camera never reads an empty file
            file.write(header + luma.tobytes() + b"\x80" * (grey.size // 2))
            file.truncate()

    def disconnect(self):
        self.path.unlink(missing_ok=True)


@contextmanager
def launch_browser(camera):
    arguments = [
        "--disable-quic",
        "--disable-gpu",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={camera.path}",
        f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)
