"""Prints one table of time and peak worker memory, for every route, format and interface at each image size."""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterator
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


def measure_request(pid: int, operation: Operation, size: str, file_format: str = "JPEG", colour: bool = False) -> str:
    file = build_file(size, file_format, colour)
    measure_peak_megabytes(pid)
    return f"{measure_median_ms(partial(operation, file)):.1f} ms, {measure_peak_megabytes(pid)} MB"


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


def generate_rows(service: Service, client: limbal.Client) -> Iterator[tuple[str, Callable[[str], str]]]:
    """Each row's name, and the function from a size to its cell."""
    pid, connection = service.workers[0].pid, HttpConnection(service.port)
    for path in PATHS:
        yield f"`{path.partition('&')[0]}`", partial(measure_request, pid, partial(post_image, connection, path))
    measure_format = partial(measure_request, pid, partial(post_image, connection, "/v1/segment"))
    yield "colour JPEG", partial(measure_format, colour=True)
    for file_format in list(ENCODER_OPTIONS)[1:]:
        yield f"grey {file_format}", partial(measure_format, file_format=file_format)
    for name, operation in list_operations(client).items():
        yield f"`Client.{name}`", partial(measure_request, pid, operation)
    for name, operation in list_operations(limbal.Segmenter()).items():
        yield f"`Segmenter.{name}`", partial(measure_library_call, operation)
    for name, arguments in COMMANDS.items():
        yield f"`{name}`", partial(measure_command, arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    sizes = parser.parse_args().sizes
    print("| |", *(f"{size} |" for size in sizes), "\n" + "|---" * (len(sizes) + 1) + "|")
    with Service(max_request_bytes=2**26, keep_alive_seconds=3600) as service, limbal.Client(service.url) as client:
        for name, measure_cell in generate_rows(service, client):
            print(f"| {name} |", *(f"{measure_cell(size)} |" for size in sizes), flush=True)


if __name__ == "__main__":
    main()
