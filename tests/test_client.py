import asyncio
import io
import multiprocessing
import pickle
import subprocess
import sys
from datetime import datetime, timedelta, timezone

import httpx
import numpy as np
import pytest
from PIL import Image

import limbal
from benchmarks.images import encode_image
from benchmarks.servers import find_free_port
from limbal.errors import (
    InvalidParameter,
    Overloaded,
    TooLarge,
    Unauthorized,
    Unreachable,
    UnreadableImage,
    UnsupportedFormat,
)
from limbal.schemas.options import METHODS
from limbal.schemas.results import Result
from limbal.schemas.service import Problem
from tests.support.eyes import load_eye
from tests.support.files import BLANK_PNG
from tests.support.image_files import encode_tiff

OVERLOADED_RESPONSE = httpx.Response(
    503, headers={"Retry-After": "2"}, content=Problem.from_error(Overloaded("Full.")).model_dump_json()
)
CAPTURED_AT = datetime(2026, 5, 4, 3, 2, 1, tzinfo=timezone(timedelta(hours=2)))


@pytest.fixture
def client(service):
    with limbal.Client(service.url) as opened:
        yield opened


@pytest.fixture
def delays(monkeypatch):
    recorded = []
    monkeypatch.setattr("limbal.client.time.sleep", recorded.append)
    return recorded


@pytest.fixture(scope="module")
def pair():
    return np.hstack([load_eye("subject_1").image, load_eye("subject_3").image])


def assert_same_result(result, expected):
    for name in ("limbus", "eyelids", "quality", "eye", "eye_source"):
        assert getattr(result, name) == getattr(expected, name)
    assert np.array_equal(result.mask, expected.mask)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_gives_the_librarys_result(client, png, method):
    assert_same_result(client.segment(png, method), limbal.segment(png, method))


def test_every_kind_of_source_gives_the_same_result(client, eye, png, tmp_path):
    (path := tmp_path / "eye.png").write_bytes(png)
    arrays = [eye.image, eye.image[..., None], eye.image / 255, eye.image.astype(">i4"), eye.image * np.uint16(257)]
    expected = limbal.segment(png)
    for source in (path, str(path), bytearray(png), io.BytesIO(png), Image.open(path), *arrays):
        assert_same_result(client.segment(source), expected)


@pytest.mark.parametrize("dtype", ["uint16", "int32", "float32"])
@pytest.mark.parametrize("is_colour", [False, True])
def test_bit_depth_applies_to_arrays_as_in_the_library(client, eye, colour_eye, dtype, is_colour):
    array = (colour_eye if is_colour else eye).image.astype(dtype) * 3
    assert_same_result(client.segment(array, bit_depth=10), limbal.segment(array, bit_depth=10))


@pytest.mark.parametrize("source", [None, 3, [[1]], io.StringIO("x"), np.zeros(5), np.zeros((0, 4), np.uint8)])
def test_an_invalid_source_is_an_invalid_parameter(client, source):
    with pytest.raises(InvalidParameter):
        client.segment(source)


def test_errors_are_the_librarys(client, png):
    with pytest.raises(limbal.NoIris) as raised:
        client.segment(BLANK_PNG)
    assert raised.value.reason == "not_found"
    with pytest.raises(InvalidParameter, match="`mirror`"):
        client.segment(png, mirror=True)


def test_irises_gives_the_librarys_results(client, pair):
    results = client.irises(pair, mirrored=True, profile="iso", include={"polar", "layers"})
    assert [(result.eye, bool(result.polar_png and result.layers_png)) for result in results] == [
        ("left", True),
        ("right", True),
    ]
    for result, expected in zip(results, limbal.irises(pair, mirrored=True, profile="iso"), strict=True):
        assert_same_result(result, expected)


def test_iso_record_gives_the_librarys_record(client, png):
    options = {"eye": "right", "standard": "39794-6", "captured_at": CAPTURED_AT}
    record, expected = client.iso_record(png, 7, **options), limbal.iso_record(png, 7, **options)
    assert (record, vars(record)) == (expected, vars(expected))
    assert client.segment(record).image.eye == "right"


def test_compare_gives_the_librarys_comparison(client, pair):
    reference = load_eye("subject_3").image
    comparison = client.compare(reference, pair, eye="left")
    assert (comparison.match, comparison) == (True, limbal.compare(reference, pair, eye="left"))


def test_enroll_gives_the_librarys_enrollment(client, pair):
    left, right = (encode_image(load_eye(name).image) for name in ("subject_3", "subject_1"))
    arguments = {"images": [encode_image(pair)], "right": right, "left": [b"junk", left], "captured_at": CAPTURED_AT}
    enrollment, expected = client.enroll(**arguments), limbal.enroll(**arguments)
    assert (enrollment.accepted, enrollment.frames) == (True, expected.frames)
    assert (enrollment.left.record, enrollment.right.record) == (expected.left.record, expected.right.record)


def test_many_images_return_in_order_and_a_bad_one_fails_alone(client, png, tmp_path):
    images = [png, BLANK_PNG, b"junk", tmp_path / "missing.png", "nul\0.png", None, np.zeros(5)] * 2
    expected = [Result, limbal.NoIris, UnsupportedFormat, *[UnreadableImage] * 2, *[InvalidParameter] * 2] * 2
    for results in (client.segment_many(images, concurrency=3), asyncio.run(client.asegment_many(images))):
        assert [type(result) for result in results] == expected
    assert [type(result) for result in client.segment_many(png)] == [Result]
    assert asyncio.run(client.asegment(png, include=["layers"])).layers_png


