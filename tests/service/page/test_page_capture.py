"""Live capture, with Chromium's fake camera."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

import limbal
from limbal.formats.containers import read_captures
from tests.service.page.actions import (
    assert_fits_viewport,
    click_button,
    download_record,
    expect_status,
    press_by_keyboard,
)
from tests.support.browser import INSECURE_HOST, build_frame_with_blurred_left_eye, join_eyes
from tests.support.eyes import load_eye

SUBJECT = {"right": "subject_1", "left": "subject_3"}


def assert_record_shows_subject(page, side, *, is_mirrored=False):
    """Returns the record's file name and content."""
    file_name, record = download_record(page, side)
    [capture] = read_captures(record)
    assert (capture.eye, capture.compression_history) == (side, "lossless")
    assert bool(capture.mirrored) == is_mirrored
    assert limbal.compare(record, load_eye(SUBJECT[side]).image).match
    return file_name, record


def get_track_states(page):
    return page.evaluate("probe.tracks.map((track) => track.readyState)")


def get_label_x(page, text):
    """In one call, because each frame replaces the labels."""
    script = """(text) => [...document.querySelectorAll(".iris-label")]
        .find((label) => label.textContent === text).getBoundingClientRect().x"""
    return page.evaluate(script, text)


def test_a_two_eye_camera_enrolls_by_itself_behind_a_mirrored_preview(page, camera):
    camera.show_frame(build_frame_with_blurred_left_eye())
    click_button(page, "Start the camera")
    expect_status(page, "Left eye: ")
    expect(page.locator(".preview circle")).to_have_count(4)
    assert get_label_x(page, "Right eye") < get_label_x(page, "Left eye")
    page.get_by_label("Mirror the preview").check()
    assert get_label_x(page, "Right eye") > get_label_x(page, "Left eye")
    page.get_by_label("Quality profile").select_option("mosip-registration")
    camera.show_frame(join_eyes())
    expect_status(page, "Accepted.")
    assert get_track_states(page) == ["ended"]
    assert page.evaluate("probe.maxActiveCount") == 1
    assert page.evaluate("probe.uploads[0].body.size") > 20_000  # a black first frame is under 5 kB
    for side in SUBJECT:
        file_name, record = assert_record_shows_subject(page, side)
        assert file_name.endswith(f"-{side}-eye.iir")
        assert read_captures(record)[0].payload[4:8] == b"jP  "

    # Another standard needs no new capture.
    page.get_by_label("Quality profile").select_option("recognition")
    page.get_by_label("Record standard").select_option("ansi-nist")
    expect_status(page, "Enter both agencies")
    expect(page.locator(".results button")).to_have_count(0)
    for label in ("Destination agency", "Originating agency"):
        page.get_by_label(label).fill("AGENCY7")
        page.keyboard.press("Tab")
    file_name, record = download_record(page, "left")
    assert (file_name[-12:], record[:6], b"AGENCY7" in record) == ("left-eye.an2", b"1.001:", True)
    assert get_track_states(page) == ["ended"]


def test_a_single_eye_scanner_enrolls_by_keyboard_on_a_phone(page, camera):
    page.set_viewport_size({"width": 340, "height": 700})
    camera.show_frame(load_eye(SUBJECT["left"]).image)
    press_by_keyboard(page, "Start the camera")
    expect_status(page, "Choose below which eye this is")
    assert_fits_viewport(page)
    press_by_keyboard(page, "Capture left eye")
    expect_status(page, "Move the camera to the right eye")
    assert page.locator("[data-eye=right] progress").evaluate("(progress) => progress.value") == 0
    camera.show_frame(load_eye("closed").image)
    expect(page.locator(".preview circle")).to_have_count(0)
    press_by_keyboard(page, "Capture right eye")
    camera.show_frame(load_eye(SUBJECT["right"]).image)
    expect_status(page, "Accepted.")
    assert_fits_viewport(page)
    for side in SUBJECT:
        assert_record_shows_subject(page, side)


def test_a_camera_that_flips_its_images_enrolls_the_chosen_eye(page, camera):
    camera.show_frame(join_eyes()[:, ::-1])
    page.get_by_label("The camera itself flips its images").check()
    page.get_by_label("Eyes to enroll").select_option("left")
    page.get_by_label("Record standard").select_option("39794-6")
    page.set_viewport_size({"width": 340, "height": 250})  # the preview is out of view
    click_button(page, "Start the camera")
    page.evaluate("scrollTo(0, 0)")
    expect_status(page, "Accepted.")
    expect(page.locator(".results h2")).to_have_text(["Left eye"])
    assert assert_record_shows_subject(page, "left", is_mirrored=True)[0].endswith("-left-eye.der")


