"""The page in real Chromium, through real nginx under a path prefix. The tests of this package share one browser."""

import shutil

import pytest
from playwright.sync_api import expect

from benchmarks.servers import run_gateway
from tests.support.browser import FakeCamera, launch_browser

expect.set_options(timeout=30_000)

VIEWPORT = {"width": 900, "height": 600}  # small, because Chromium draws in software

# Records each stream, request and policy violation, and changes none of them.
INSTRUMENTATION = """
window.probe = {tracks: [], uploads: [], violations: [], activeCount: 0, maxActiveCount: 0};
document.addEventListener("securitypolicyviolation", (event) => probe.violations.push(event.violatedDirective));
const originalFetch = fetch;
window.fetch = (url, options) => {
    if (options?.body) probe.uploads.push({url, body: options.body});
    probe.maxActiveCount = Math.max(probe.maxActiveCount, ++probe.activeCount);
    return originalFetch(url, options).finally(() => probe.activeCount--);
};
if (isSecureContext) {
    const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = async (constraints) => {
        const stream = await getUserMedia(constraints);
        probe.tracks.push(...stream.getTracks());
        return stream;
    };
}
"""


@pytest.fixture(scope="package")
def camera(tmp_path_factory):
    return FakeCamera(tmp_path_factory.mktemp("camera") / "video.y4m")


@pytest.fixture(scope="package")
def context(camera):
    if not (shutil.which("chromium") and shutil.which("nginx")):
        pytest.skip("needs chromium and nginx")
    with launch_browser(camera) as browser, browser.new_context() as context:
        context.add_init_script(INSTRUMENTATION)
        yield context


@pytest.fixture(scope="package")
def base_url(context, service):
    with run_gateway(service.port, service.port) as port:
        yield f"http://127.0.0.1:{port}/iris/"


@pytest.fixture(scope="package")
def tab(context):
    return context.new_page()


@pytest.fixture
def page(tab, base_url):
    """Every test also checks that the page throws nothing, keeps to its own origin and stores nothing."""
    faults = []

    def check_origin(request):
        origin = "/".join(tab.url.split("/")[:3])
        if not request.is_navigation_request() and not request.url.removeprefix("blob:").startswith((origin, "data:")):
            faults.append(request.url)

    tab.context.grant_permissions(["camera", "clipboard-read", "clipboard-write"])
    tab.set_viewport_size(VIEWPORT)
    tab.unroute_all()
    tab.evaluate("window.onbeforeunload = null")
    tab.goto(base_url.rstrip("/"))
    listeners = {"pageerror": lambda error: faults.append(error), "request": check_origin}
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []
    assert tab.evaluate("probe.violations") == []
    assert tab.evaluate("[localStorage.length, sessionStorage.length, document.cookie]") == [0, 0, ""]
