"""Load tests on loopback: throughput, killed workers, floods, a soak, and rolling restarts behind nginx."""

import argparse
import itertools
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Event
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.images import build_eye_image, encode_image
from benchmarks.servers import HttpConnection, Service, encode_form, measure_peak_megabytes, run_gateway

MAX_DURATION_SECONDS = 900


class Request(NamedTuple):
    path: str
    body: bytes | None = None
    content_type: str | None = None


@contextmanager
def generate_traffic(port: int, client_count: int, requests: Sequence[Request]) -> Iterator[list[int]]:
    """Clients cycle through `requests` while the block runs. The list collects their statuses; 0 is a lost request."""
    statuses: list[int] = []
    stop_event, deadline = Event(), time.monotonic() + MAX_DURATION_SECONDS

    def run_client(first_index: int) -> None:
        connection = HttpConnection(port)
        for request in itertools.islice(itertools.cycle(requests), first_index, None):
            if stop_event.is_set() or time.monotonic() > deadline:
                return
            statuses.append(status := connection.request(*request)[0])
            if status in (0, 503):
                stop_event.wait(1)

    with ThreadPoolExecutor(client_count) as threads:
        clients = threads.map(run_client, range(client_count))
        try:
            yield statuses
        finally:
            stop_event.set()
            list(clients)


def build_route_mix(prefix: str = "") -> list[Request]:
    """One valid request for each image route, starting with /v1/segment."""
    file = encode_image(build_eye_image(640, 480), "JPEG")
    forms = {"compare": ["reference", "probe"], "enroll": ["left", "left", "right"], "batch": ["image", "image"]}
    return [
        *(Request(f"{prefix}/v1/{route}", file) for route in ("segment", "irises", "mask", "overlay", "iso")),
        *(
            Request(f"{prefix}/v1/{route}", *encode_form([(name, file) for name in names]))
            for route, names in forms.items()
        ),
    ]


def count_statuses(statuses: Sequence[int]) -> str:
    return f"statuses {dict(Counter(statuses))}"


def measure_request_rate(service: Service, seconds: float) -> int:
    with generate_traffic(service.port, 8, build_route_mix()[:1]) as statuses:
        time.sleep(seconds)
        return round(statuses.count(200) / seconds)


def measure_throughput(scale: float) -> str:
    rates = []
    for worker_count in (1, 2):
        with Service(workers=worker_count) as service:
            rates.append(measure_request_rate(service, 10 * scale))
    return f"{rates[0]}/s with one worker, {rates[1]}/s with two"


def measure_overhead(scale: float) -> str:
    """The parent's CPU time for one request, and the time of an enrollment relative to a batch of its 20 frames."""
    frames = [encode_image(build_eye_image(640, 480, seed=seed), "JPEG") for seed in range(20)]
    bursts = {
        "/v1/batch": encode_form([("image", frame) for frame in frames]),
        "/v1/enroll?eyes=left": encode_form([("left", frame) for frame in frames]),
    }
    with Service(workers=2) as service:
        connection, parent = HttpConnection(service.port), service.processes[0]
        durations = [
            [time_request(connection, Request(path, *form)) for path, form in bursts.items()] for _ in range(30)
        ]
        request_count, start_cpu_seconds = round(5000 * scale), sum(parent.cpu_times()[:2])
        for _ in range(request_count):
            connection.request("/v1/segment", frames[0])
        cpu_microseconds = 1e6 * (sum(parent.cpu_times()[:2]) - start_cpu_seconds) / request_count
    batch_ms, enroll_ms = np.median(durations, axis=0)
    return f"parent CPU {cpu_microseconds:.0f} us a request; batch {batch_ms:.1f} ms, enroll {enroll_ms:.1f} ms"


def time_request(connection: HttpConnection, request: Request) -> float:
    """The milliseconds of a request that must succeed."""
    start_time = time.perf_counter()
    status, body = connection.request(*request)
    if status != 200:
        raise RuntimeError(f"{request.path} returned {status}: {body[:200]!r}")
    return 1000 * (time.perf_counter() - start_time)


