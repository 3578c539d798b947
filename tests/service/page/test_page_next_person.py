"""One enrollment holds one person, and no work is discarded silently. The fake camera's subject changes."""

import re
from itertools import permutations

import numpy as np
from PIL import Image
from playwright.sync_api import expect

import limbal
from benchmarks.images import encode_image
from tests.service.page.actions import (
    advance_date,
    click_button,
    download_record,
    drop_files,
    expect_frame_progress,
    expect_status,
    press_by_keyboard,
    wait_for_uploads,
)
from tests.support.browser import build_webcam_frame, join_eyes
from tests.support.eyes import load_eye

FIRST_PERSON = {"right": "subject_1", "left": "subject_3"}
SECOND_PERSON = {"right": "subject_5", "left": "subject_9"}
EMPTY_VIEW = np.full((480, 1280), 120, np.uint8)


def assert_records_show_person(page, person):
    """Returns the records' file names."""
    downloads = {side: download_record(page, side) for side in person}
    for side, (_, record) in downloads.items():
        assert limbal.compare(record, load_eye(person[side]).image).match
    return {file_name for file_name, _ in downloads.values()}


def test_the_next_person_is_enrolled_only_after_an_empty_view_or_a_press(page, camera):
    camera.show_frame(join_eyes(**FIRST_PERSON))
    press_by_keyboard(page, "Start the camera")
    page.keyboard.press("Enter")  # a second Enter does not stop the camera
    expect_status(page, "Accepted.")
    page.get_by_role("button", name="Next person").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("records have not all been downloaded")
    page.keyboard.press("Enter")  # nor does it confirm
    first_names = assert_records_show_person(page, FIRST_PERSON)

    page.get_by_role("button", name="Next person").press("Enter")
    page.keyboard.press("Enter")  # nor does it skip the wait
    wait_for_uploads(page, 6)  # more than a capture takes
    expect_status(page, "Waiting for the previous person to leave")
    expect_frame_progress(page, "left", 0)
    camera.show_frame(EMPTY_VIEW)
    expect_status(page, "Bring the eyes into view.")
    camera.show_frame(join_eyes(**SECOND_PERSON))
    expect_status(page, "Accepted.")
    assert len(first_names | assert_records_show_person(page, SECOND_PERSON)) == 4

    click_button(page, "Next person")
    click_button(page, "The next person is in view")
    expect_status(page, "Accepted.")


def test_the_frames_of_a_person_who_left_do_not_join_the_next_person(page, camera):
    camera.show_frame(join_eyes(right=FIRST_PERSON["right"], left="closed"))
    click_button(page, "Start the camera")
    expect_frame_progress(page, "right", 1)
    camera.show_frame(EMPTY_VIEW)
    expect(page.locator(".live")).to_contain_text("right eye were discarded: no eye was seen for 2 seconds")
    camera.show_frame(join_eyes(right="closed", left=SECOND_PERSON["left"]))
    expect_frame_progress(page, "left", 1)
    expect_frame_progress(page, "right", 0)

    # Frames also expire by age, in a view that is never empty.
    wait_for_uploads(page, 2)
    advance_date(page, 31)
    expect(page.locator(".live")).to_contain_text("left eye were discarded: they were older than 30 seconds")


def test_a_close_up_gets_a_side_only_by_a_press_which_can_be_corrected(page, camera):
    page.set_viewport_size({"width": 1366, "height": 650})
    camera.show_frame(load_eye(FIRST_PERSON["left"]).image)
    click_button(page, "Start the camera")
    for side in FIRST_PERSON:
        expect(page.get_by_role("button", name=f"Capture {side} eye")).to_be_in_viewport(ratio=1)
    click_button(page, "Capture left eye")
    expect_frame_progress(page, "left", 1)
    camera.show_frame(load_eye(FIRST_PERSON["right"]).image)
    for label, value in [("Quality profile", "mosip-authentication"), ("Eyes to enroll", "left")]:
        page.get_by_label(label).select_option(value)
        wait_for_uploads(page, 4)
        expect_frame_progress(page, "left", 0)
    expect(page.locator(".live")).to_contain_text("left eye were discarded: a setting changed")
    page.get_by_label("Eyes to enroll").select_option("both")

    click_button(page, "Capture left eye")  # the wrong side
    expect_frame_progress(page, "left", 1)
    click_button(page, "Swap left and right")
    camera.show_frame(load_eye(FIRST_PERSON["left"]).image)
    wait_for_uploads(page, 3)
    expect_frame_progress(page, "right", 1)
    expect_frame_progress(page, "left", 0)
    click_button(page, "Capture left eye")
    expect_status(page, "Accepted.")
    assert_records_show_person(page, FIRST_PERSON)

    click_button(page, "Swap left and right")
    assert_records_show_person(page, {"left": FIRST_PERSON["right"]})


