"""What running an operation gives: a value, a rendered response or an error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pickle import PickleBuffer
from typing import Any, cast

from limbal.errors import LimbalError, build_error, format_traceback
from limbal.rendering.json_chunks import Blob

# For metrics, of one image: "ok" or a problem code, the confidence if known, and milliseconds by stage.
type ImageStatistics = tuple[str, float | None, Mapping[str, float]]


@dataclass(slots=True)
class Outcome[R]:
    """Holds `error`; or else `body` and `headers` if the operation renders, and `value` if it does not.

    Attributes:
        body: the chunks of the response.
        verdicts: for metrics, the advice codes of each iris that was assessed; none if it is acceptable.
        problem_codes: for metrics, those of a whole enrollment; None for any other outcome.
        trace: the traceback of an internal error, for the log.
        required_bytes: if not 0, the job did not run, and must be sent again with this much memory reserved.
    """

    value: R | None = None
    body: Sequence[Blob] = ()
    headers: Mapping[str, str] = field(default_factory=dict)
    error: LimbalError | None = None
    statistics: Sequence[ImageStatistics] = ()
    trace: str | None = None
    required_bytes: int = 0
    verdicts: Sequence[Sequence[str]] = ()
    problem_codes: Sequence[str] | None = None

    @classmethod
    def from_error(cls, error: Exception) -> Outcome[R]:
        if isinstance(error, LimbalError):
            # A copy, because the traceback would keep the image in memory.
            reported, trace = build_error(error.code, str(error), getattr(error, "reason", None)), None
        else:
            reported, trace = LimbalError("An internal error stopped the job."), format_traceback(error)
        return cls(
            error=reported, statistics=[(reported.code, None, {})], trace=trace, verdicts=getattr(error, "verdicts", ())
        )

    def get_value(self) -> R:
        """Raises `error`, if there is one."""
        if self.error:
            raise self.error
        return cast("R", self.value)

    def get_body(self) -> Sequence[Blob]:
        """Raises `error`, if there is one."""
        if self.error:
            raise self.error
        return self.body

    def __reduce__(self) -> tuple[Any, ...]:
        # The chunks are out-of-band buffers, which pickling does not copy.
        body = [PickleBuffer(chunk) for chunk in self.body]
        diagnostics = self.statistics, self.trace, self.required_bytes, self.verdicts, self.problem_codes
        return Outcome, (self.value, body, self.headers, self.error, *diagnostics)
