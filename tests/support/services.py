"""Starts services with their own settings, and talks to them below the level of an HTTP client."""

import http.client
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from benchmarks.servers import Service
from tests.support.files import wait_until


@dataclass
class ServiceUnderTest:
    service: Service
    http: httpx.Client
    threads: ThreadPoolExecutor

    def read_metric(self, name):
        """The value of a sample such as `workers` or `images_total{...}`; 0 if there is none yet."""
        return float(self.http.get("/metrics").text.partition(f"\nlimbal_{name} ")[2].partition("\n")[0] or 0)

    def submit_post(self, path, **request):
        return self.threads.submit(self.http.post, path, **request)

    def stall_worker(self, file):
        """Suspend the only worker and give it a request. Returns the worker and the future response."""
        wait_until(lambda: self.read_metric("workers") == 1 and self.read_metric("bytes_in_flight") == 0)
        (worker,) = self.service.workers
        worker.suspend()
        response = self.submit_post("/v1/segment", content=file)
        wait_until(lambda: self.read_metric("bytes_in_flight") >= len(file))
        return worker, response


@contextmanager
def start_service(**settings):
    with (
        Service(**{"methods": "fast"} | settings) as service,
        httpx.Client(base_url=service.url, timeout=60, trust_env=False) as client,
        ThreadPoolExecutor(8) as threads,
    ):
        yield ServiceUnderTest(service, client, threads)


def format_post(path, body=b"", *headers, length=None):
    """A request's bytes. `length` may announce more than `body` holds."""
    lines = [f"POST {path} HTTP/1.1", "Host: test", f"Content-Length: {length or len(body)}", *headers, "", ""]
    return "\r\n".join(lines).encode() + body


def open_connection(port, data=b""):
    connection = socket.create_connection(("127.0.0.1", port), 30)
    connection.sendall(data)
    return connection


def read_response(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return httpx.Response(response.status, headers=response.getheaders(), content=response.read())
