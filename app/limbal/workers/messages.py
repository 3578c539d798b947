"""What crosses the pipes between the pool and a worker: encoded files and small values, never pixels."""

import pickle
import struct
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from limbal.operations.base import Job
from limbal.operations.outcome import Outcome
from limbal.rendering.json_chunks import Blob

# A frame is this header, a pickled message, and blobs, which are spared the copies that pickling makes.
FRAME_HEADER = struct.Struct("!QQ")  # the sizes of the message and of all blobs


class JobMessage(NamedTuple):
    """A job on the files that are sent with it.

    Attributes:
        is_base64: whether each file is a JSON string of base64, still to be decoded.
        budget_bytes: if given, a job that needs a reservation only reports the memory that it needs.
    """

    job: Job[Any, Any]
    is_base64: bool
    budget_bytes: int | None


def encode_frame(message: object, blobs: Sequence[Blob] = ()) -> list[Blob]:
    blob_sizes = [len(blob) for blob in blobs]
    pickled = pickle.dumps((message, blob_sizes))
    return [FRAME_HEADER.pack(len(pickled), sum(blob_sizes)) + pickled, *blobs]


def encode_outcome(outcome: Outcome[Any]) -> list[Blob]:
    buffers: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(outcome, buffer_callback=buffers.append)
    return encode_frame(pickled, [buffer.raw() for buffer in buffers])


def decode_outcome(frame: memoryview) -> Outcome[Any]:
    """The inverse of `encode_outcome`. The chunks of each body are views of `frame`."""
    offset = FRAME_HEADER.size + FRAME_HEADER.unpack_from(frame)[0]
    pickled, blob_sizes = pickle.loads(frame[FRAME_HEADER.size : offset])
    bounds = pairwise(accumulate(blob_sizes, initial=offset))
    outcome: Outcome[Any] = pickle.loads(pickled, buffers=[frame[start:end] for start, end in bounds])
    return outcome
