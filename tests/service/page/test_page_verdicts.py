"""The operator's wording of the service's verdicts."""

import re
from typing import get_args

import numpy as np
from playwright.sync_api import expect

import limbal
from benchmarks.degradations import blur_iris
from benchmarks.patterns import apply_pattern
from limbal.schemas.enrollment import ProblemCode
from limbal.schemas.measures import REMOVE_PATTERN, ROTATE_CAMERA
from tests.service.page.actions import click_button, drop_files, expect_status
from tests.support.browser import join_eyes
from tests.support.eyes import load_eye


def test_a_poor_capture_is_to_be_repeated_and_is_not_called_different(page, eye):
    page.get_by_role("link", name="Compare").click()
    expect_status(page, "two images")
    blurred = blur_iris(eye.image, limbal.segment(eye.image), 0.15)
    drop_files(page, {"a.png": load_eye("subject_3").image, "blurred.png": blurred})
    expect_status(page, "Undecided: an image is too poor to tell. Capture again.")
    expect(page.locator("[data-part=probe]")).to_contain_text("Not acceptable")


def test_a_rejected_enrollment_names_a_pattern_and_a_second_person(page, eye):
    page.get_by_role("link", name="Enroll files").click()
    expect_status(page, "Drop or choose")
    drop_files(page, {"a.png": apply_pattern("flicker", limbal.segment(eye.image), 0)}, "[data-part=right]")
    drop_files(page, {"b.png": load_eye("subject_3").image}, "[data-part=left]")
    click_button(page, "Enroll")
    expect_status(page, f"Not accepted. Right eye: {REMOVE_PATTERN.message}")

    click_button(page, "Remove all")
    drop_files(page, {"a.png": join_eyes("subject_1", "closed"), "b.png": join_eyes("closed", "subject_9")})
    click_button(page, "Enroll")
    expect_status(page, "Not accepted. The left and the right eye may not be one person's.")
    expect(page.get_by_role("button", name="Download")).to_have_count(0)


def test_every_problem_of_an_enrollment_has_a_message(page):
    script = "async (problems) => problems.map((await import('./static/scripts/messages.js')).describeProblem)"
    messages = page.evaluate(script, [{"code": code} for code in (*get_args(ProblemCode), "internal_error")])
    assert len(set(messages)) == len(messages)


def test_a_rotated_camera_is_reported_before_a_side_is_requested(page, camera, eye):
    camera.show_frame(np.rot90(eye.image, 2))
    click_button(page, "Start the camera")
    expect_status(page, ROTATE_CAMERA.message)


def test_inspect_shows_the_match_probability(page, eye):
    drop_files(page, {"eye.png": eye.image})
    text = page.get_by_text("Chance of matching a good capture").inner_text()
    expected_probability = limbal.segment(eye.image).quality.measures.match_probability.value
    assert abs(int(re.search(r"(\d+)%", text)[1]) - 100 * expected_probability) <= 1
