"""HTTP/1.1 as clients really speak it, and connections that misbehave."""

import shutil
import socket
import subprocess
from contextlib import ExitStack

import psutil
import pytest

from benchmarks.servers import LIMBAL_COMMAND, HttpConnection
from tests.support.files import assert_problem, wait_until
from tests.support.services import format_post, open_connection, read_response, start_service

H2C_HEADERS = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA")
HEALTH_REQUEST = b"GET /healthz HTTP/1.1\r\nHost: test\r\n\r\n"


@pytest.fixture(scope="module")
def strict():
    """A service with short timeouts, which may open 128 files."""
    command = ["sh", "-c", 'ulimit -n 128; exec "$@"', "sh", *LIMBAL_COMMAND]
    settings = {"upload_timeout_seconds": 1, "keep_alive_seconds": 2, "max_request_bytes": 10_000}
    with start_service(command=command, **settings) as running:
        yield running


@pytest.mark.parametrize("is_chunked", [False, True])
@pytest.mark.parametrize("split_offset", [0, 40, -100])
def test_uploads_that_offer_h2c_are_served_on_one_connection(service, http, png, is_chunked, split_offset):
    request = format_post("/v1/mask?method=fast", png, *H2C_HEADERS)
    if is_chunked:
        head = request.removesuffix(png).replace(b"Content-Length: %d" % len(png), b"Transfer-Encoding: chunked")
        request = b"%b%x\r\n%b\r\n0\r\n\r\n" % (head, len(png), png)
    with open_connection(service.port) as connection:
        for _ in range(2):
            connection.sendall(request[:split_offset])
            expected = http.post("/v1/mask", content=png).content
            connection.sendall(request[split_offset:])
            assert read_response(connection).content == expected


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
@pytest.mark.parametrize("option", ["--http2", "--http1.0", "-HExpect: 100-continue"])
def test_curl_is_served(service, http, png, option):
    command = ["curl", "-s", "--noproxy", "*", option, "-F", "image=@-", f"{service.url}/v1/mask"]
    assert subprocess.check_output(command, input=png) == http.post("/v1/mask", content=png).content


def test_continue_is_sent_only_for_an_admitted_upload(service):
    for path, status in (("/v1/mask", b"100"), ("/v1/mask?method=no", b"422")):
        with open_connection(service.port, format_post(path, b"", "Expect: 100-continue", length=9)) as connection:
            assert connection.recv(12) == b"HTTP/1.1 " + status


@pytest.mark.parametrize("request_count", [1, 3])
def test_a_client_that_half_closes_gets_each_response(service, http, png, request_count):
    expected = http.post("/v1/mask", content=png).content
    with open_connection(service.port, request_count * format_post("/v1/mask", png)) as connection:
        connection.shutdown(socket.SHUT_WR)
        prefix, *responses = connection.makefile("rb").read().split(b"HTTP/1.1 200 OK\r\n")
    assert (prefix, [response.endswith(expected) for response in responses]) == (b"", [True] * request_count)


def test_pipelined_requests_are_answered_in_order(service, png):
    requests = format_post("/v1/mask", png) + HEALTH_REQUEST + format_post("/a", b"", "Connection: close")
    with open_connection(service.port, requests) as connection:
        mask, health, missing = connection.makefile("rb").read().split(b"HTTP/1.1 ")[1:]
    assert (mask[:3], health[:3], missing[:3]) == (b"200", b"200", b"404")


@pytest.mark.parametrize(
    "data",
    [
        b"\x16\x03\x01 not HTTP\r\n\r\n",
        b"GET /healthz HTTP/1.1\r\nName: " + b"a" * (2**16 - 28),
        b"CONNECT / HTTP/1.1\r\nHost: test\r\n\r\n",
        format_post("/v1/mask", b"0\r\n\r\n", "Transfer-Encoding: chunked"),
        b"POST /v1/mask HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\nnot a size\r\n",
    ],
    ids=["TLS", "endless header", "CONNECT", "two lengths", "bad chunk"],
)
def test_invalid_http_gets_a_problem_and_a_closed_connection(service, data):
    with open_connection(service.port, data) as connection:
        assert_problem(read_response(connection), 400, "bad_request")
        assert connection.recv(1) == b""


@pytest.mark.parametrize(("path", "size", "status"), [("mask", 2**25 + 1, 413), ("mask?method=no", 2**24, 422)])
def test_an_early_refusal_reaches_a_client_that_closes_its_connection(service, path, size, status):
    with open_connection(service.port, format_post(f"/v1/{path}", bytes(size), "Connection: close")) as connection:
        assert read_response(connection).status_code == status


def test_a_connection_is_reused_after_its_upload_is_refused(service, png):
    connection = HttpConnection(service.port)
    requests = [("/v1/mask?method=no", bytes(2**24)), ("/",), ("/v1/mask", png)] * 2
    assert [connection.request(*request)[0] for request in requests] == [422, 200, 200] * 2
    assert '"error"' not in service.log


def test_the_default_address_is_loopback(service):
    sockets = service.processes[0].net_connections()
    assert {entry.laddr.ip for entry in sockets if entry.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_slow_endless_and_abandoned_uploads_end_and_release_their_bytes(strict):
    partial_request = format_post("/v1/segment", b"abc", length=5000)
    with open_connection(strict.service.port, partial_request) as connection:
        assert_problem(read_response(connection), 408, "upload_timeout")
    open_connection(strict.service.port, partial_request).close()
    assert_problem(strict.http.post("/v1/segment", content=iter([bytes(4000)] * 5)), 413, "too_large")
    wait_until(lambda: strict.read_metric("bytes_in_flight") == 0)
    assert '"error"' not in strict.service.log


def test_silent_connections_are_closed(strict):
    starts = (b"", b"GET /hea", HEALTH_REQUEST + b"GET /hea")
    with ExitStack() as stack:
        connections = [stack.enter_context(open_connection(strict.service.port, start)) for start in starts]
        assert [connection.makefile("rb").read()[:12] for connection in connections] == [b"", b"", b"HTTP/1.1 200"]


def test_more_idle_connections_than_descriptors_do_not_stop_the_probes(strict):
    with ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(open_connection(strict.service.port))
        assert HttpConnection(strict.service.port).request("/healthz")[0] == 200
