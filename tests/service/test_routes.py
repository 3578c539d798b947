"""The routes' responses, compared with the library's results."""

import base64
import io
import json

import cv2
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

import limbal
from benchmarks.images import encode_image
from limbal.formats.containers import read_captures
from limbal.inference.manifest import get_bundled_models_directory, read_manifest
from limbal.schemas.options import METHODS
from limbal.schemas.results import decode_base64_png
from tests.support.eyes import load_eye
from tests.support.files import (
    BLANK_PNG,
    LEFT,
    RIGHT,
    assert_problem,
    build_2011_record,
    build_png_with_declared_size,
    wait_until,
)
from tests.support.image_files import encode_tiff_pages

FIRST, SECOND = (encode_image(load_eye(name).image, "BMP") for name in ("subject_1", "subject_3"))
AGENCIES = {"destination_agency": "A", "originating_agency": "B"}


@pytest.mark.parametrize("method", METHODS)
def test_segment_returns_every_included_output(http, png, method):
    query = {"method": method, "include": "layers,overlay,polar,contours,stages,image"}
    result = http.post("/v1/segment", params=query, content=png).json()
    assert (result["method"], result["image"]) == (
        method,
        {"width": 640, "height": 480, "bit_depth": 8, "frame_count": 1},
    )
    assert set(result["eyelids"]["upper"]) == {"line", "curve", "cut_y"}
    assert set(result["timings_ms"]) == {"decode", "segment", "quality", "encode"}
    images = {name[:-4]: decode_base64_png(value) for name, value in result.items() if name.endswith("_png")}
    assert np.array_equal(images["mask"] == 255, images["layers"] == 1)
    assert np.array_equal(images["image"], Image.open(io.BytesIO(png)))
    assert images["overlay"].shape == (480, 640, 3)
    assert images["polar"].shape == images["polar_mask"].shape == (64, 512)
    assert len(result["contours"]["pupil_outline"]) == 64
    assert len({stage["png"] for stage in result["stages"]}) >= 6


def test_extra_outputs_are_absent_by_default(http, png):
    assert not {"layers_png", "stages", "contours", "index"} & set(http.post("/v1/segment", content=png).json())


@pytest.mark.parametrize(("route", "mode"), [("mask", "L"), ("overlay", "RGB")])
def test_png_routes_return_no_metadata(http, eye, route, mode):
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", "secret")
    response = http.post(f"/v1/{route}", content=encode_image(eye.image, pnginfo=text))
    image = Image.open(io.BytesIO(response.content))
    assert (response.headers["content-type"], image.mode, image.size, image.info) == ("image/png", mode, (640, 480), {})
    assert response.headers["content-disposition"] == f'inline; filename="{route}.png"'


@pytest.mark.parametrize(("mirrored", "expected_eyes"), [(False, ["right", "left"]), (True, ["left", "right"])])
def test_irises_returns_each_iris_with_its_own_mask(http, two_eye_png, mirrored, expected_eyes):
    irises = http.post("/v1/irises", params={"mirrored": mirrored}, content=two_eye_png).json()["irises"]
    assert [iris["eye"] for iris in irises] == expected_eyes
    for iris, expected in zip(irises, limbal.irises(two_eye_png), strict=True):
        assert np.array_equal(decode_base64_png(iris["mask_png"]) > 0, expected.mask)


@pytest.mark.parametrize(("query", "expected_halves"), [("", [True, True]), ("?eye=left", [False, True])])
def test_overlay_draws_every_iris_unless_eye_selects_one(http, two_eye_png, query, expected_halves):
    overlay = np.asarray(Image.open(io.BytesIO(http.post(f"/v1/overlay{query}", content=two_eye_png).content)))
    assert [np.ptp(half, axis=2).any() for half in np.hsplit(overlay, 2)] == expected_halves


def test_batch_keeps_order_and_fails_only_bad_files(http, png):
    files = [png, b"junk", build_2011_record((RIGHT, png), (LEFT, png[:500])), BLANK_PNG, png]
    results = http.post("/v1/batch", files=[("image", file) for file in files]).json()["results"]
    assert [result["index"] for result in results] == [0, 1, 2, 2, 3, 4]
    codes = [result.get("code") for result in results]
    assert codes == [None, "unsupported_format", None, "unreadable_image", "no_iris", None]
    assert (results[2]["image"]["eye"], results[4]["reason"]) == ("right", "not_found")
    assert results[0]["mask_png"] == results[2]["mask_png"] == results[5]["mask_png"]


