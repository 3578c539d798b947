"""Prints one table of time and peak worker memory, for every route, format and interface at each image size."""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path

import limbal
from benchmarks.images import build_eye_image, encode_image
from benchmarks.servers import LIMBAL_COMMAND, HttpConnection, Service, measure_peak_megabytes
from benchmarks.timing import measure_median_ms, measure_ms, post_image
from limbal.schemas.options import METHODS

SIZES = {"320x280": (320, 280), "640x480": (640, 480), "12 MP": (4000, 3000), "48 MP": (8000, 6000)}
ENCODER_OPTIONS: dict[str, dict[str, object]] = {
    "JPEG": {"quality": 90},
    "PNG": {"compress_level": 1},
    "BMP": {},
    "TIFF": {"compression": "tiff_lzw"},
    "JPEG2000": {"quality_layers": [20], "irreversible": True},
    "WEBP": {"method": 0},
    "AVIF": {"speed": 10},
    "PPM": {},
}
PATHS = [
    *(f"/v1/segment?method={method}" for method in METHODS),
    *(f"/v1/segment?include={extra}" for extra in ("layers,polar,contours", "stages", "overlay", "image")),
    *("/v1/irises", "/v1/mask", "/v1/overlay", "/v1/iso", "/v1/iso?type=7", "/v1/iso?standard=39794-6"),
    "/v1/iso?standard=ansi-nist&destination_agency=A&originating_agency=B",
    *(f"/v1/iso?compression={compression}" for compression in ("jp2-lossless", "jp2-lossy")),
]
COMMANDS = {
    "limbal segment": ["segment", "eye.jpg", "--out", "out"],
    "limbal iso": ["iso", "eye.jpg", "--out", "out"],
    "limbal compare": ["compare", "eye.jpg", "eye.jpg"],
    "limbal enroll": ["enroll", "--eyes", "left", "--left", "eye.jpg", "eye.jpg", "eye.jpg", "--out", "out"],
}
type Operation = Callable[[bytes], object]


@cache
def build_file(size: str, file_format: str = "JPEG", colour: bool = False) -> bytes:
    return encode_image(build_eye_image(*SIZES[size], colour), file_format, **ENCODER_OPTIONS[file_format])


def measure_requests(build_operation: Callable[[Service], Operation], files: Iterable[bytes]) -> Iterator[str]:
    """Each row starts its own service, because a worker retains memory that earlier requests freed."""
    with Service(max_request_bytes=2**26, keep_alive_seconds=3600) as service:
        operation, process_id = build_operation(service), service.workers[0].pid
        for file in files:
            measure_peak_megabytes(process_id)
            yield f"{measure_median_ms(partial(operation, file)):.1f} ms, {measure_peak_megabytes(process_id)} MB"


def build_post(path: str, service: Service) -> Operation:
    return partial(post_image, HttpConnection(service.port), path)


def build_client_call(name: str, service: Service) -> Operation:
    return list_operations(limbal.Client(service.url))[name]


def measure_library_call(operation: Operation, size: str) -> str:
    return f"{measure_median_ms(partial(operation, build_file(size))):.1f} ms"


def measure_command(arguments: list[str], size: str) -> str:
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "eye.jpg").write_bytes(build_file(size))
        run_command = partial(subprocess.run, [*LIMBAL_COMMAND, *arguments], cwd=directory, capture_output=True)
        return f"{measure_ms(run_command):.0f} ms"


def list_operations(interface: limbal.Client | limbal.Segmenter) -> dict[str, Operation]:
    return {
        "segment": interface.segment,
        "compare": lambda file: interface.compare(file, file),
        "enroll": lambda file: interface.enroll(left=[file] * 3, eyes="left"),
    }


def generate_rows(sizes: list[str]) -> Iterator[tuple[str, Iterable[str]]]:
    """Each row's name, and its cell for each size."""
    for path in PATHS:
        yield f"`{path.partition('&')[0]}`", measure_requests(partial(build_post, path), map(build_file, sizes))
    for file_format, colour in [("JPEG", True), *((name, False) for name in list(ENCODER_OPTIONS)[1:])]:
        files = [build_file(size, file_format, colour) for size in sizes]
        name = f"{'colour' if colour else 'grey'} {file_format}"
        yield name, measure_requests(partial(build_post, "/v1/segment"), files)
    library_operations = list_operations(limbal.Segmenter())
    for name in library_operations:
        yield f"`Client.{name}`", measure_requests(partial(build_client_call, name), map(build_file, sizes))
    for name, operation in library_operations.items():
        yield f"`Segmenter.{name}`", map(partial(measure_library_call, operation), sizes)
    for name, arguments in COMMANDS.items():
        yield f"`{name}`", map(partial(measure_command, arguments), sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    sizes = parser.parse_args().sizes
    print("| |", *(f"{size} |" for size in sizes), "\n" + "|---" * (len(sizes) + 1) + "|")
    for name, cells in generate_rows(sizes):
        print(f"| {name} |", *(f"{cell} |" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
