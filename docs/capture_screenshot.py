"""Writes docs/pictures/page.jpg: a live capture of synthetic eyes. Run `python -m docs.capture_screenshot`."""

import tempfile
from pathlib import Path

from benchmarks.servers import Service
from tests.support.browser import FakeCamera, build_frame_with_blurred_left_eye, launch_browser

OUTPUT_PATH = Path(__file__).with_name("pictures") / "page.jpg"


def capture_screenshot() -> None:
    with tempfile.TemporaryDirectory() as directory, Service() as service:
        camera = FakeCamera(Path(directory, "video.y4m"))
        camera.show_frame(build_frame_with_blurred_left_eye())
        with launch_browser(camera) as browser:
            page = browser.new_page(permissions=["camera"], viewport={"width": 1200, "height": 640})
            page.goto(service.url)
            page.get_by_text("Start the camera", exact=True).click()
            page.locator("[data-eye=right] progress[value='1']").wait_for()
            page.get_by_text("Left eye: ").wait_for()
            page.screenshot(path=OUTPUT_PATH, quality=90)


if __name__ == "__main__":
    capture_screenshot()
