"""What an operator does on the page."""

import base64

from playwright.sync_api import expect

from benchmarks.images import encode_image

DISPATCH_FILES = """(target, [eventType, files]) => {
    const data = new DataTransfer();
    for (const [name, base64] of files) data.items.add(new File([Uint8Array.fromBase64(base64)], name));
    target.dispatchEvent(eventType === "drop"
        ? new DragEvent(eventType, {dataTransfer: data, bubbles: true})
        : new ClipboardEvent(eventType, {clipboardData: data, bubbles: true}));
}"""


def expect_status(page, text):
    expect(page.get_by_role("status")).to_contain_text(text)


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def press_by_keyboard(page, name, key="Enter"):
    """Tab to the control whose label is `name`, and press `key`."""
    for _ in range(40):
        if page.evaluate("(document.activeElement.labels?.[0] ?? document.activeElement).innerText.trim()") == name:
            return page.keyboard.press(key)
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab does not reach {name!r}")


def _encode_file(content):
    return content if isinstance(content, bytes) else encode_image(content)


def choose_file(page, button_name, file_name, content):
    """`content` is bytes or an image."""
    with page.expect_file_chooser() as chooser:
        click_button(page, button_name)
    chooser.value.set_files(
        {"name": file_name, "mimeType": "application/octet-stream", "buffer": _encode_file(content)}
    )


def drop_files(page, files, selector="body", event_type="drop"):
    """`files` maps each name to bytes or an image."""
    encoded = [(name, base64.b64encode(_encode_file(content)).decode()) for name, content in files.items()]
    page.locator(selector).evaluate(DISPATCH_FILES, [event_type, encoded])


def download_file(page, button):
    """The file's name and content."""
    with page.expect_download() as download:
        button.press("Enter")
    return download.value.suggested_filename, download.value.path().read_bytes()


def download_record(page, side):
    return download_file(page, page.get_by_role("button", name=f"Download the {side} eye's record"))


def expect_frame_progress(page, side, value):
    expect(page.locator(f"[data-eye={side}] progress:visible")).to_have_js_property("value", value)


def wait_for_uploads(page, count):
    """Wait until the page has sent `count` more requests, and so has processed all but the last of them."""
    for _ in range(count):
        page.wait_for_event("request", lambda request: request.method == "POST")


def advance_date(page, seconds):
    """Move `Date.now` forward, by which frames expire. Timers and request timeouts are unaffected."""
    page.evaluate("(seconds) => { const { now } = Date; Date.now = () => now() + 1000 * seconds; }", seconds)


def assert_fits_viewport(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
