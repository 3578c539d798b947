"""Time measurements that the benchmarks share."""

import time
from collections.abc import Callable
from statistics import median

from benchmarks.servers import HttpConnection

MIN_TOTAL_MS = 500


def measure_ms(action: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start_time)


def measure_median_ms(action: Callable[[], object]) -> float:
    """Repeats `action` at least twice, and for at least MIN_TOTAL_MS. The first run is a warm-up."""
    action()
    durations = [measure_ms(action)]
    while sum(durations) < MIN_TOTAL_MS:
        durations.append(measure_ms(action))
    return median(durations)


def post_image(connection: HttpConnection, path: str, content: bytes) -> None:
    """Raises unless the service segmented the image or found no iris in it."""
    status, body = connection.request(path, content)
    if status != 200 and b'"no_iris"' not in body:
        raise RuntimeError(f"{path} returned {status}: {body[:200]!r}")