def test_a_hidden_page_stops_the_camera_and_keeps_the_frames_until_they_expire(page, camera):
    def set_hidden(is_hidden):
        page.evaluate(
            """(value) => {
                Object.defineProperty(document, "hidden", {value, configurable: true});
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            is_hidden,
        )

    camera.show_frame(load_eye(FIRST_PERSON["left"]).image)
    click_button(page, "Start the camera")
    click_button(page, "Capture left eye")
    expect_frame_progress(page, "left", 1)
    set_hidden(True)
    expect_status(page, "The camera was stopped because the page was hidden")
    expect_frame_progress(page, "left", 1)
    set_hidden(False)
    advance_date(page, 11)
    click_button(page, "Start the camera")
    expect(page.locator(".live")).to_contain_text("left eye were discarded: no eye was seen for 10 seconds")
    expect_frame_progress(page, "left", 0)


def test_a_webcam_is_told_the_shortfall_the_remedy_and_what_still_works(page, camera):
    page.set_viewport_size({"width": 1366, "height": 650})
    camera.show_frame(build_webcam_frame())
    click_button(page, "Start the camera")
    expect(page.get_by_role("status")).to_have_text(
        re.compile(r"is 2\d pixels across\. Aim for 160: [56](\.\d)? times")
    )
    expect(page.get_by_text("use an infrared iris camera.")).to_be_in_viewport(ratio=1)
    click_button(page, "Inspect this frame")
    expect_status(page, "2 irises found in camera-frame.jpg")


def test_a_mismatch_names_the_stray_file_even_if_it_is_the_best_frame(page):
    page.get_by_role("link", name="Enroll files").click()
    expect_status(page, "Drop or choose")
    page.get_by_label("Eyes to enroll").select_option("left")
    # Whichever of the two irises scores higher, it is the stray in one of the rounds.
    for stray, other in permutations(load_eye(person["left"]).image for person in (FIRST_PERSON, SECOND_PERSON)):
        two_pages = encode_image(other, "TIFF", save_all=True, append_images=[Image.fromarray(other)])
        drop_files(page, {"a.tif": two_pages, "b.png": stray, "c.png": other}, "[data-part=left]")
        click_button(page, "Enroll")
        expect_status(page, "Left eye: The iris in b.png is not the one in a.tif and c.png.")
        expect(page.get_by_role("listitem").filter(has_text="Does not match")).to_contain_text("b.png")
        click_button(page, "Remove all")


def test_files_dropped_after_an_acceptance_are_the_next_persons(page):
    page.get_by_role("link", name="Enroll files").click()
    expect_status(page, "Drop or choose")
    drop_files(page, {"first.png": join_eyes(**FIRST_PERSON)})
    click_button(page, "Enroll")
    expect_status(page, "Accepted.")
    second_files = {"second.png": join_eyes(**SECOND_PERSON)}
    drop_files(page, second_files)
    click_button(page, "Go back")
    first_names = assert_records_show_person(page, FIRST_PERSON)

    drop_files(page, second_files)
    expect(page.locator("#notice")).to_have_text("The previous person's files were removed.")
    expect(page.get_by_role("listitem")).to_contain_text(["second.png"])
    expect(page.get_by_role("listitem")).to_have_count(1)
    click_button(page, "Enroll")
    assert first_names.isdisjoint(assert_records_show_person(page, {"left": SECOND_PERSON["left"]}))

    click_button(page, "Next person")
    click_button(page, "Discard and continue")
    expect(page.get_by_role("listitem")).to_have_count(0)
    expect(page.get_by_role("button", name="Download")).to_have_count(0)
