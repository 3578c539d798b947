import json

from playwright.sync_api import expect


def test_an_enrollment_sends_only_the_parts_that_were_chosen(context, base_url, png):
    with context.new_page() as page:
        page.goto(f"{base_url}docs")
        for selector in ("[data-path='/v1/enroll']", "text=Try it out", "[data-property-name=left] button"):
            page.click(selector)
        page.set_input_files("input[type=file]", {"name": "eye.png", "mimeType": "image/png", "buffer": png})
        expect(page.locator("input[type=file]")).to_have_count(1)
        with page.expect_response("**/v1/enroll*") as response:
            page.click("text=Execute")
        assert [(frame["index"], frame.get("eye")) for frame in json.loads(response.value.body())["frames"]] == [
            (0, "left")
        ]
