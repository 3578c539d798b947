"""Times a gallery of synthetic irises through HTTP, as it grows. A million irises take 5 GB of temporary disk."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import limbal
from benchmarks.degradations import add_noise, rotate_image
from benchmarks.gallery.synthetic import fill_gallery
from benchmarks.images import EYES_DIRECTORY, encode_image
from benchmarks.servers import Service
from benchmarks.speed import load_baseline
from limbal.errors import GalleryUnavailable

COLUMNS = "irises", "start s", "resident MB", "segment while loading", "one eye", "two eyes", "verify", "add", "remove"


def measure_cpu_seconds(service: Service) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in service.processes)


def measure_request(service: Service, send_request: Callable[[int], object], count: int, baseline_ms: float) -> str:
    """The mean wall-clock time, and the mean CPU time of all the service's processes."""
    start_time, start_cpu = time.perf_counter(), measure_cpu_seconds(service)
    for index in range(count):
        send_request(index)
    wall_ms = 1000 * (time.perf_counter() - start_time) / count
    cpu_ms = 1000 * (measure_cpu_seconds(service) - start_cpu) / count
    return f"{wall_ms:.0f} ms ({cpu_ms:.0f} CPU" + (f", {cpu_ms / baseline_ms:.1f} baselines)" if baseline_ms else ")")


def measure_baseline_ms(path: Path) -> float:
    run_baseline = load_baseline(path)
    run_baseline(b"")
    start_time = time.process_time()
    for _ in range(10):
        run_baseline(b"")
    return 100 * (time.process_time() - start_time)


def measure_gallery(location: str, count: int, baseline_ms: float) -> list[str]:
    files = [(EYES_DIRECTORY / f"subject_{number}.jpg").read_bytes() for number in (1, 3, 5, 9)]
    left, right = (encode_image(add_noise(rotate_image(limbal.segment(file).pixels, 4)), "JPEG") for file in files[:2])
    start_time = time.perf_counter()
    with Service(gallery=location, methods="fast") as service, limbal.Client(service.url, retries=0) as client:

        def measure_calls(send_request: Callable[[int], object], call_count: int = count) -> str:
            return measure_request(service, send_request, call_count, baseline_ms)

        def identify_subject(**arguments: bytes | str) -> None:
            assert client.identify(**arguments).candidates[0].subject_id == "known"

        def add_subject(_: int) -> None:
            assert client.add_subject("new", left=files[2], right=files[3]).stored

        segment_time = measure_calls(lambda _: client.segment(left), 3).partition(" (")[0]
        while True:
            try:
                client.identify(
                    left=encode_image(np.zeros((120, 160), np.uint8))
                )  # waits for the index, but scans none
                break
            except GalleryUnavailable:
                continue
        start = f"{time.perf_counter() - start_time:.1f} ({measure_cpu_seconds(service):.1f} CPU)"
        assert client.add_subject("known", left=files[0], right=files[1]).stored
        cells = [
            measure_calls(lambda _: identify_subject(left=left)),
            measure_calls(lambda _: identify_subject(left=left, right=right)),
            measure_calls(lambda _: identify_subject(left=left, subject_id="known")),
            measure_calls(add_subject, 1),
            measure_calls(lambda index: client.remove_subject(("known", "new")[index]), 2),
        ]
        resident_bytes = sum(process.memory_info().rss for process in service.processes)
    return [start, f"{resident_bytes / 1e6:.0f}", segment_time, *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--irises", type=int, nargs="+", default=[1000, 100_000, 1_000_000], help="in rising order")
    parser.add_argument("--gallery", help="a gallery that holds nothing else; default: a temporary SQLite file")
    parser.add_argument("--baseline", type=Path, metavar="FILE.onnx", help="also give CPU times in units of its run")
    parser.add_argument("--requests", type=int, default=5, help="of each kind of search")
    arguments = parser.parse_args()
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    with tempfile.TemporaryDirectory() as directory:
        location = arguments.gallery or f"{directory}/subjects.db"
        for iris_count in arguments.irises:
            fill_gallery(location, limbal.Segmenter().pipeline.iris_encoder, iris_count // 2)
            baseline_ms = measure_baseline_ms(arguments.baseline) if arguments.baseline else 0
            cells = measure_gallery(location, arguments.requests, baseline_ms)
            print(f"| {iris_count:,} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