@pytest.mark.parametrize(
    ("options", "extension"),
    [({"type": 7}, "iir"), ({"standard": "39794-6"}, "der"), ({"standard": "ansi-nist", **AGENCIES}, "an2")],
)
def test_iso_returns_a_named_record_with_the_verdict(http, png, options, extension):
    response = http.post("/v1/iso?eye=left&captured_at=2020-02-03T04:05:06Z", files={"image": png}, data=options)
    quality = limbal.segment(png).quality
    assert response.headers["content-disposition"] == f'attachment; filename="iris.{extension}"'
    assert response.headers["limbal-quality-acceptable"] == json.dumps(quality.acceptable)
    # The verdict of a masked record is the worse of the capture's and that of the record's own image.
    expected_score = limbal.iso_record(png, eye="left", type=7).score if options.get("type") == 7 else quality.score
    assert 0 < int(response.headers["limbal-quality-score"]) == expected_score <= quality.score
    (capture,) = read_captures(response.content)
    assert (capture.eye, capture.captured_at[:3]) == ("left", (2020, 2, 3))


def test_iso_writes_both_eyes_and_reports_the_worse(http, two_eye_png):
    response = http.post("/v1/iso", content=two_eye_png)
    assert {capture.eye for capture in read_captures(response.content)} == {"left", "right"}
    scores = [result.quality.score for result in limbal.irises(two_eye_png)]
    assert int(response.headers["limbal-quality-score"]) == min(scores)
    assert_problem(http.post("/v1/iso?profile=mosip-authentication", content=two_eye_png), 422, "invalid_parameter")


def test_iso_rejects_a_failing_capture_under_mosip(http):
    blurred = encode_image(cv2.GaussianBlur(load_eye("grey").image, (0, 0), 8))
    assert http.post("/v1/iso", content=blurred).headers["limbal-quality-acceptable"] == "false"
    assert_problem(http.post("/v1/iso?profile=mosip-authentication", content=blurred), 422, "quality_too_low")


@pytest.mark.parametrize(("probe", "expected_match"), [(FIRST, True), (SECOND, False)], ids=["same", "different"])
def test_compare_returns_the_decision_and_no_template(http, probe, expected_match):
    comparison = http.post("/v1/compare", files={"probe": probe, "reference": FIRST}).json()
    expected = limbal.compare(FIRST, probe)
    assert (comparison["match"], comparison["distance"]) == (expected_match, expected.distance)
    assert comparison["probe_quality"]["score"] == expected.probe_quality.score
    assert set(comparison) == {
        *("match", "reason", "distance", "threshold", "compared_bits", "rotation_degrees"),
        *("reference_quality", "probe_quality"),
    }


def test_compare_needs_eye_for_a_two_eye_image(http, two_eye_png):
    files = {"reference": two_eye_png, "probe": FIRST}
    assert_problem(http.post("/v1/compare", files=files), 422, "invalid_parameter", "`reference`")
    assert http.post("/v1/compare?eye=right", files=files).json()["match"] is True


def test_enroll_selects_each_eye_and_a_bad_frame_fails_only_itself(http):
    files = [("left", b"junk"), ("right", FIRST), ("left", BLANK_PNG), ("left", SECOND)]
    enrollment = http.post("/v1/enroll?standard=39794-6&include=layers", files=files).json()
    assert (enrollment["accepted"], enrollment["problems"]) == (True, [])
    frames = [(frame["index"], frame.get("eye") or frame["code"]) for frame in enrollment["frames"]]
    assert frames == [(0, "unsupported_format"), (1, "right"), (2, "no_iris"), (3, "left")]
    for side, index in (("right", 1), ("left", 3)):
        assert (enrollment[side]["index"], "layers_png" in enrollment[side]["result"]) == (index, True)
        assert read_captures(base64.b64decode(enrollment[side]["record"]))[0].eye == side


