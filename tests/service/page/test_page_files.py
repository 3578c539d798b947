"""Inspection, enrollment and comparison of files."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import limbal
from benchmarks.images import encode_image
from tests.service.page.actions import (
    assert_fits_viewport,
    choose_file,
    click_button,
    download_file,
    download_record,
    drop_files,
    expect_status,
    press_by_keyboard,
)
from tests.support.browser import build_webcam_frame, join_eyes
from tests.support.eyes import load_eye
from tests.support.files import BLANK_PNG, LEFT, RIGHT, build_2011_record

MARKUP_NAME = "<img src=x>'.tif"


@pytest.fixture(scope="module")
def two_eye_record():
    payloads = (encode_image(load_eye(name).image) for name in ("subject_1", "subject_3"))
    return build_2011_record(*zip((RIGHT, LEFT), payloads, strict=True))


def test_the_sample_works_by_keyboard_on_a_phone(page):
    page.set_viewport_size({"width": 340, "height": 700})
    press_by_keyboard(page, "Try the sample")
    expect_status(page, "1 iris found in sample.jpg.")
    assert ["method=fast" in url for url in page.evaluate("probe.uploads.map(({url}) => url)")] == [True]
    press_by_keyboard(page, "Hybrid")
    expect(page.locator(".stages figcaption", has_text="Daugman")).to_be_visible()
    expect(page.locator(".viewer .texture")).to_be_visible()
    press_by_keyboard(page, "Usable iris", "Space")
    expect(page.locator(".viewer .texture")).to_be_hidden()
    press_by_keyboard(page, "Quality measures")
    expect(page.get_by_role("cell", name="usable iris area")).to_be_visible()
    assert_fits_viewport(page)


def test_every_iris_is_labelled_and_has_its_zoom_and_mask(page, two_eye_record):
    drop_files(page, {MARKUP_NAME: encode_image(join_eyes(), "TIFF")})
    expect_status(page, f"2 irises found in {MARKUP_NAME}.")
    expect(page.locator(".viewer .iris-label")).to_have_text(["Right eye", "Left eye"])
    _, mask = download_file(page, page.get_by_role("button", name="Download the mask").last)
    expected_mask = limbal.segment(join_eyes(), eye="left").mask
    assert np.array_equal(np.asarray(Image.open(io.BytesIO(mask))) > 0, expected_mask)
    tinted_count = page.locator(".viewer .texture").last.evaluate("""async (layer) => {
        await layer.decode();
        const context = new OffscreenCanvas(1024, 1024).getContext("2d");
        context.drawImage(layer, 0, 0);
        return context.getImageData(0, 0, 1024, 1024).data.filter((alpha, index) => index % 4 === 3 && alpha).length;
    }""")
    assert tinted_count == expected_mask.sum()

    limbus = page.locator(".viewer circle").last
    initial_width = limbus.bounding_box()["width"]
    click_button(page, "Zoom to Left eye")
    circle, viewport = limbus.bounding_box(), page.locator(".viewport").bounding_box()
    assert circle["width"] > 1.4 * initial_width
    for start, extent in (("x", "width"), ("y", "height")):
        assert viewport[start] < circle[start] < viewport[start] + viewport[extent] - circle[extent]

    drop_files(page, {"record.iir": two_eye_record}, event_type="paste")
    expect_status(page, "2 irises found in record.iir.")
    expect(page.locator(".viewer")).to_have_count(2)
    expect(page.locator("#inspect-results h2")).to_have_text(["Right eye", "Left eye"])
    expect(page.locator("#curl-note")).to_contain_text("Save the image as record.iir")


def test_several_files_stay_in_inspect_and_a_method_keeps_the_zoom(page, png):
    page.get_by_role("link", name="Inspect").click()
    expect_status(page, "Choose an image")
    drop_files(page, {"wall.png": BLANK_PNG, "eye.png": png})
    expect_status(page, "wall.png: No eye was found")
    expect(page.locator("#notice")).to_contain_text("the first of 2 files")
    page.get_by_role("combobox", name="File", exact=True).select_option("eye.png")
    click_button(page, "Zoom to Iris")
    page.get_by_label("Zoom", exact=True).fill("3")
    viewport = page.locator(".viewport")
    viewport.evaluate(
        "(viewport) => new Promise((resolve) => { viewport.onscrollend = resolve; viewport.scrollTo(150, 90); })"
    )
    click_button(page, "Hybrid")
    expect(page.locator(".stages figcaption", has_text="Daugman")).to_be_visible()
    expect(page.get_by_label("Zoom", exact=True)).to_have_value("3")
    expect(viewport).to_have_js_property("scrollLeft", 150)
    expect(viewport).to_have_js_property("scrollTop", 90)


def test_a_face_has_separate_labels_and_an_explanation_under_unsupervised(page):
    drop_files(page, {"face.png": build_webcam_frame()})
    expect_status(page, "2 irises found")
    labels = page.locator(".viewer .iris-label")
    expect(labels).to_have_text(["Right eye", "Left eye"])
    right, left = (label.bounding_box() for label in labels.all())
    assert right["x"] + right["width"] <= left["x"]
    click_button(page, "Unsupervised")
    expect_status(page, "It takes only a close-up of one eye")


def test_a_bad_file_gets_one_message_and_no_old_results(page, png):
    click_button(page, "Try the sample")
    expect_status(page, "1 iris found")
    for name, content, expected in [
        ("wall.png", BLANK_PNG, "No eye was found in this image."),
        ("notes.txt", b"not an image at all", "This file is not an image"),
        ("cut.png", png[:500], "This file is empty, damaged or incomplete."),
    ]:
        choose_file(page, "Choose a file", name, content)
        expect_status(page, f"{name}: {expected}")
        expect(page.locator("#inspect-output")).to_be_hidden()


def test_dropped_files_enroll_once_their_eyes_are_stated(page):
    right, left = load_eye("subject_1").image, load_eye("subject_3").image
    drop_files(page, {"a.png": right, MARKUP_NAME: BLANK_PNG})
    expect(page.locator("#notice")).to_contain_text("the page went to “Enroll files”")
    click_button(page, "Enroll")
    expect_status(page, "Not accepted. Choose which eye each close-up shows.")
    rows = page.get_by_role("listitem")
    expect(rows).to_contain_text(["a.pngChoose which eye", f"{MARKUP_NAME}No eye was found"])

    page.get_by_label("Eye in a.png").select_option("right")
    drop_files(page, {"b.png": right}, "#enroll-view [data-part=left]")
    click_button(page, "Enroll")
    expect_status(page, "Left and right show the same eye.")
    expect(page.locator(".results button")).to_have_count(0)

    click_button(page, "Remove b.png")
    choose_file(page, "Choose files of the left eye", "c.jpg", encode_image(left, "JPEG", quality=95))
    click_button(page, "Enroll")
    expect_status(page, "Accepted.")
    for side, image in (("right", right), ("left", left)):
        assert limbal.compare(download_record(page, side)[1], image, eye=side).match

    page.get_by_label("Quality profile").select_option("mosip-registration")
    expect(page.locator("main")).to_contain_text("MOSIP registration needs the camera's original image")
    expect(page.get_by_role("button", name="Download the left eye's record")).to_have_count(0)


def test_a_comparison_asks_for_the_eye_and_forgets_it_with_the_file(page, two_eye_record):
    page.get_by_role("link", name="Compare").click()
    expect_status(page, "two images")
    drop_files(page, {"record.iir": two_eye_record, "probe.png": load_eye("subject_3").image})
    expect_status(page, "Choose which eye to compare.")
    page.get_by_label("Eye to compare").select_option("right")
    expect_status(page, "No match")
    page.get_by_label("Eye to compare").select_option("left")
    expect_status(page, "Match: both")

    choose_file(page, "Choose a file as the first image", "other.png", load_eye("subject_5").image)
    expect_status(page, "No match")
    expect(page.get_by_label("Eye to compare")).to_be_hidden()
    assert "eye=" not in page.evaluate("probe.uploads.at(-1).url")

    choose_file(page, "Choose a file as the second image", "wall.png", BLANK_PNG)
    expect_status(page, "wall.png: No eye was found")
    expect(page.locator("#compare-results")).to_be_hidden()


def test_a_rejected_file_does_not_block_a_comparison(page, png):
    page.get_by_role("link", name="Compare").click()
    expect_status(page, "two images")
    drop_files(page, {"wall.png": BLANK_PNG, "b.png": png})
    expect_status(page, "wall.png: No eye was found")
    expect(page.locator("[data-part=probe] .iris-label")).to_be_visible()
    drop_files(page, {"a.png": png})
    expect_status(page, "Match: both")
    click_button(page, "Remove the first image")
    expect_status(page, "Drop or choose two images")
    expect(page.locator(".thumbnail")).to_have_text(["", "Irisb.png"])
