"""Atomic file writes, the order of file names, and users' text in CSV files."""

import os
import re
from collections.abc import Collection
from pathlib import Path

TEMPORARY_SUFFIX = ".limbal-partial"
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
# Such as 12.25.png, which precedes 12.5.png.
TIMESTAMP_NAME = re.compile(r"[^\d.]*\d+\.\d+\.\w+")


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace `path` in one step, so that an interrupted write never leaves a truncated file there."""
    temporary_path = Path(os.fspath(path) + TEMPORARY_SUFFIX)
    temporary_path.write_bytes(content)
    temporary_path.replace(path)


def sort_naturally(paths: Collection[str]) -> list[str]:
    """With numbers by value, so that frame_2 precedes frame_10."""
    from natsort import natsorted, ns

    is_decimal = all(TIMESTAMP_NAME.fullmatch(os.path.basename(path)) for path in paths)
    return natsorted(sorted(paths), alg=ns.IGNORECASE | (ns.FLOAT | ns.NOEXP) * is_decimal)


def escape_cell(text: str) -> str:
    """Make `text` valid UTF-8, and inert in a spreadsheet, which would run a cell that starts like a formula."""
    text = text.encode(errors="backslashreplace").decode()
    return "'" + text if text.startswith(FORMULA_PREFIXES) else text
