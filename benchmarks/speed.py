"""Times HTTP requests side by side with a reference: a baseline network, or the decoding of the same JPEG files."""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import simplejpeg

from benchmarks.servers import HttpConnection, Service
from benchmarks.timing import measure_ms, post_image
from limbal.inference.session import open_session

REQUESTS_PER_ROUND, REFERENCE_RUNS_PER_ROUND = 10, 4
Reference = Callable[[bytes], object]


def load_baseline(path: Path) -> Reference:
    session = open_session(path.read_bytes())
    inputs = {entry.name: np.zeros(entry.shape, np.float32) for entry in session.get_inputs()}
    return lambda _: session.run(None, inputs)


def compare_with_reference(
    send_request: Callable[[bytes], object], reference: Reference, files: Sequence[bytes], round_count: int
) -> tuple[float, ...]:
    """The requests' median and 99th percentile and the reference's median in ms, and the ratio of the medians.

    The two alternate in short blocks, so that both see the same machine load and each runs with warm caches.
    """
    request_ms: list[float] = []
    reference_ms: list[float] = []
    send_request(files[0])
    for start in range(0, round_count * REQUESTS_PER_ROUND, REQUESTS_PER_ROUND):
        block = [files[(start + offset) % len(files)] for offset in range(REQUESTS_PER_ROUND)]
        reference_ms += [measure_ms(partial(reference, file)) for file in block[:REFERENCE_RUNS_PER_ROUND]]
        request_ms += [measure_ms(partial(send_request, file)) for file in block]
    request_median, reference_median = float(np.median(request_ms)), float(np.median(reference_ms))
    return request_median, float(np.percentile(request_ms, 99)), reference_median, request_median / reference_median


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="+", metavar="DIRECTORY", help="of image files")
    parser.add_argument("--baseline", type=Path, metavar="FILE.onnx", help="default: decoding to RGB by simplejpeg")
    parser.add_argument("--paths", nargs="+", default=["/v1/segment"], help="routes, with their queries")
    parser.add_argument("--rounds", type=int, default=30, help=f"of {REQUESTS_PER_ROUND} requests")
    arguments = parser.parse_args()
    reference = load_baseline(arguments.baseline) if arguments.baseline else simplejpeg.decode_jpeg
    print("| images | request | median ms | p99 ms | reference ms | ratio |\n" + "|---" * 6 + "|")
    with Service() as service:
        connection = HttpConnection(service.port)
        for directory in arguments.directories:
            files = [path.read_bytes() for path in sorted(directory.iterdir())]
            for path in arguments.paths:
                cells = compare_with_reference(
                    partial(post_image, connection, path), reference, files, arguments.rounds
                )
                print(f"| {directory} | `{path}` |", *(f"{cell:.2f} |" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
