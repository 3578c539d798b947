"""How the page deals with the service: keys, limits, outages, the curl line and the API reference."""

import base64
import json
import os
import subprocess

from playwright.sync_api import expect

from benchmarks.servers import Service
from tests.service.page.actions import choose_file, click_button, download_file, expect_status
from tests.support.browser import join_eyes


def assert_curl_line_gives_the_shown_result(page, directory, **environment):
    click_button(page, "Copy the curl line")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")
    environment = {"PATH": os.environ["PATH"]} | environment
    output = subprocess.check_output(["sh", "-c", command], cwd=directory, env=environment, timeout=60)
    [iris] = json.loads(output)["irises"]
    expect(page.locator("#inspect-results .verdict")).to_contain_text(f"score {iris['quality']['score']} ")
    assert base64.b64decode(iris["mask_png"]) == download_file(page, page.get_by_text("Download the mask"))[1]
    return iris


def test_the_curl_line_runs_for_the_sample_and_for_a_file(page, tmp_path, png):
    page.get_by_label("Quality profile").select_option("iso")
    click_button(page, "Try the sample")
    assert assert_curl_line_gives_the_shown_result(page, tmp_path)["quality"]["profile"] == "iso"
    (path := tmp_path / "-it's $HOME; `a`.png").write_bytes(png)
    choose_file(page, "Choose a file", path.name, png)
    expect_status(page, path.name)
    assert_curl_line_gives_the_shown_result(page, tmp_path)


def test_keys_settings_and_an_outage_of_a_restricted_service(page, camera, tmp_path):
    settings = {"api_keys": "secret", "methods": "hybrid", "quality_profile": "mosip-authentication"}
    with Service(**settings, max_batch_images=1, max_request_bytes=2_000_000) as service:
        page.goto(service.url)
        expect_status(page, "This service needs an API key.")
        for key, expected in [
            ("wrong", "This key was not accepted."),
            ("ключ", "not accepted"),
            ("secret", "Start the"),
        ]:
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect_status(page, expected)
        expect(page.get_by_label("Quality profile")).to_have_value("mosip-authentication")

        # The burst is cut to the one frame that this service takes.
        camera.show_frame(join_eyes())
        click_button(page, "Start the camera")
        expect_status(page, "Accepted.")

        page.get_by_role("link", name="Inspect").click()
        choose_file(page, "Choose a file", "large.png", bytes(2_000_001))
        expect_status(page, "large.png: This is more than the service accepts")
        click_button(page, "Try the sample")
        expect(page.locator("#curl-note")).to_contain_text("export LIMBAL_TOKEN=")
        assert "secret" not in page.locator("#curl").inner_text()
        assert assert_curl_line_gives_the_shown_result(page, tmp_path, LIMBAL_TOKEN="secret")["method"] == "hybrid"

    click_button(page, "Try the sample")
    expect_status(page, "The service cannot be reached.")
    expect(page.locator("#inspect-output")).to_be_hidden()
    with Service(port=service.port, **settings):
        click_button(page, "Try again")
        expect_status(page, "1 iris found in sample.jpg.")


def test_a_request_without_a_response_times_out(page):
    expect_status(page, "Start the camera")
    page.clock.install()
    page.route("**/v1/irises?*", lambda route: None)
    with page.expect_request("**/v1/irises?*"):
        click_button(page, "Try the sample")
    page.clock.fast_forward(66_000)
    expect_status(page, "The service did not answer in time.")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()


def test_an_upload_does_not_follow_a_redirect(page, base_url):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.route("**/v1/irises?*", lambda route: route.fulfill(status=307, headers={"Location": f"{base_url}v1/mask"}))
    click_button(page, "Try the sample")
    expect_status(page, "A gateway redirected the request")
    assert f"{base_url}v1/mask" not in urls


def test_a_response_of_the_gateway_is_not_reported_as_a_network_failure(page):
    for status, expected in [
        (403, "A gateway or proxy refused the request"),
        (200, "answered in place of the service"),
        (502, "The gateway cannot reach the service"),
        (404, "answered in place of the service"),
    ]:
        response = {"status": status, "content_type": "text/html", "body": "<h1>Gateway</h1>"}
        page.route("**/v1/irises?*", lambda route, _, response=response: route.fulfill(**response), times=1)
        click_button(page, "Try the sample")
        expect_status(page, expected)


def test_the_policy_allows_only_this_origin(http):
    directives = dict(item.split(" ", 1) for item in http.get("/").headers["content-security-policy"].split("; "))
    assert directives["default-src"] == directives["form-action"] == "'none'"
    assert directives["script-src"] == directives["connect-src"] == "'self'"


def test_the_reference_calls_the_api_through_the_prefix(page, base_url):
    page.goto(base_url + page.get_by_role("link", name="API reference").get_attribute("href") + "/")
    assert page.url == f"{base_url}docs"
    for selector in ("[data-path='/v1/info']", "text=Try it out", "text=Execute"):
        page.click(selector)
    expect(page.locator(".request-url")).to_contain_text(f"{base_url}v1/info")
    expect(page.locator(".live-responses-table")).to_contain_text("quality_thresholds")
