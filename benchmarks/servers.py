"""Real services and gateways on loopback, for the benchmarks and the tests."""

import http.client
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import httpx
import psutil

REPOSITORY_ROOT = Path(__file__).parents[1]
LIMBAL_COMMAND = (sys.executable, "-m", "limbal")


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def measure_peak_megabytes(pid: int) -> int:
    """A process's peak resident memory since the last call for it. Linux only."""
    status = Path(f"/proc/{pid}/status").read_text()
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return round(int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6)


def encode_form(parts: Sequence[tuple[str, bytes]]) -> tuple[bytes, str]:
    """A multipart body and its Content-Type."""
    request = httpx.Request("POST", "/", files=parts)
    return request.read(), request.headers["content-type"]


class HttpConnection:
    """One persistent connection, with less overhead than a full client."""

    def __init__(self, port: int, timeout: float = 120) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)

    def request(self, path: str, body: bytes | None = None, content_type: str | None = None) -> tuple[int, bytes]:
        """The status, which is 0 if the connection failed, and the body."""
        try:
            self._connection.request(
                "GET" if body is None else "POST", path, body, {"Content-Type": content_type} if content_type else {}
            )
            response = self._connection.getresponse()
            return response.status, response.read()
        except OSError, http.client.HTTPException:
            self._connection.close()
            return 0, b""


def _wait_until_ready(process: subprocess.Popen[bytes], port: int, path: str) -> None:
    deadline = time.monotonic() + 60
    while HttpConnection(port).request(path)[0] != 200:
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            raise RuntimeError(f"{process.args!r} did not become ready")
        time.sleep(0.02)


class Service:
    """`limbal serve`, for a `with` block. Keywords are settings; `command` may wrap it or be another install."""

    def __init__(self, command: Sequence[str] = LIMBAL_COMMAND, port: int = 0, **settings: object) -> None:
        self.port = port or find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = [*command, "serve", "--port", str(self.port)]
        self._settings = {f"LIMBAL_{name.upper()}": str(value) for name, value in ({"workers": 1} | settings).items()}

    def __enter__(self) -> Self:
        self._directory = tempfile.TemporaryDirectory()
        self._log_path = Path(self._directory.name, "log")
        start_time = time.perf_counter()
        with self._log_path.open("wb") as log:
            environment = os.environ | self._settings
            self.process = subprocess.Popen(self._command, env=environment, stderr=log, cwd=self._directory.name)
        _wait_until_ready(self.process, self.port, "/readyz")
        self.seconds_to_ready = time.perf_counter() - start_time
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(60)
        self.process.kill()
        self._directory.cleanup()

    @property
    def log(self) -> str:
        return self._log_path.read_text()

    @property
    def workers(self) -> list[psutil.Process]:
        return psutil.Process(self.process.pid).children()

    @property
    def processes(self) -> list[psutil.Process]:
        """The parent, then the workers."""
        return [psutil.Process(self.process.pid), *self.workers]


@contextmanager
def run_gateway(first_port: int, second_port: int) -> Iterator[int]:
    """The shipped nginx configuration for two replicas, with only its addresses and paths changed. Yields its port."""
    port = find_free_port()
    with tempfile.TemporaryDirectory() as directory:
        configuration = (REPOSITORY_ROOT / "deploy/nginx.conf").read_text()
        for shipped, local in {
            "/tmp/": f"{directory}/",
            "/dev/stdout": f"{directory}/access.log",
            "limbal-a:8000": f"127.0.0.1:{first_port}",
            "limbal-b:8000": f"127.0.0.1:{second_port}",
            "listen 8080": f"listen 127.0.0.1:{port}",
        }.items():
            configuration = configuration.replace(shipped, local)
        (path := Path(directory, "nginx.conf")).write_text(configuration)
        with subprocess.Popen(
            [shutil.which("nginx") or "nginx", "-e", "stderr", "-c", path, "-g", "daemon off;"]
        ) as nginx:
            try:
                _wait_until_ready(nginx, port, "/iris/readyz")
                yield port
            finally:
                nginx.terminate()
