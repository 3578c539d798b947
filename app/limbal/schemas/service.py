"""The service's own documents."""

from http import HTTPStatus
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from limbal.errors import LimbalError
from limbal.schemas.base import Model, define_optional_field
from limbal.schemas.options import DEFAULT_PROFILE, Method, NoIrisReason, Profile
from limbal.schemas.quality import QualityLimits
from limbal.schemas.results import Result


class Problem(Model):
    """RFC 9457."""

    index: int | None = define_optional_field("In a batch, the index of the part that failed.")
    frame: int | None = define_optional_field("In a batch, the frame of that part, from 0.")
    type: str = "about:blank"
    title: str
    status: int
    code: str
    """Stable: branch on this."""
    detail: str
    reason: NoIrisReason | None = define_optional_field("Why no iris was returned; only with the code `no_iris`.")

    @classmethod
    def from_error(cls, error: LimbalError, index: int | None = None, **fields: Any) -> Self:
        title = HTTPStatus(error.status).phrase
        fields["reason"] = getattr(error, "reason", None)
        return cls(index=index, title=title, status=error.status, code=error.code, detail=str(error), **fields)


class BatchResult(Result):
    kind: Literal["result"]


class BatchProblem(Problem):
    kind: Literal["problem"]


class Batch(Model):
    results: list[Annotated[BatchResult | BatchProblem, Field(discriminator="kind")]]


class Info(Model):
    version: str
    methods: list[Method]
    weights: str | None = None
    """The name of the loaded weight set; null if no method needs one."""
    models: dict[str, str]
    """The SHA-256 of each loaded model."""
    formats: list[str]
    limits: dict[str, float]
    quality_profile: Profile = DEFAULT_PROFILE
    """The default of the `profile` parameter."""
    quality_thresholds: QualityLimits
    """The limits under `quality_profile`."""
    gallery: bool = False
    """Whether the service has a gallery."""


class Status(Model):
    status: Literal["ok"] = "ok"
