"""What crosses the socket between the pool and a worker: encoded files and small values, never pixels."""

import pickle
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from limbal.errors import LimbalError
from limbal.schemas.options import Eye
from limbal.schemas.service import BatchProblem

type Blob = bytes | memoryview
Operation = Literal["segment", "irises", "batch", "iso", "compare", "analyze_part", "select_frames", "enroll_eye"]
ArtifactName = Literal["json", "mask", "overlay", "record"]
# A frame is this header, a pickled message, and blobs, which are spared the copies that pickling makes.
FRAME_HEADER = struct.Struct("!QQ")  # the sizes of the message and of all blobs


@dataclass(frozen=True)
class Job:
    """An operation on the files that are sent with it.

    Attributes:
        parameters: the operation's model from `limbal.schemas.parameters`.
        artifacts: the outputs to encode. For `irises`, "mask" gives the artifacts "mask.0", "mask.1" and so on.
        document_fields: keys to put first in the JSON document.
        is_base64: whether each file is a JSON string of base64, still to be decoded.
        include_summaries: whether to fill `Outcome.irises`.
    """

    operation: Operation
    parameters: Any
    artifacts: tuple[ArtifactName, ...] = ("json",)
    document_fields: Mapping[str, Any] | None = None
    is_base64: bool = False
    include_summaries: bool = True

    @cached_property
    def serialized(self) -> bytes:
        """Requests with the same query share one job, which is thus pickled once."""
        return pickle.dumps(self)


class IrisSummary(NamedTuple):
    """The values that a table row needs. A circle is (x, y, r) in pixels."""

    eye: Eye | None
    pupil: tuple[float, float, float]
    limbus: tuple[float, float, float]
    confidence: float
    score: int
    acceptable: bool
    advice_codes: tuple[str, ...]


class RecordSummary(NamedTuple):
    file_extension: str
    acceptable: bool
    score: int


# For metrics, of one image: "ok" or a problem code, the confidence if known, and milliseconds by stage.
type ImageStatistics = tuple[str, float | None, Mapping[str, float]]


class Outcome(NamedTuple):
    """A job's named artifacts, or its `error`.

    Attributes:
        value: what one step of an enrollment passes to the next.
        trace: the traceback of an internal error, for the log.
        required_bytes: if not 0, the job did not run, and must be sent again with this much memory reserved.
    """

    artifacts: Mapping[str, Blob] = {}
    error: LimbalError | None = None
    statistics: Sequence[ImageStatistics] = ()
    irises: Sequence[IrisSummary] = ()
    record: RecordSummary | None = None
    value: Any = None
    trace: str | None = None
    required_bytes: int = 0

    @classmethod
    def from_error(cls, error: LimbalError, trace: str | None = None) -> Outcome:
        return cls(error=error, statistics=[(error.code, None, {})], trace=trace)


def encode_batch_entry(outcome: Outcome, index: int) -> Blob:
    if outcome.error:
        return BatchProblem.from_error(outcome.error, index, kind="problem").model_dump_json().encode()
    return outcome.artifacts["json"]


def encode_frame(message: object, blobs: Sequence[Blob] = ()) -> list[Blob]:
    blob_sizes = [len(blob) for blob in blobs]
    pickled = pickle.dumps((message, blob_sizes))
    return [FRAME_HEADER.pack(len(pickled), sum(blob_sizes)) + pickled, *blobs]


def encode_outcome(outcome: Outcome) -> list[Blob]:
    return encode_frame((list(outcome.artifacts), outcome[1:]), list(outcome.artifacts.values()))


def decode_outcome(frame: memoryview) -> Outcome:
    """The inverse of `encode_outcome`. The artifacts are views of `frame`."""
    offset = FRAME_HEADER.size + FRAME_HEADER.unpack_from(frame)[0]
    (names, fields), blob_sizes = pickle.loads(frame[FRAME_HEADER.size : offset])
    artifacts = {}
    for name, size in zip(names, blob_sizes, strict=True):
        artifacts[name] = frame[offset : offset + size]
        offset += size
    return Outcome(artifacts, *fields)
