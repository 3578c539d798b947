"""The memory budget, scaled down so that images of a few megapixels reach it."""

import sys

import pytest

from benchmarks.images import build_eye_image, encode_image
from limbal.settings import MIB
from tests.support.files import BLANK_PNG, assert_problem, build_png_with_declared_size, wait_until
from tests.support.services import format_post, open_connection, read_response, start_service

LARGE_OUTPUTS = "/v1/segment?include=image,overlay"


@pytest.fixture(scope="module")
def server():
    limits = {"max_request_bytes": 8 * MIB, "max_bytes_in_flight": 20 * MIB, "memory_budget_bytes": 250 * MIB}
    with start_service(workers=2, upload_timeout_seconds=2, **limits) as running:
        yield running


@pytest.fixture(scope="module")
def large_jpeg():
    """With `LARGE_OUTPUTS`, its reservation is over half of the budget, and its response has about 8 MB."""
    return encode_image(build_eye_image(2800, 2100, colour=True), "JPEG", quality=90)


def test_a_file_that_cannot_be_decoded_within_the_budget_is_refused(server):
    file = build_png_with_declared_size(8000, 8000)
    assert_problem(server.http.post("/v1/segment", content=file), 413, "too_large", "memory_budget_bytes")
    results = server.http.post("/v1/batch", files=[("image", file), ("image", BLANK_PNG)]).json()["results"]
    assert [result["code"] for result in results] == ["too_large", "no_iris"]


def test_a_large_job_waits_for_memory_while_small_ones_pass(server, large_jpeg, png):
    responses = [server.submit_post(LARGE_OUTPUTS, content=large_jpeg) for _ in range(2)]
    wait_until(lambda: server.read_metric("reserved_bytes") and server.read_metric("queue_depth"))
    assert server.http.post("/v1/mask", content=png).status_code == 200
    while not all(response.done() for response in responses):
        assert server.read_metric("reserved_bytes") < 250 * MIB
    assert [response.result().status_code for response in responses] == [200, 200]
    assert server.read_metric("reserved_bytes") == 0


def test_an_unread_response_is_counted_until_its_client_is_disconnected(server, large_jpeg):
    with open_connection(server.service.port, format_post(LARGE_OUTPUTS, large_jpeg)) as connection:
        assert connection.recv(12) == b"HTTP/1.1 200"
        assert server.read_metric("bytes_in_flight") > len(large_jpeg) + 4 * MIB
        wait_until(lambda: server.read_metric("bytes_in_flight") == 0)


def test_a_result_beyond_the_budget_becomes_a_problem(server, large_jpeg):
    results = server.http.post("/v1/batch?include=image,overlay", files=[("image", large_jpeg)] * 3).json()["results"]
    assert {result.get("code") for result in results} == {None, "overloaded"}


def test_uploads_beyond_the_budget_are_refused_and_their_memory_is_returned(server):
    parent = server.service.processes[0]
    initial_rss = parent.memory_info().rss
    request = format_post("/v1/segment", bytes(8 * MIB - 1), length=8 * MIB)
    connections = [open_connection(server.service.port, request) for _ in range(6)]
    statuses = [read_response(connection).status_code for connection in connections]
    for connection in connections:
        connection.close()
    assert set(statuses) == {408, 503}
    server.http.get("/healthz")  # a buffer is freed just after its response is written
    assert parent.memory_info().rss < initial_rss + 8 * MIB


@pytest.mark.skipif(sys.platform != "linux", reason="reads I/O counters")
def test_a_large_upload_is_written_to_no_disk(server):
    file = encode_image(build_eye_image(3000, 2250), "BMP")

    def count_written_bytes():
        return sum(process.io_counters().write_bytes for process in server.service.processes)

    initial_count = count_written_bytes()
    assert server.http.post("/v1/mask", files={"image": file}).status_code == 200
    assert count_written_bytes() - initial_count < len(file) / 10