def kill_workers(scale: float) -> str:
    kill_count = round(50 * scale)
    with Service(workers=2) as service:
        initial_rate = measure_request_rate(service, 5 * scale)
        with generate_traffic(service.port, 8, build_route_mix()) as statuses:
            for _ in range(kill_count):
                time.sleep(1)
                min(service.workers, key=psutil.Process.create_time).kill()
        time.sleep(3)
        final_rate = measure_request_rate(service, 5 * scale)
    return f"{kill_count} kills: {count_statuses(statuses)}; {initial_rate}/s before and {final_rate}/s after"


def flood_service(requests: Sequence[Request], scale: float) -> str:
    with Service(workers=2) as service:
        probe, latencies = HttpConnection(service.port), []
        with generate_traffic(service.port, 200, requests) as statuses:
            for _ in range(round(100 * scale)):
                time.sleep(0.1)
                latencies.append(time_request(probe, Request("/healthz")))
        peaks = [measure_peak_megabytes(process.pid) for process in service.processes]
    health = f"/healthz median {statistics.median(latencies):.1f} ms, worst {max(latencies):.0f} ms"
    return f"{count_statuses(statuses)}; {health}; peak MB of parent and workers {peaks}"


def flood_with_requests(scale: float) -> str:
    return flood_service(build_route_mix(), scale)


def flood_with_uploads(scale: float) -> str:
    file = encode_image(build_eye_image(6320, 4740), "BMP")
    enrollment = Request("/v1/enroll", *encode_form([("left", file)]))
    return flood_service([Request("/v1/segment", file), Request("/v1/irises", file), enrollment], scale)


def run_soak(scale: float) -> str:
    small_image = build_eye_image(320, 280)
    files = [encode_image(small_image, name) for name in ("JPEG", "PNG", "BMP", "TIFF")]
    files += [b"", b"not an image", files[0][:3000], encode_image(np.zeros((99, 99), np.uint8))]
    paths = ("segment", "irises", "overlay", "iso", "batch", "segment?include=layers,polar", "segment?method=unknown")
    requests = [
        *build_route_mix(),
        *(Request(f"/v1/{path}", file) for path in paths for file in files),
        *(Request(f"/v1/segment?method={method}&include=stages", files[0]) for method in ("hybrid", "unsupervised")),
        *map(Request, ("/metrics", "/v1/info", "/missing")),
    ]
    megabytes, deadline = [], time.monotonic() + MAX_DURATION_SECONDS
    with Service(workers=2) as service, generate_traffic(service.port, 4, requests) as statuses:
        for request_count in (5000 * scale, 50_000 * scale):
            while len(statuses) < request_count and time.monotonic() < deadline:
                time.sleep(0.2)
            megabytes.append(round(sum(process.memory_info().rss for process in service.processes) / 1e6))
    return f"{count_statuses(statuses)}; {megabytes[0]} MB after a tenth, {megabytes[1]} MB at the end"


def collect_restart_statuses(restart_count: int) -> list[int]:
    """The statuses that the gateway's clients get while two replicas restart in turn."""
    replicas = [Service(methods="fast"), Service(methods="fast")]
    with ExitStack() as first, ExitStack() as second:
        running = [(first, first.enter_context(replicas[0])), (second, second.enter_context(replicas[1]))]
        with (
            run_gateway(replicas[0].port, replicas[1].port) as port,
            generate_traffic(port, 8, build_route_mix("/iris")) as statuses,
        ):
            for stack, replica in itertools.islice(itertools.cycle(running), restart_count):
                time.sleep(0.5)
                stack.close()
                stack.enter_context(replica)
    return statuses


def restart_replicas(scale: float) -> str:
    restart_count = round(20 * scale)
    return f"{restart_count} restarts: {count_statuses(collect_restart_statuses(restart_count))}"


LOAD_TESTS: dict[str, Callable[[float], str]] = {
    "throughput": measure_throughput,
    "overhead": measure_overhead,
    "kills": kill_workers,
    "flood": flood_with_requests,
    "uploads": flood_with_uploads,
    "soak": run_soak,
    "restarts": restart_replicas,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=LOAD_TESTS, default=list(LOAD_TESTS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies each test's length")
    arguments = parser.parse_args()
    for name in arguments.only:
        print(f"{name}: {LOAD_TESTS[name](arguments.scale)}", flush=True)


if __name__ == "__main__":
    main()