def test_enroll_keeps_the_page_order_of_a_tiff_that_is_spread_over_the_workers(http):
    eye, blank = load_eye("subject_1").image, np.full((480, 640), 128, np.uint8)
    tiff = encode_tiff_pages(*((page, {}) for page in (blank, blank, blank, eye, blank)))
    enrollment = http.post("/v1/enroll", files={"right": tiff}).json()
    assert [frame.get("code") for frame in enrollment["frames"]] == ["no_iris"] * 3 + [None, "no_iris"]
    assert (enrollment["accepted"], enrollment["left"], enrollment["right"]["index"]) == (False, None, 3)
    assert [(problem["code"], problem["eye"]) for problem in enrollment["problems"]] == [("missing_eye", "left")]


@pytest.mark.parametrize("page_counts", [[65], [40, 25], [1] * 65])
def test_enroll_counts_pages_against_the_batch_limit(http, page_counts):
    files = [("left", encode_tiff_pages(*[(np.zeros((8, 8), np.uint8), {})] * count)) for count in page_counts]
    assert_problem(http.post("/v1/enroll", files=files), 413, "too_large", "64")


@pytest.mark.parametrize(
    ("path", "file", "status", "code", "cause"),
    [
        ("segment", b"", 400, "unreadable_image", "empty"),
        ("segment", BLANK_PNG[:60], 400, "unreadable_image", "truncated"),
        ("segment", b"%PDF secret", 415, "unsupported_format", "PNG"),
        ("irises", BLANK_PNG, 422, "no_iris", ""),
        ("segment", build_png_with_declared_size(20_000, 20_000), 413, "too_large", "pixels"),
        ("segment", build_2011_record((LEFT, BLANK_PNG), (RIGHT, BLANK_PNG)), 422, "invalid_parameter", "eye=left"),
        ("secret", b"", 404, "not_found", ""),
        ("info", b"", 405, "method_not_allowed", ""),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_problem_names_its_cause_and_echoes_nothing(http, path, file, status, code, cause):
    response = http.post(f"/v1/{path}", content=file)
    assert_problem(response, status, code, cause)
    assert "secret" not in response.text
    assert response.headers["cache-control"] == "no-store"
    assert ("reason" in response.json()) == (code == "no_iris")


def test_no_iris_keeps_the_reason_that_the_library_gives(http):
    file = encode_image(np.hstack([load_eye("subject_1").image, load_eye("closed").image]), "BMP")
    with pytest.raises(limbal.NoIris) as expected:
        limbal.segment(file, eye="left")
    assert http.post("/v1/mask?eye=left", content=file).json()["reason"] == expected.value.reason


def test_an_image_route_allows_only_post(http):
    response = http.get("/v1/enroll")
    assert_problem(response, 405, "method_not_allowed")
    assert response.headers["allow"] == "POST"


def test_info_lists_what_is_loaded(http):
    info = http.get("/v1/info").json()
    manifest, expected_name = read_manifest(get_bundled_models_directory()), limbal.Segmenter().pipeline.weights_name
    assert (info["version"], info["methods"], info["weights"]) == (limbal.__version__, list(METHODS), expected_name)
    assert info["models"] == {name: entry.sha256 for name, entry in manifest.models.items()}
    assert (info["limits"]["max_pixels"], info["quality_profile"]) == (64_000_000, "recognition")


def test_metrics_count_outcomes(http, png):
    for file in (png, BLANK_PNG):
        http.post("/v1/segment", content=file)
    text = http.get("/metrics").text
    for line in (
        'limbal_images_total{method="fast",outcome="no_iris"}',
        'limbal_stage_seconds_count{method="fast",stage="encode"}',
        'limbal_requests_total{route="/v1/segment",status="200"}',
        "limbal_confidence_bucket",
        "limbal_queue_depth 0.0",
        "limbal_bytes_in_flight 0.0",
        "limbal_worker_restarts_total 0.0",
    ):
        assert line in text


def test_the_log_is_json_with_request_ids_and_nothing_of_the_upload(http, service, png):
    request_id = 'id "1"} \\ <b>'
    http.get("/private")
    response = http.post(
        "/v1/segment?x=private", files={"image": ("private", png)}, headers={"x-request-id": request_id}
    )
    assert response.headers["x-request-id"] == request_id
    assert len(http.get("/healthz", headers={"x-request-id": "x" * 200}).headers["x-request-id"]) == 32
    wait_until(lambda: request_id in [json.loads(line).get("request_id") for line in service.log.splitlines()])
    assert "private" not in service.log
