"""The page of a service that has a gallery."""

import pytest
from playwright.sync_api import expect

from benchmarks.servers import Service, run_gateway
from tests.service.page.actions import click_button, download_record, drop_files, expect_status
from tests.support.browser import join_eyes
from tests.support.eyes import load_eye
from tests.support.files import BLANK_PNG


@pytest.fixture
def gallery_url(tmp_path):
    with (
        Service(methods="fast", gallery=tmp_path / "subjects.db", api_keys="secret") as service,
        run_gateway(service.port, service.port) as port,
    ):
        yield f"http://127.0.0.1:{port}/iris/"


def submit_subject_id(page, subject_id):
    page.get_by_role("textbox", name="Subject id").fill(subject_id)
    page.keyboard.press("Enter")


def test_without_a_gallery_there_is_no_identify_view(page, base_url):
    expect_status(page, "Start the camera")
    expect(page.get_by_role("link", name="Identify")).to_have_count(0)
    page.goto(f"{base_url}#identify")
    expect_status(page, "This service has no gallery")


def test_a_person_is_stored_refused_as_a_duplicate_and_identified(page, camera, gallery_url):
    download_buttons = page.get_by_role("button", name="Download")
    page.goto(gallery_url)
    page.get_by_label("API key").fill("secret")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Identify")).to_be_visible()
    camera.show_frame(join_eyes())
    click_button(page, "Start the camera")
    expect_status(page, "enter the subject id")
    expect(download_buttons).to_have_count(0)
    submit_subject_id(page, "S-17")
    page.get_by_role("link", name="Enroll files").click()  # leaving the view does not lose the response
    page.get_by_role("link", name="Live capture").click()
    expect_status(page, "Stored as S-17.")
    assert download_record(page, "left")[0] == "S-17-left-eye.iir"

    page.get_by_role("link", name="Enroll files").click()
    expect_status(page, "Drop or choose")
    drop_files(page, {"again.png": join_eyes()})
    click_button(page, "Enroll")
    submit_subject_id(page, "S-18")
    expect_status(page, "Not stored. This person is already in the gallery as S-17.")
    expect(download_buttons).to_have_count(0)

    drop_files(page, {"other.png": join_eyes("subject_5", "subject_9")})
    click_button(page, "Enroll")
    submit_subject_id(page, "S-17")
    expect_status(page, "This subject id is already in use.")
    submit_subject_id(page, "S-18")
    expect_status(page, "Stored as S-18.")

    page.get_by_role("link", name="Identify").click()
    expect_status(page, "The search is automatic.")
    click_button(page, "Start the camera")
    expect_status(page, "Identified as S-17.")
    for content, expected in [
        (load_eye("subject_9").image, "Identified as S-18."),
        (load_eye("grey").image, "This person is not in the gallery."),
        (BLANK_PNG, "Capture again."),
    ]:
        drop_files(page, {"probe.png": content})
        click_button(page, "Identify")
        expect_status(page, expected)
