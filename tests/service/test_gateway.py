"""The shipped nginx configuration, in front of real services."""

import shutil

import httpx
import pytest

from benchmarks.images import build_eye_image, encode_image
from benchmarks.load import collect_restart_statuses
from benchmarks.servers import HttpConnection, run_gateway
from tests.support.files import assert_problem, wait_until
from tests.support.services import format_post, open_connection, read_response, start_service

pytestmark = pytest.mark.skipif(not shutil.which("nginx"), reason="nginx is not installed")


@pytest.fixture(scope="module")
def server():
    with start_service(upload_timeout_seconds=2) as running:
        yield running


@pytest.fixture(scope="module")
def port(server):
    with run_gateway(server.service.port, server.service.port) as gateway_port:
        yield gateway_port


def test_a_rolling_restart_loses_no_request():
    assert set(collect_restart_statuses(2)) == {200}


def test_large_uploads_are_streamed_and_refusals_pass(port):
    connection = HttpConnection(port)
    assert connection.request("/iris/v1/mask", encode_image(build_eye_image(3000, 2250), "BMP"))[0] == 200
    assert b"invalid_parameter" in connection.request("/iris/v1/mask?method=no", bytes(999_999))[1]
    too_large = httpx.post(f"http://127.0.0.1:{port}/iris/v1/mask", content=bytes(2**25 + 1), trust_env=False)
    assert_problem(too_large, 413, "too_large")


def test_a_small_slow_upload_gets_the_upload_timeout(port):
    with open_connection(port, format_post("/iris/v1/mask", b"abc", length=5000)) as connection:
        assert_problem(read_response(connection), 408, "upload_timeout")


def test_no_connection_to_a_replica_is_kept_alive(server, port):
    assert HttpConnection(port).request("/iris/healthz")[0] == 200
    wait_until(lambda: len(server.service.processes[0].net_connections()) == 1)
