"""Prints one table of time and peak memory, for every route, format and interface at each image size."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import limbal
from benchmarks.images import build_eye_image, encode_image
from benchmarks.servers import LIMBAL_COMMAND, HttpConnection, Service, measure_peak_megabytes
from benchmarks.timing import measure_median_ms, post_image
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
    "limbal segment": ["segment", "eye.jpg", "--out", "masks"],
    "limbal iso": ["iso", "eye.jpg", "--out", "records"],
    "limbal compare": ["compare", "eye.jpg", "eye.jpg"],
    "limbal enroll": ["enroll", "--eyes", "left", "--left", "eye.jpg", "eye.jpg", "eye.jpg", "--out", "out"],
    "limbal track": ["track", "frames", "--out", "table"],
    "limbal gallery import": ["gallery", "import", "subjects", "--eyes", "left"],
    "limbal gallery identify": ["gallery", "identify", "--left", "eye.jpg"],
}
LIBRARY_CALLS = ("Segmenter.segment", "Segmenter.compare", "Segmenter.enroll", "Gallery.identify", "limbal.track")
# A child's peak memory starts at its parent's, so a small process runs each command.
PEAK_MEMORY_SCRIPT = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
FRAME_COUNT = 16
SUBJECTS = ("grey", "subject_1", "subject_3", "subject_9")
type Operation = Callable[[bytes], object]


@cache
def build_file(size: str, file_format: str = "JPEG", colour: bool = False, name: str = "grey") -> bytes:
    return encode_image(build_eye_image(*SIZES[size], colour, name=name), file_format, **ENCODER_OPTIONS[file_format])


def measure_cell(operation: Operation, file: bytes, process_id: int) -> str:
    measure_peak_megabytes(process_id)
    return f"{measure_median_ms(partial(operation, file)):.1f} ms, {measure_peak_megabytes(process_id)} MB"


def measure_requests(
    build_operation: Callable[[Service], Operation], files: Iterable[bytes], **settings: Any
) -> list[str]:
    """Each row starts its own service, because a worker retains memory that earlier requests freed."""
    with Service(max_request_bytes=2**26, keep_alive_seconds=3600, **settings) as service:
        # A gallery's worker starts last, and receives no image.
        operation, worker = build_operation(service), min(service.workers, key=lambda worker: worker.pid)
        return [measure_cell(operation, file, worker.pid) for file in files]


def build_post(path: str, service: Service) -> Operation:
    return partial(post_image, HttpConnection(service.port), path)


def build_client_call(name: str, service: Service) -> Operation:
    return build_call(name, limbal.Client(service.url))


def measure_library_calls(name: str, files: list[bytes], gallery: Path) -> list[str]:
    """Run it in a new process."""
    if name == "identify":
        operation = build_call(name, limbal.Gallery(gallery))
    else:
        operation = build_call(name, limbal if name == "track" else limbal.Segmenter())
    return [measure_cell(operation, file, os.getpid()) for file in files]


def write_inputs(directory: Path, size: str) -> None:
    files = {"eye.jpg": build_file(size)} | {f"frames/{index}.jpg": build_file(size) for index in range(FRAME_COUNT)}
    for path, content in (files | {f"subjects/{n}/left.jpg": build_file(size, name=n) for n in SUBJECTS}).items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_bytes(content)


def measure_command(arguments: list[str], directory: Path) -> str:
    """The memory is that of its largest process."""
    command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, *LIMBAL_COMMAND, *arguments]
    start_time, environment = time.perf_counter(), os.environ | {"LIMBAL_GALLERY": "gallery.db"}
    kibibytes = int(subprocess.check_output(command, cwd=directory, env=environment))
    return f"{1000 * (time.perf_counter() - start_time):.0f} ms, {kibibytes * 1024 / 1e6:.0f} MB"


def build_call(name: str, interface: Any) -> Operation:
    operations: dict[str, Operation] = {
        "segment": lambda file: interface.segment(file),
        "compare": lambda file: interface.compare(file, file),
        "enroll": lambda file: interface.enroll(left=[file] * 3, eyes="left"),
        "identify": lambda file: interface.identify(left=file),
        "track": lambda file: list(interface.track([file] * FRAME_COUNT)),
    }
    return operations[name]


def generate_rows(sizes: list[str], work_directory: Path) -> Iterator[tuple[str, Iterable[str]]]:
    """Each row's name, and its cell for each size."""
    for path in PATHS:
        yield f"`{path.partition('&')[0]}`", measure_requests(partial(build_post, path), map(build_file, sizes))
    for file_format, colour in [("JPEG", True), *((name, False) for name in list(ENCODER_OPTIONS)[1:])]:
        files = [build_file(size, file_format, colour) for size in sizes]
        name = f"{'colour' if colour else 'grey'} {file_format}"
        yield name, measure_requests(partial(build_post, "/v1/segment"), files)
    for size in sizes:
        write_inputs(work_directory / size, size)
    for name, arguments in COMMANDS.items():
        yield f"`{name}`", [measure_command(arguments, work_directory / size) for size in sizes]
    files, gallery = list(map(build_file, sizes)), work_directory / sizes[0] / "gallery.db"
    for name in ("segment", "compare", "enroll", "identify"):
        settings = {"gallery": gallery} if name == "identify" else {}
        yield f"`Client.{name}`", measure_requests(partial(build_client_call, name), files, **settings)
    for name in LIBRARY_CALLS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
            yield f"`{name}`", executor.submit(measure_library_calls, name.partition(".")[2], files, gallery).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    sizes = parser.parse_args().sizes
    print("| |", *(f"{size} |" for size in sizes), "\n" + "|---" * (len(sizes) + 1) + "|")
    with tempfile.TemporaryDirectory() as directory:
        for name, cells in generate_rows(sizes, Path(directory)):
            print(f"| {name} |", *(f"{cell} |" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