def test_many_images_may_come_from_a_generator_that_reuses_its_buffer(client, eye, png):
    def generate_frames():
        frame = np.empty_like(eye.image)
        for shift in range(0, 60, 10):
            frame[:] = np.roll(eye.image, shift, 1)
            yield frame
        with io.BytesIO(png) as file:
            yield file

    centres = [result.limbus.x for result in client.segment_many(generate_frames())]
    assert centres == pytest.approx([320, 330, 340, 350, 360, 370, 320], abs=4)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("transport_type", [None, httpx.HTTPTransport])
def test_forked_processes_get_their_own_results(service, eye, transport_type):
    images = {width: encode_image(eye.image[:, :width]) for width in range(560, 640, 5)}

    def check_widths(widths):
        sys.exit(any(client.segment(images[width]).image.width != width for width in widths))

    with limbal.Client(service.url, timeout=20, retries=0, transport=transport_type and transport_type()) as client:
        client.info()
        context = multiprocessing.get_context("fork")
        processes = [context.Process(target=check_widths, args=[list(images)[index::4]]) for index in range(4)]
        for process in processes:
            process.start()
        for process in processes:
            process.join()
        assert [process.exitcode for process in processes] == [0] * 4
        assert client.segment(images[600]).image.width == 600


def test_a_used_client_can_be_pickled(client):
    expected = client.info()
    with pickle.loads(pickle.dumps(client)) as copy:
        assert copy.info() == expected


def test_retries_honour_retry_after_under_a_prefix(http, png, delays):
    responses, requests = [OVERLOADED_RESPONSE, OVERLOADED_RESPONSE, http.post("/v1/segment", content=png)], []

    def handle_request(request):
        requests.append((request.url.raw_path, request.headers["authorization"], request.content))
        response = responses.pop(0)
        return httpx.Response(response.status_code, headers=response.headers, content=response.content)

    client = limbal.Client("http://127.0.0.1/iris", api_key="k", transport=httpx.MockTransport(handle_request))
    assert client.segment(png).method == "fast"
    assert requests == [(b"/iris/v1/segment", "Bearer k", png)] * 3
    assert [2 <= delay < 3 for delay in delays] == [True, True]


@pytest.mark.parametrize(
    ("response", "error_type", "request_count"),
    [
        (OVERLOADED_RESPONSE, Overloaded, 3),
        (httpx.ConnectError(""), Unreachable, 3),
        (httpx.ConnectTimeout(""), Unreachable, 3),
        (httpx.RemoteProtocolError(""), Unreachable, 3),
        (httpx.ReadTimeout(""), Unreachable, 1),
        (httpx.WriteTimeout(""), Unreachable, 1),
        (httpx.Response(404, text="<html>"), Unreachable, 1),
        (httpx.Response(403, text="<html>"), Unauthorized, 1),
        (httpx.DecodingError(""), Unreachable, 1),
        (httpx.Response(200, text="hi"), Unreachable, 1),
    ],
)
def test_only_transient_failures_are_retried(response, error_type, request_count, delays):
    requests = []

    def handle_request(request):
        requests.append(request)
        if isinstance(response, Exception):
            raise response
        return response

    with pytest.raises(error_type):
        limbal.Client(retries=2, transport=httpx.MockTransport(handle_request)).segment(b"x")
    assert (len(requests), len(delays)) == (request_count, request_count - 1)


def test_a_proxy_in_the_environment_gets_no_upload(service, png, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{find_free_port()}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert limbal.Client(service.url, retries=0).segment(png).method == "fast"


@pytest.mark.parametrize("code", ["from limbal import Client", "import limbal.service.server"])
def test_array_libraries_are_not_imported(code):
    check = f"{code}; import sys; print(sorted({{'cv2', 'onnxruntime', 'numpy'}} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "[]\n"


def test_every_exported_name_resolves():
    assert all(getattr(limbal, name) for name in limbal.__all__)
    assert not hasattr(limbal, "missing")


@pytest.mark.parametrize(
    "arguments",
    [
        *({"base_url": f"http://{rest}"} for rest in ("", "[::1", "a..b", "127.0.0.1:x", "127.0.0.1:99999")),
        {"base_url": "http://127.0.0.1/\udcff"},
        {"base_url": "http://127.0.0.1\n"},
        {"api_key": "a\nb"},
        {"api_key": "\udcff"},
        {"retries": -1},
    ],
)
def test_an_invalid_argument_is_refused_before_any_request(arguments):
    with pytest.raises(InvalidParameter):
        limbal.Client(**arguments)


@pytest.mark.parametrize(("api_key", "expected"), [("key\r\n", b"Bearer key"), ("clé", "Bearer clé".encode())])
def test_a_key_is_sent_as_utf_8_without_its_line_ending(png, api_key, expected):
    requests = []
    transport = httpx.MockTransport(lambda request: requests.append(request) or httpx.Response(200))
    limbal.Client(api_key=api_key, transport=transport).overlay(png)
    assert dict(requests[0].headers.raw)[b"Authorization"] == expected


@pytest.mark.parametrize("agency", ["\udcff", "a" * 70_000], ids=["surrogate", "long"])
def test_a_parameter_that_no_url_can_hold_is_invalid(client, png, agency):
    with pytest.raises(InvalidParameter):
        client.iso_record(png, destination_agency=agency)


@pytest.mark.parametrize("page_count", [65, 1025])
def test_a_tiff_of_too_many_frames_is_too_large_to_enroll(client, page_count):
    with pytest.raises(TooLarge):
        client.enroll(left=encode_tiff(np.zeros((page_count, 8, 8), np.uint8), photometric="minisblack"))
