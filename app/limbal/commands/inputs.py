"""Finds and reads the files that a command line names."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, NoReturn

from limbal.commands.reporting import report_failure
from limbal.errors import InvalidParameter, TooLarge, UnreadableImage
from limbal.formats.images.frames import FrameIndex
from limbal.schemas.options import IMAGE_SUFFIXES

MAX_FILE_BYTES = 2**29  # more than 64 megapixels of uncompressed 16-bit RGBA


class InputFile(NamedTuple):
    """`path` is absolute. `name` starts at the file or directory that was given, and names the outputs."""

    path: str
    name: str


def find_input_files(paths: Iterable[Path], excluded_directory: Path | None = None) -> list[InputFile]:
    """Each file that is named, and the files in each directory that are named like images. No path occurs twice."""
    excluded_path = os.path.abspath(excluded_directory) if excluded_directory else None
    names: dict[str, str] = {}
    for path in map(os.path.abspath, paths):
        names.update(_walk_directory(path, excluded_path) if os.path.isdir(path) else {path: os.path.basename(path)})
    return [InputFile(path, name) for path, name in names.items()]


def require_input_files(files: list[InputFile]) -> list[InputFile]:
    if not files:
        raise InvalidParameter("No images were found.")
    return files


def _walk_directory(root: str, excluded_path: str | None) -> Iterator[InputFile]:
    def raise_error(error: OSError) -> NoReturn:
        raise error

    skipped_count = 0
    for directory, subdirectories, file_names in os.walk(root, onerror=raise_error):
        paths = {name: os.path.join(directory, name) for name in sorted(subdirectories) if not name.startswith(".")}
        subdirectories[:] = [name for name, path in paths.items() if path != excluded_path]
        relative_directory = os.path.relpath(directory, os.path.dirname(root))
        images = [name for name in file_names if name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")]
        skipped_count += len(file_names) - len(images) + sum(map(os.path.islink, paths.values()))
        for name in sorted(images):
            yield InputFile(os.path.join(directory, name), os.path.join(relative_directory, name))
    if skipped_count:
        reason = "hidden, not named like images, or links to directories"
        print(f"Skipping {skipped_count} files in {root!r} that are {reason}.", file=sys.stderr)


def read_input_file(path: str | Path) -> bytes:
    try:
        status = os.stat(path)  # before opening, which waits for a writer if the path is a FIFO
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableImage("The path is a directory, a pipe or a device, not a regular file.")
        if status.st_size > MAX_FILE_BYTES:
            raise TooLarge(f"The file has {status.st_size:,} bytes; the limit is {MAX_FILE_BYTES:,}.")
        return Path(path).read_bytes()
    except OSError as error:
        raise UnreadableImage(f"The file cannot be read: {error.strerror}.") from None


def report_further_frames(path: str, content: bytes) -> None:
    """For a command that reads only a file's first frame."""
    try:
        frame_count = FrameIndex(content).frame_count
    except TooLarge:  # the operation fails with that message
        return
    if frame_count > 1:
        report_failure(path, f"Only the first of its {frame_count} frames is used. `limbal track` reads them all.")


def read_required_file(path: str | Path) -> bytes:
    """`read_input_file`, for a command that cannot continue without the file: the error names it."""
    try:
        return read_input_file(path)
    except (UnreadableImage, TooLarge) as error:
        raise type(error)(f"{os.fspath(path)!r}: {error}") from None
