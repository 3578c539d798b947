"""What the commands print: JSON lines on standard output; progress and messages on standard error."""

import json
import sys
from collections.abc import Buffer, Iterable, Mapping, Sequence

from limbal.errors import LimbalError


def track_progress[T](items: Sequence[T], unit: str = "image") -> Iterable[T]:
    if len(items) == 1 or not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, unit=unit, leave=False)


def encode_json(document: Mapping[str, object]) -> bytes:
    """Unlike pydantic, `json` can write a file name that is not valid Unicode."""
    return json.dumps(document, separators=(",", ":")).encode()


def print_json(document: Mapping[str, object] | Buffer) -> None:
    """Print one line. `document` may be encoded already."""
    line = encode_json(document) if isinstance(document, Mapping) else bytes(document)
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def report_failure(source: str, error: LimbalError | str) -> None:
    erase_progress_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{erase_progress_bar}{source!r}: {error}", file=sys.stderr)
