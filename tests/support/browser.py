"""Chromium with a fake camera that plays the synthetic eyes, and Debian's Firefox and WebKit."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import closing, contextmanager

import httpx
import numpy as np
import websocket
from PIL import Image
from playwright.sync_api import sync_playwright

import limbal
from benchmarks.degradations import blur_iris
from benchmarks.servers import HttpConnection, find_free_port
from tests.support.eyes import load_eye
from tests.support.files import wait_until

INSECURE_HOST = "station.test"  # resolves to loopback, but is not a secure context


def join_eyes(right="subject_1", left="subject_3"):
    """A scanner's two-eye frame, in which the subject's right eye is on the left."""
    return np.hstack([load_eye(right).image, load_eye(left).image])


def build_frame_with_blurred_left_eye():
    left_image = load_eye("subject_3").image
    return np.hstack([load_eye("subject_1").image, blur_iris(left_image, limbal.segment(left_image), 0.15)])


def build_webcam_frame():
    """Two eyes as an ordinary webcam shows them: 1280x720, with irises 28 pixels across."""
    frame = np.full((720, 1280), 170, np.uint8)
    for left, name in ((526, "subject_1"), (674, "subject_3")):
        frame[330:390, left : left + 80] = Image.fromarray(load_eye(name).image).reduce(8)
    return frame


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


@contextmanager
def _run_process_group(command, port, **environment):
    """Run `command` until the block ends. It is ready once it answers HTTP on `port`."""
    with subprocess.Popen(command, env=os.environ | environment, start_new_session=True) as process:
        try:
            wait_until(lambda: HttpConnection(port).request("/status")[0] != 0)
            yield
        finally:
            os.killpg(process.pid, signal.SIGTERM)


@contextmanager
def open_in_firefox(url, profile_directory):
    """Yields a function that calls a script with one string, over WebDriver BiDi. Debian has no geckodriver."""
    port = find_free_port()
    command = ["firefox-esr", "--headless", "--profile", profile_directory, f"--remote-debugging-port={port}"]
    with (
        _run_process_group(command, port),
        closing(websocket.create_connection(f"ws://127.0.0.1:{port}/session", 120, suppress_origin=True)) as connection,
    ):

        def send_command(method, **parameters):
            connection.send(json.dumps({"id": 0, "method": method, "params": parameters}))
            response = json.loads(connection.recv())
            assert response["type"] == "success", response
            return response["result"]

        def evaluate_script(script, argument):
            expression = f"({script})({json.dumps(argument)}).then(JSON.stringify)"
            outcome = send_command("script.evaluate", expression=expression, target=target, awaitPromise=True)
            assert outcome["type"] == "success", outcome
            return json.loads(outcome["result"]["value"])

        send_command("session.new", capabilities={})
        target = {"context": send_command("browsingContext.getTree")["contexts"][0]["context"]}
        send_command("browsingContext.navigate", url=url, wait="complete", **target)
        yield evaluate_script


@contextmanager
def open_in_webkit(url):
    """Yields a function that calls a script with one string, over WebDriver. Playwright drives only its own WebKit."""
    port = find_free_port()
    command = ["xvfb-run", "--auto-servernum", "WebKitWebDriver", f"--port={port}"]
    with (
        _run_process_group(command, port, WEBKIT_DISABLE_COMPOSITING_MODE="1"),  # software OpenGL is slow to start
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):

        def send_command(path, **body):
            response = client.post(path, json=body)
            assert response.is_success, response.text
            return response.json()["value"]

        session_path = "/session/" + send_command("/session", capabilities={})["sessionId"]
        send_command(f"{session_path}/url", url=url)
        yield lambda script, argument: send_command(
            f"{session_path}/execute/sync", script=f"return ({script})(arguments[0])", args=[argument]
        )
