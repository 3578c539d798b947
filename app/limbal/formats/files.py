"""Atomic file writes."""

import os
from pathlib import Path

TEMPORARY_SUFFIX = ".limbal-partial"


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace `path` in one step, so that an interrupted write never leaves a truncated file there."""
    temporary_path = Path(os.fspath(path) + TEMPORARY_SUFFIX)
    temporary_path.write_bytes(content)
    temporary_path.replace(path)