def test_the_camera_stops_on_request_on_leaving_and_on_an_error(page, camera):
    camera.show_frame(load_eye("closed").image)
    click_button(page, "Start the camera")
    expect(page.locator("video")).to_be_visible()
    click_button(page, "Stop the camera")
    expect_status(page, "Start the camera")
    assert get_track_states(page) == ["ended"]

    click_button(page, "Start the camera")
    expect(page.locator("video")).to_be_visible()
    page.get_by_role("link", name="Compare").click()
    expect_status(page, "two images")
    assert get_track_states(page) == ["ended"] * 2

    page.get_by_role("link", name="Live capture").click()
    page.route("**/v1/irises?*", lambda route: route.abort())
    click_button(page, "Start the camera")
    expect_status(page, "The service cannot be reached")
    assert get_track_states(page) == ["ended"] * 3

    page.unroute_all()
    click_button(page, "Try again")
    expect(page.locator("video")).to_be_visible()
    page.evaluate("probe.tracks.at(-1).stop()")
    page.evaluate("probe.tracks.at(-1).dispatchEvent(new Event('ended'))")  # as when its cable is pulled
    expect_status(page, "The camera stopped sending images")


@pytest.mark.parametrize(
    ("is_denied", "expected"),
    [(True, "The camera is blocked"), (False, "No camera was found")],
    ids=["denied", "missing"],
)
def test_an_unavailable_camera_is_explained(page, context, camera, is_denied, expected):
    if is_denied:
        camera.show_frame(load_eye("closed").image)
        context.clear_permissions()
    else:
        camera.disconnect()
    click_button(page, "Start the camera")
    expect_status(page, expected)
    expect(page.get_by_role("button", name="Try again")).to_be_visible()


def test_plain_http_is_explained_and_files_still_work(page, base_url):
    page.goto(base_url.replace("127.0.0.1", INSECURE_HOST))
    expect_status(page, "Open this page with https://")
    click_button(page, "Try the sample")
    click_button(page, "Copy the curl line")
    expect(page.get_by_role("button", name="Selected: press Ctrl+C")).to_be_visible()
    assert page.evaluate("getSelection().toString()").startswith("curl ")


def test_a_face_camera_enrolls_after_a_brief_overload(page, camera):
    frame = np.full((720, 1600), 190, np.uint8)
    for left, side in ((60, "right"), (900, "left")):
        frame[120:600, left : left + 640] = load_eye(SUBJECT[side]).image
    camera.show_frame(frame)
    problem = {"status": 503, "code": "overloaded", "detail": "The queue is full."}
    response = {"status": 503, "content_type": "application/problem+json", "body": json.dumps(problem)}
    page.route("**/v1/irises?*", lambda route: route.fulfill(**response), times=1)
    click_button(page, "Start the camera")
    expect_status(page, "Accepted.")
    for side in SUBJECT:
        assert_record_shows_subject(page, side)


def test_the_advice_names_the_most_useful_step(page):
    def build_iris(side, score=80, *messages):
        advice = [{"code": message, "message": message} for message in messages]
        return {"eye": side, "quality": {"acceptable": not advice, "score": score, "advice": advice}}

    both = ["right", "left"]
    cases = [
        ([], "too_small", both, "Move closer to the camera."),
        ([], "eye_closed", both, "Open the eyes."),
        ([], "not_found", both, "Bring the eyes into view."),
        ([build_iris(None)] * 2, None, both, "Hold the head upright, with both eyes in view."),
        ([build_iris(None, 40, "A", "rotate_camera")] * 2, None, both, "rotate_camera"),
        ([build_iris("right"), build_iris("left")] * 2, None, both, "Only one person may be in view."),
        ([build_iris("right")], None, ["left"], "Open the left eye and bring it into view."),
        ([build_iris("right", 40, "A"), build_iris("left", 20, "B", "C")], None, both, "B"),
        ([build_iris("right", 40, "A"), build_iris("left")], None, ["left"], "Good. Hold still."),
    ]
    states = [{"irises": irises, "reason": reason, "incompleteEyes": eyes} for irises, reason, eyes, _ in cases]
    script = "async (states) => states.map((await import('./static/scripts/advice.js')).selectAdvice)"
    assert page.evaluate(script, states) == [expected for *_, expected in cases]
