"""The Inspect view in each browser engine."""

import base64
import shutil

import numpy as np
import pytest

import limbal
from benchmarks.images import encode_image
from limbal.schemas.results import decode_base64_png
from tests.support.browser import open_in_firefox, open_in_webkit

# Drops a file on Inspect, and returns the status and the usable-iris layer as the SVG places it.
INSPECT_FILE = """async (base64) => {
    await import(`${location.origin}/static/scripts/main.js`); // WebKit's driver does not wait for modules
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.fromBase64(base64)], "eye.png"));
    document.body.dispatchEvent(Object.assign(new Event("drop", {bubbles: true}), {dataTransfer}));
    const status = document.getElementById("status");
    while (!status.textContent.includes("eye.png") && !status.parentElement.matches(".error")) {
        await new Promise((resolve) => setTimeout(resolve, 100));
    }
    const layer = document.querySelector(".viewer .texture");
    if (!layer) return {status: status.parentElement.textContent};
    const box = ["x", "y", "width", "height"].map((name) => layer[name].baseVal.value);
    return {status: status.textContent, box, png: layer.href.baseVal.split(",")[1]};
}"""


@pytest.fixture(params=["chromium", "firefox-esr", "WebKitWebDriver"])
def evaluate_script(request, service, tmp_path):
    if not shutil.which(request.param):
        pytest.skip(f"needs {request.param}")
    url = f"{service.url}/#inspect"
    if request.param == "chromium":
        page = request.getfixturevalue("page")
        page.goto(url)
        yield page.evaluate
    else:
        with open_in_firefox(url, tmp_path) if request.param == "firefox-esr" else open_in_webkit(url) as evaluate:
            yield evaluate


def test_the_mask_of_an_iris_near_the_edge_is_drawn_in_place(evaluate_script, eye):
    image = eye.image[105:375, 180:]  # the margins above, below and to the left are under half a radius
    shown = evaluate_script(INSPECT_FILE, base64.b64encode(encode_image(image)).decode())
    assert shown["status"] == "1 iris found in eye.png."
    left, top, width, height = (int(value + 0.5) for value in shown["box"])
    drawn_mask = np.zeros(image.shape, bool)
    drawn_mask[top : top + height, left : left + width] = decode_base64_png(shown["png"])[..., 3] > 0
    assert np.array_equal(drawn_mask, limbal.segment(image).mask)
